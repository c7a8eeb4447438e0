//! Faults that need no server to be stopped.

use rdkafka::admin::AdminOptions;
use rdkafka::producer::{BaseRecord, Producer as _};
use rdkafka::{Offset, TopicPartitionList};

use crate::prelude::*;

fn under_load(xp: &Deployment) -> (Load, Subscriber) {
    let (load, mut level_ups) = (Load::start(&xp.host, &xp.topic("eu.match-end")), xp.subscribe());
    more(&mut level_ups);
    (load, level_ups)
}

fn takes_over(instance: &Instance) {
    wait_for("the takeover", || instance.metric("xpledger_owned_partitions") == f64::from(PARTITIONS));
}

pub fn delete_records(xp: &Deployment, topic: &str, partition: i32, before: Offset) {
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(&xp.topic(topic), partition, before).unwrap();
    block_on(admin(&xp.host).delete_records(&offsets, &AdminOptions::new())).unwrap();
}

#[test]
fn kill_9_and_sigterm_under_load_lose_nothing_and_repeat_nothing() {
    let xp = Deployment::new();
    let [killed, survivor] = xp.start_two();
    let (load, mut level_ups) = under_load(&xp);
    killed.signal("KILL");
    takes_over(&survivor);
    more(&mut level_ups);
    let last = xp.start();
    survivor.stop();
    takes_over(&last);
    more(&mut level_ups);
    xp.expect(&last, &load.stop());
}

#[test]
fn a_frozen_instance_that_wakes_after_its_eviction_does_no_harm() {
    let xp = Deployment::new();
    let [frozen, survivor] = xp.start_two();
    let (load, mut level_ups) = under_load(&xp);
    frozen.signal("STOP");
    takes_over(&survivor);
    more(&mut level_ups);
    frozen.signal("CONT");
    wait_for("the partitions to be shared again", || survivor.metric("xpledger_owned_partitions") == 2.0);
    more(&mut level_ups);
    xp.expect(&frozen, &load.stop());
}

#[test]
fn a_keyspace_dropped_under_running_instances_heals_after_init() {
    let xp = Deployment::new();
    let instances = xp.start_two();
    let (load, mut level_ups) = under_load(&xp);
    xp.cql("DROP KEYSPACE {name}");
    wait_for("reads to fail", || instances[0].get("/v1/players/regular-1").0 == 503);
    xp.ok("init");
    more(&mut level_ups);
    xp.expect(&instances[1], &load.stop());
}

#[test]
fn groups_reset_to_the_start_announce_nothing_again() {
    let xp = Deployment::new();
    let instances = xp.start_two();
    let (load, mut level_ups) = under_load(&xp);
    instances.into_iter().for_each(Instance::stop);
    for group in ["apply", "route.eu"] {
        let tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand";
        let reset = format!(
            "--bootstrap-server {}:9092 --group {} --reset-offsets --to-earliest --all-topics --execute",
            xp.host,
            xp.topic(group)
        );
        let said = succeeds(
            std::process::Command::new(root().join("scripts/stack"))
                .args(["java", "kafka", tool])
                .args(reset.split(' ')),
        );
        assert_says(&said, &["NEW-OFFSET"]);
    }
    let instances = xp.start_two();
    more(&mut level_ups);
    xp.expect(&instances[0], &load.stop());
    assert!(instances.iter().map(|instance| instance.metric("xpledger_duplicates_total")).sum::<f64>() > 100.0);
}

/// The owner's last act is played here: a level-up committed, and no mark written for it.
#[test]
fn a_successor_waits_out_an_open_transaction_and_does_not_announce_what_lies_behind_it() {
    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "1".into());
    xp.ok("init");
    let (topic, matches) =
        (xp.topic("level-up"), [win("first", "ana", 1), win("second", "ana", 3), win("third", "ana", 6)]);
    let owner = xp.start();
    xp.play(&matches[..1]);
    xp.expect(&owner, &matches[..1]);
    drop(owner);

    let [zombie, dead_owner] = [9, 3].map(|level| {
        let producer = Producer::transactional(&xp.host);
        let value =
            LevelUp { player_id: "ana".into(), mini_id: "gnoll".into(), level, ..Default::default() }.encode_to_vec();
        producer.0.send(BaseRecord::to(&topic).key("ana").payload(&value)).unwrap();
        producer.flush();
        producer
    });
    dead_owner.commit();
    xp.play(&matches[1..]);

    let successor = xp.start();
    wait_for("the assignment", || successor.metric("xpledger_rebalances_total{part=\"apply\"}") > 0.0);
    // An owner that did not wait would have saved a checkpoint long before this.
    wait_for("status to miss an owner", || xp.findings().contains(&"no_owner".into()));
    successor.expect(&totals(&matches[..1]));
    zombie.0.abort_transaction(DEADLINE).unwrap();
    xp.expect(&successor, &matches);
}

#[test]
fn source_records_deleted_unread_are_reported_and_no_retained_one_is_skipped() {
    let xp = Deployment::new();
    let (producer, topic) = (Producer::new(&xp.host), xp.topic("eu.match-end"));
    let matches: Vec<_> = (0..6).map(|number| win(&number.to_string(), "ana", 1 << number)).collect();
    let play =
        |matches: &[MatchEnded]| matches.iter().for_each(|game| producer.raw(&topic, 0, Some(&game.encode_to_vec())));
    play(&matches[..2]);
    let instance = xp.start();
    xp.settle();
    instance.stop();
    play(&matches[2..]);
    delete_records(&xp, "eu.match-end", 0, Offset::Offset(4));

    let gap = format!("offsets 2 to 3 of {topic}[0] were deleted");
    xp.refuses("status", &[&gap]);
    let instances = xp.start_two();
    xp.expect(&instances[0], &[&matches[..2], &matches[4..]].concat());
    assert_says(&xp.ok("dead-letters list --reason records_lost"), &[&gap, "1 dead letter open"]);
}

#[test]
fn verify_reports_damage_and_copies_and_mends_what_it_can() {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = season("p", 200, 5, MONDAY..MONDAY + 40 * DAY);
    xp.play(&matches);
    xp.expect(&instance, &matches);
    // As if the last writes of a sum and of the marks had never landed.
    let rows = xp
        .cql("SELECT period, writetime(sum) FROM {name}.sums WHERE player = 'p-1' AND parent = 202603")
        .into_rows_result()
        .unwrap();
    let (period, stamp): (i32, i64) = rows.first_row().unwrap();
    xp.cql(&format!("DELETE FROM {{name}}.sums USING TIMESTAMP {stamp} WHERE player = 'p-1' AND parent = 202603 AND period = {period}"));
    xp.refuses("verify", &["p-1: wrong sum: 2026-03-", "verify --repair"]);
    xp.refuses("verify p-1 --repair", &["TRUNCATE the sums table"]);

    instance.stop();
    xp.cql("TRUNCATE {name}.sums");
    xp.ok("init --after-restore");
    let instance = xp.start();
    xp.settle();
    xp.ok("verify --repair");
    xp.expect(&instance, &matches);

    xp.play(&[win("m", "ana", 5), win("m", "ana", 4), played("m", MONDAY + DAY, vec![award("ana", "gnoll", 4)])]);
    xp.settle();
    assert_eq!(column(&xp.json("verify ana")["findings"], "kind"), ["conflict", "restamped"]);
    assert_eq!(column(&xp.json("history ana")["entries"], "counted"), ["true", "false", "true"]);
}
