//! Records on our topics that this version did not write.

use rdkafka::Message;

use crate::prelude::*;

/// Protobuf of another program, whose field 1 happens to be 2.
const FOREIGN: &[u8] = b"\x08\x02\x12\x03abc";
/// Our own prefix, and a format that this version does not know.
const NEWER: &[u8] = b"\x79xpledger\x08\x63";

#[test]
fn another_programs_record_is_counted_and_passed_over() {
    let xp = Deployment::new();
    let producer = Producer::new(&xp.host);
    let matches = season("p", 100, 40, MONDAY..MONDAY + DAY);
    let instance = xp.start();
    for (seen, topic) in [(0.0, "by-player"), (1.0, "curves")] {
        producer.raw(&xp.topic(topic), 0, Some(FOREIGN));
        wait_for("the record to be counted", || instance.metric("xpledger_foreign_records_total") > seen);
    }
    producer.raw(&xp.topic("journal"), 0, Some(FOREIGN));
    xp.play(&matches);
    xp.expect(&instance, &matches);
    xp.ok("status");
    instance.stop();
}

#[test]
fn a_record_of_ours_that_cannot_be_read_blocks_only_its_partition_until_it_is_skipped() {
    const BLOCKED: i32 = 2;
    let [status, skip, replay] = runbook("A blocked partition");
    let xp = Deployment::new();
    let instance = xp.start();
    let topic = xp.topic("by-player");
    let matches = season("p", 200, 40, MONDAY..MONDAY + DAY);
    xp.play(&matches[..100]);
    xp.settle();
    Producer::new(&xp.host).raw(&topic, BLOCKED, Some(NEWER));
    let mut records = Subscriber::new(&xp.host, &topic);
    let offset = records.catch_up().records.iter().find(|record| record.payload() == Some(NEWER)).unwrap().offset();
    xp.play(&matches[100..]);

    let finding = xp.finding("blocked");
    assert_says(&finding, &["upgrade xpledger", "xpledger skip"]);
    let numbers: Vec<i64> = finding.split(|c: char| !c.is_alphanumeric()).flat_map(str::parse).collect();
    assert!(numbers.contains(&BLOCKED.into()) && numbers.contains(&offset), "{finding}");
    xp.refuses(&status, &["xpledger skip"]);
    let is_blocked = |player: &str| partition_of(player, PARTITIONS) == BLOCKED;
    let held_back = totals(&matches[..100]).into_iter().filter(|((player, _), _)| is_blocked(player));
    let going_on = totals(&matches).into_iter().filter(|((player, _), _)| !is_blocked(player));
    instance.reaches(&held_back.chain(going_on).collect());
    wait_for("the gauges", || {
        instance.partitions("blocked") == 1 && instance.metric("xpledger_owned_partitions") == 3.0
    });

    let skip = |offset: i64| skip.replace("TOPIC PARTITION OFFSET", &format!("{topic} {BLOCKED} {offset}"));
    xp.refuses(&skip(0), &[]);
    xp.ok(&skip(offset));
    xp.finding("replay_due");
    assert_says(&xp.ok(&replay), &["all applied"]);
    xp.expect(&instance, &matches);
    xp.wait_until_well();
    instance.stop();
}

#[test]
fn a_stray_level_up_with_a_wrong_id_silences_no_real_level() {
    let xp = Deployment::new();
    let stray = LevelUp { id: genuine_level_up("ana", "gnoll", 2).id, ..genuine_level_up("ana", "gnoll", 9) };
    Producer::new(&xp.host).announce(&xp.topic("level-up"), partition_of("ana", PARTITIONS), &stray);
    let _instance = xp.start();
    let matches = [win("m", "ana", 10)];
    xp.play(&matches);
    xp.settle();
    let level_ups = xp.level_ups();
    assert_eq!(level_ups[0], stray);
    assert_announced(&level_ups[1..], &gained(&[], &matches));
    assert_eq!(level_ups[1].id, stray.id, "the test makes ids as xpledger does");
    xp.ok("verify");
}
