//! This version on what the first release has left: the frozen data in `tests/released/format-1`, and further rows
//! in that release's tables.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::compatibility::{on_topics_of, opens_whole, released, with_empty_topics, with_topics_of};
use crate::prelude::*;

const FROZEN_STORE: &str = "01a2b112-0c6d-721b-9800-85da373102a0";
const LAST_RELEASED_SCHEMA: i32 = 6;
const MATCH: u8 = 0;
const GRANT: u8 = 1;

/// Runs those statements of the frozen keyspace that are wanted.
fn restore(xp: &Deployment, is_wanted: impl Fn(&str) -> bool) {
    for statement in released("format-1/keyspace.cql").split_terminator(";\n").filter(|statement| is_wanted(statement))
    {
        xp.cql(statement);
    }
}

fn is_about_no_player(statement: &str) -> bool {
    statement.starts_with("CREATE") || !(statement.contains(".ledger ") || statement.contains(".sums "))
}

/// Before `init`: the topics and tables of the first release, as its own `init` left them.
fn empty_keyspace() -> Deployment {
    let xp = with_empty_topics();
    restore(&xp, |statement| statement.starts_with("CREATE") || statement.contains(".store "));
    xp
}

/// Writes one player's match or grant to the ledger as the first release did. It kept no sums of the days after a player's rollup.
fn store_row(xp: &Deployment, kind: u8, game: &MatchEnded) {
    store_row_that_arrived_at(xp, kind, game, game.ended_at.unwrap().seconds * 1000);
}

fn store_row_that_arrived_at(xp: &Deployment, kind: u8, game: &MatchEnded, arrived_at: i64) {
    const AWARDS_PER_ROW: usize = 100;
    // A player's first write included an empty rollup, whose timestamp is made from its cutoff.
    xp.cql(&format!(
        "UPDATE {{name}}.sums USING TIMESTAMP 205130000000000 \
         SET rollups[{FROZEN_STORE}] = ('2026-03-01', (0, {{}}, {{}})) WHERE player = '{}'",
        game.awards[0].player_id
    ));
    for awards in game.awards.chunks(AWARDS_PER_ROW) {
        let amounts = serde_json::Map::from_iter(awards.iter().map(|award| (award.mini_id.clone(), award.xp.into())));
        let time = game.ended_at.unwrap().seconds * 1000;
        let row = json!({
            "player": awards[0].player_id, "event_time": time, "kind": kind, "event_id": game.match_id,
            "xp": amounts, "paid_levels": {}, "arrived_at": arrived_at, "datacenter": "eu",
        });
        xp.cql(&format!("INSERT INTO {{name}}.ledger JSON '{row}' DEFAULT UNSET"));
    }
}

/// The oldest schema version that may run on the keyspace. A release whose own is lower refuses to start.
fn oldest_reader(xp: &Deployment) -> i32 {
    let rows = xp.cql("SELECT migrations FROM {name}.store").into_rows_result().unwrap();
    let (migrations,): (std::collections::BTreeMap<i32, i32>,) = rows.single_row().unwrap();
    migrations.into_values().max().unwrap()
}

#[test]
fn init_waits_for_an_old_owner_to_stop_and_then_shuts_the_releases_out_and_the_keyspace_opens_whole() {
    let xp = Deployment::with_config(TWO_SOURCES);
    restore(&xp, |_| true);
    // All that `init` can see of an owner is that it keeps saving its checkpoint.
    let save = format!(
        "UPDATE {{name}}.checkpoints SET saved_at = toTimestamp(now()) WHERE store_id = {FROZEN_STORE} AND partition = 0"
    );
    let stopped = AtomicBool::new(false);
    let refused = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stopped.load(Relaxed) {
                xp.cql(&save);
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        let refused = xp.run("init");
        stopped.store(true, Relaxed);
        refused
    });
    assert_eq!(refused.status.code(), Some(1));
    assert_says(&text(&refused), &["nothing was changed", "stop every instance"]);
    assert_eq!(oldest_reader(&xp), 1);

    xp.ok("init");
    assert!(oldest_reader(&xp) > LAST_RELEASED_SCHEMA);
    opens_whole(&xp, "format-1");

    let instance = xp.start();
    xp.ok("erase p-1");
    xp.settle();
    assert_eq!(instance.get("/v1/players/p-1").1["minis"], json!([]));
    assert_eq!(xp.json("history p-1")["entries"], json!([]));
}

