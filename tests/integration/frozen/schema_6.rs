//! The deployment in `tests/released/schema-6`, which has named curves, a schedule, erasures, a repartition and a move.

use super::restore::{Frozen, Hosts};
use super::{assert_reads, reads};
use crate::prelude::*;

/// Before `init`. The source `eu` is read from the cluster at this host.
fn deployment(eu_host: &str) -> Deployment {
    let eu = format!("{{ name = 'eu', format = 'json', brokers = '{eu_host}:9092' }}");
    let mut xp = Deployment::configured(&host(), &format!("source = [{eu}, {{ name = 'us', format = 'json' }}]"));
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "3".into());
    xp
}

/// Plays on, for an old player, an imported one and both erased ones. Only the new levels may be announced.
#[track_caller]
fn assert_goes_on(xp: &Deployment, announced: &[LevelUp]) {
    let award = |(player, mini, xp)| json!({ "player_id": player, "mini_id": mini, "xp": xp });
    let awards = [("p-1", "pilot.safe", 9), ("p-3", "gnoll", 95), ("leaver-1", "gnoll", 9), ("leaver-2", "gnoll", 9)];
    let new = json!({ "match_id": "new", "ended_at": "2026-03-07T10:00:00Z", "awards": awards.map(award) });
    let copy = json!({ "match_id": "m-1", "ended_at": "2026-02-27T14:00:00Z", "awards": [award(("p-1", "gnoll", 5))] });
    let producer = Producer::new(&xp.host);
    for message in [copy, new] {
        producer.raw(&xp.topic("us.match-end"), 0, Some(message.to_string().as_bytes()));
    }
    xp.settle();
    let totals = ["p-1", "p-3", "leaver-1", "leaver-2"]
        .map(|player| column(&xp.json(&format!("show {player}"))["minis"], "total_xp").join(" "));
    assert_eq!(totals, ["12 18", "235", "", ""]);

    let all = xp.level_ups();
    let new = all.iter().filter(|up| !announced.contains(up));
    let told = Vec::from_iter(new.map(|up| format!("{} {} {} {}", up.player_id, up.mini_id, up.level, up.reward)));
    assert_eq!(told, ["p-1 pilot.safe 4 wings", "p-3 gnoll 9 "]);
    assert_eq!(all.len(), announced.len() + told.len());
    xp.ok("verify");
}

#[test]
fn the_keyspace_alone_opens_whole() {
    let xp = deployment(&host());
    let frozen = Frozen::with_topics(&xp, 6, Hosts::default());
    frozen.restore_keyspace(&xp);
    xp.ok("init");
    assert_reads(&xp, reads(&frozen, "reads.jsonl"));
}

#[test]
fn the_keyspace_and_the_topics_go_on_together_and_announce_nothing_again() {
    let xp = deployment(&host());
    let frozen = Frozen::with_topics(&xp, 6, Hosts { home: Some(&xp.host), former: None });
    frozen.restore_keyspace(&xp);
    let announced = xp.level_ups();
    xp.ok("init");
    let _instance = xp.start();
    wait_for("the open letter to be the only finding", || xp.findings() == ["dead_letters"]);
    assert_reads(&xp, reads(&frozen, "reads.jsonl"));
    assert_reads(&xp, reads(&frozen, "topic-reads.jsonl"));

    xp.write("opening.csv", "player,mini,xp\np-3,gnoll,80");
    let adjust = "adjust --factor 0.5 --since 2026-03-06 --until 2026-03-07 --id half --reason again";
    for repeat in ["import opening.csv --id opening", adjust] {
        assert_eq!(xp.json(repeat)["sent_before"], true, "{repeat}");
    }
    assert_goes_on(&xp, &announced);
}

/// What went through the former home is only in that cluster's topics, so this starts a second cluster.
#[test]
#[ignore = "slow"]
fn the_topics_alone_rebuild_the_keyspace_and_announce_nothing_again() {
    let former = Stack::at(101, &[]);
    former.run("up kafka");
    let xp = deployment(&former.host);
    let frozen = Frozen::with_topics(&xp, 6, Hosts { home: Some(&xp.host), former: Some(&former.host) });
    let announced = xp.level_ups();
    xp.ok("init");
    let _instance = xp.start();
    xp.ok("replay");
    xp.settle_marks();

    // When an entry reached this keyspace, and whether that was late, is the keyspace's own history.
    let mut wanted = reads(&frozen, "reads.jsonl");
    let entries = wanted.iter_mut().filter_map(|(_, read)| read.get_mut("entries")?.as_array_mut()).flatten();
    for entry in entries {
        entry.as_object_mut().unwrap().retain(|key, _| key != "arrived_at" && key != "late");
    }
    assert_reads(&xp, wanted);
    assert_reads(&xp, reads(&frozen, "topic-reads.jsonl"));
    assert_goes_on(&xp, &announced);
}
