//! Faults that need no server to be stopped.

use rdkafka::Offset;
use rdkafka::producer::Producer as _;

use crate::prelude::*;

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
    let topic = xp.topic("level-up");
    let matches = [win("first", "ana", 1), win("second", "ana", 3), win("third", "ana", 6)];
    let owner = xp.start();
    xp.play(&matches[..1]);
    xp.expect(&owner, &matches[..1]);
    drop(owner);

    let [zombie, dead_owner] = [9, 3].map(|level| {
        let producer = Producer::transactional(&xp.host);
        producer.announce(&topic, 0, &genuine_level_up("ana", "gnoll", level));
        producer
    });
    dead_owner.commit();
    xp.play(&matches[1..]);

    let successor = xp.start();
    wait_for("the assignment", || successor.metric("xpledger_rebalances_total{part=\"apply\"}") > 0.0);
    // An owner that did not wait would have saved a checkpoint long before this.
    wait_for("status to miss an owner", || xp.findings().contains(&"no_owner".into()));
    wait_for("the state to be shown", || successor.partitions("recovering") == 1);
    assert_eq!(successor.metric("xpledger_owned_partitions"), 0.0);
    successor.expect(&totals(&matches[..1]));
    zombie.0.abort_transaction(DEADLINE).unwrap();
    xp.expect(&successor, &matches);
}

#[test]
fn source_records_deleted_unread_are_reported_and_no_retained_one_is_skipped() {
    let xp = Deployment::new();
    let producer = Producer::new(&xp.host);
    let topic = xp.topic("eu.match-end");
    let matches: Vec<_> = (0..6).map(|number| win(&number.to_string(), "ana", 1 << number)).collect();
    let play =
        |matches: &[MatchEnded]| matches.iter().for_each(|game| producer.raw(&topic, 0, Some(&game.encode_to_vec())));
    play(&matches[..2]);
    let instance = xp.start();
    xp.settle();
    instance.stop();
    play(&matches[2..]);
    xp.delete_records("eu.match-end", 0, Offset::Offset(4));

    let gap = format!("offsets 2 to 3 of {topic}[0] were deleted");
    xp.refuses("status", &[&gap]);
    let instances = xp.start_two();
    xp.expect(&instances[0], &[&matches[..2], &matches[4..]].concat());
    assert_says(&xp.ok("dead-letters list --reason records_lost"), &[&gap, "1 dead letter open"]);
}