#[test]
fn a_gap_that_the_release_left_open_holds_back_level_ups_after_the_upgrade() {
    let xp = with_topics_of("format-1");
    let inputs = Subscriber::new(&xp.host, &xp.topic("by-player")).catch_up().records.clone();
    let mut level_ups = xp.subscribe();
    let before = level_ups.catch_up().level_ups();
    xp.expire("by-player");
    // The release has started on an empty keyspace, and has noted the input that it could not put back.
    restore(&xp, is_about_no_player);
    for partition in 0..PARTITIONS {
        let end = |records: &[rdkafka::message::OwnedMessage]| {
            records.iter().filter(|record| rdkafka::Message::partition(*record) == partition).count()
        };
        let input = end(&inputs);
        let gap = if input == 0 { "null".into() } else { format!("(0, {input})") };
        xp.cql(&format!(
            "UPDATE {{name}}.checkpoints SET input_offset = {input}, refill_to = {input}, level_up_offset = 0, \
             gap = {gap} WHERE store_id = {FROZEN_STORE} AND partition = {partition}"
        ));
    }

    xp.ok("init");
    let instance = xp.start();
    // p-3 was imported with 80 XP, which the store lacks, and is 53 XP short of level 8.
    xp.play(&[win("meanwhile", "p-3", 53)]);
    xp.settle();
    assert_eq!(xp.level_ups().len(), before.len(), "level-ups during the gap");
    xp.refuses("status", &["xpledger replay"]);
    assert_says(&xp.ok("replay"), &["all applied"]);
    let owed = Vec::from_iter(xp.level_ups().into_iter().filter(|up| !before.contains(up)));
    assert_announced(&owed, &[("p-3".into(), "gnoll".into(), 8)]);
    instance.expect(&totals([&win("the import and the match", "p-3", 133)]));
    xp.ok("dead-letters dismiss");
    xp.wait_until_well();
    assert_eq!(xp.json("status")["accepted_losses"], json!([]));
}

#[test]
#[ignore = "slow"]
fn a_player_whose_minis_stalled_the_release_keeps_them_all_and_holds_nobody_up() {
    let xp = empty_keyspace();
    for index in 0..64 {
        let mut game = hoard(&format!("m-{index}"), "ana", index * 1000..(index + 1) * 1000);
        // With no XP there are no level-ups, which would only slow the test.
        game.awards.iter_mut().for_each(|award| award.xp = 0);
        store_row(&xp, MATCH, &game);
    }
    // A later day rolls the player up, into a cell that Cassandra refuses. The release had written the row by then.
    let later = |id: &str| played(id, MONDAY + 2 * DAY, vec![award("ana", id, 1)]);
    xp.ok("init");
    let route = xp.start_with("run --only route");
    xp.play_in_order(&[later("stored")]);
    let mut inputs = Subscriber::new(&xp.host, &xp.topic("by-player"));
    wait_for("the routed match", || !inputs.catch_up().records.is_empty());
    route.stop();
    let parcel = xpledger::wire::parcel::decode(rdkafka::Message::payload(&inputs.records[0]).unwrap()).unwrap();
    let xpledger::ledger::Work::Append(_, origin) = &parcel.items[0].work else { panic!("no match was routed") };
    store_row_that_arrived_at(&xp, MATCH, &later("stored"), origin.arrived_at.millis());

    let instance = xp.start();
    let others = season("p", 100, 40, MONDAY..MONDAY + DAY);
    xp.play_in_order(&[&others[..], &[later("refused")]].concat());
    xp.settle();
    instance.expect(&totals(&others));
    assert_announced(&xp.level_ups(), &gained(&[], &[others, vec![later("stored")]].concat()));
    assert_eq!(xp.json("show ana")["minis"].as_array().unwrap().len(), 64_001);
    assert_eq!(column(&xp.json("dead-letters list")["dead_letters"], "reason"), ["too_many_minis"]);
    assert_eq!(xp.findings(), ["dead_letters"]);
}

#[test]
fn the_releases_grants_can_be_undone() {
    let xp = on_topics_of("format-1");
    let _instance = xp.start();
    let undone = xp.json("grants undo amends --reason r");
    assert_eq!([&undone["xp_taken_back"], &undone["xp_added"]], [5_000_000_000_i64, 4]);
    xp.settle();
    assert_eq!(column(&xp.json("show p-1 --mini troll")["minis"], "total_xp"), ["0"]);
    assert_eq!(column(&xp.json("show zoë/2 --mini pilot")["minis"], "total_xp"), ["3"]);
}

#[test]
fn a_match_that_the_release_also_counted_as_a_grant_stays_and_is_reported() {
    let xp = empty_keyspace();
    for kind in [MATCH, GRANT] {
        store_row(&xp, kind, &win("m", "ana", 5));
    }
    let producer = Producer::new(&xp.host);
    for level in 2..=4 {
        let level_up = genuine_level_up("ana", "gnoll", level);
        producer.announce(&xp.topic("level-up"), partition_of("ana", PARTITIONS), &level_up);
    }
    xp.cql("UPDATE {name}.sums USING TIMESTAMP 4 SET marks['gnoll'] = 4 WHERE player = 'ana'");
    xp.ok("init");
    let instance = xp.start();
    xp.settle_marks();
    instance.expect(&totals([&win("both", "ana", 10)]));
    assert_eq!(column(&xp.json("verify")["findings"], "kind"), ["match_and_grant"]);
}
