//! What happens to a source's topics. Its XP is counted, or somebody is told.

use std::time::{Duration, SystemTime};

use rdkafka::Offset;
use rdkafka::producer::{BaseRecord, Producer as _};

use crate::prelude::*;

fn wins(numbers: std::ops::Range<i32>) -> Vec<MatchEnded> {
    numbers.map(|number| win(&format!("m-{number}"), "ana", 1)).collect()
}

#[test]
fn a_source_that_is_made_again_under_a_running_instance_is_read_from_its_start() {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = wins(0..60);
    xp.play_in_order(&matches[..10]);
    xp.expect(&instance, &matches[..10]);

    xp.recreate_topic("eu.match-end");
    xp.play_in_order(&matches[10..35]);
    xp.expect(&instance, &matches[..35]);

    // This time the instance never sees the topic missing, or shorter than it was.
    instance.signal("STOP");
    xp.recreate_topic("eu.match-end");
    xp.play_in_order(&matches[35..]);
    instance.signal("CONT");
    xp.expect(&instance, &matches);
    assert_eq!(column(&xp.json("dead-letters list")["dead_letters"], "reason"), ["records_lost"; 2]);
    xp.ok("dead-letters dismiss");
    xp.wait_until_well();
}

#[test]
fn records_that_expire_unread_are_reported_even_if_the_offsets_of_the_group_expire_too() {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = wins(0..9);
    xp.play_in_order(&matches[..3]);
    wait_for("Cassandra's copy of the offset", || {
        let copy = xp.cql("SELECT source FROM {name}.source_offsets WHERE next_offset = 3 ALLOW FILTERING");
        copy.into_rows_result().unwrap().rows_num() == 1
    });
    instance.stop();

    // What expires after it was read is no loss.
    xp.expire("eu.match-end");
    xp.expire_group("route.eu");
    assert!(!xp.findings().contains(&"records_lost".into()));

    xp.play_in_order(&matches[3..]);
    xp.delete_records("eu.match-end", 0, Offset::Offset(7));
    let lost = format!("offsets 3 to 6 of {}[0] were deleted before they were read", xp.topic("eu.match-end"));
    assert_says(&xp.finding("records_lost"), &[&lost]);
    let instance = xp.start();
    xp.expect(&instance, &[&matches[..3], &matches[7..]].concat());
    assert_says(&xp.ok("dead-letters list --reason records_lost"), &[&lost, "1 dead letter open"]);
}

/// Stamped in the past, so that a test need not wait for it to grow old.
fn send_70_seconds_ago(producer: &Producer, topic: &str, game: &MatchEnded) {
    let stamp = (SystemTime::UNIX_EPOCH.elapsed().unwrap() - Duration::from_secs(70)).as_millis() as i64;
    let value = game.encode_to_vec();
    producer.0.send(BaseRecord::<(), _>::to(topic).partition(0).timestamp(stamp).payload(&value)).unwrap();
    producer.flush();
}

#[test]
fn one_partition_that_is_behind_is_a_finding_though_the_others_answer_first() {
    let xp = Deployment::new();
    let matches = wins(0..2);
    let topic = xp.topic("eu.match-end");
    let producer = Producer::new(&xp.host);
    // A reader takes many fetches to get past these, and sees nothing of the partition meanwhile.
    let aborted = Producer::transactional(&xp.host);
    let noise = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(500_000));
    (0..20).for_each(|_| aborted.raw(&topic, 0, Some(&noise)));
    aborted.0.abort_transaction(DEADLINE).unwrap();
    send_70_seconds_ago(&producer, &topic, &matches[0]);
    producer.raw(&topic, 1, Some(&matches[1].encode_to_vec()));
    // Returns once the abort has reached the partition.
    Subscriber::new(&xp.host, &topic).catch_up();
    assert!(xp.findings().contains(&"behind".into()));
}

#[test]
fn matches_behind_an_open_transaction_are_lag_and_the_cause_is_named() {
    let [status] = runbook("An open transaction");
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = wins(0..6);
    let topic = xp.topic("eu.match-end");
    let careless = Producer::transactional(&xp.host);
    send_70_seconds_ago(&careless, &topic, &matches[0]);
    xp.play_in_order(&matches[1..]);

    let cause = format!("because a transaction is open at offset 0 of {topic}[0]");
    xp.refuses(&status, &["source eu is 6 records", &cause, "have its producer commit or abort"]);
    let found = xp.json("status");
    assert!(column(&found["findings"], "code").contains(&"open_transaction".into()));
    let source = found["sources"].as_array().unwrap().iter().find(|source| source["name"] == "eu").unwrap();
    assert!(source["lag"] == 6 && source["behind_seconds"].as_f64() >= Some(70.0), "{source}");
    let gauges = |source: &str| {
        ["lag_records", "open_transaction_seconds"]
            .map(|name| instance.metric(&format!("xpledger_source_{name}{{source=\"{source}\"}}")))
    };
    wait_for("the gauges to show it", || matches!(gauges("eu"), [6.0, seconds] if seconds > 0.0));
    assert_eq!(gauges("us"), [0.0; 2]);

    careless.commit();
    xp.expect(&instance, &matches);
    wait_for("the gauges to clear", || gauges("eu") == [0.0; 2]);
    xp.wait_until_well();
}

#[test]
fn kafkas_own_tool_finds_and_aborts_a_transaction_and_the_matches_behind_it_count() {
    let [describe, find, abort] = runbook("A transaction that hangs");
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = wins(0..6);
    let topic = xp.topic("eu.match-end");
    let careless = Producer::transactional(&xp.host);
    careless.raw(&topic, 0, Some(&matches[0].encode_to_vec()));
    xp.play_in_order(&matches[1..]);
    let run = |command: &str| {
        let command = command.replace("kafka-transactions.sh", "java kafka org.apache.kafka.tools.TransactionsCommand");
        let command = command.replace("BROKERS", &format!("{}:9092", xp.host)).replace("TOPIC", &topic);
        let command = command.replace("PARTITION", "0").replace("OFFSET", "0");
        succeeds(std::process::Command::new(root().join("scripts/stack")).args(command.split(' ')))
    };
    let open_at_zero = |table: String| table.lines().skip(1).filter(|row| row.trim_end().ends_with("\t0")).count();

    assert_eq!(open_at_zero(run(&describe)), 1);
    // Its coordinator still knows of it, so the tool does not count it as hanging.
    assert_eq!(run(&find).lines().count(), 1);
    run(&abort);
    assert_eq!(open_at_zero(run(&describe)), 0);
    xp.expect(&instance, &matches[1..]);
}

#[test]
fn a_pattern_means_the_same_to_every_command_and_one_that_matches_nothing_is_a_finding() {
    let pattern = r"^{name}\.(?:dc)\d+\.match-end$";
    let xp = Deployment::configured(&host(), &format!("source = [{{ name = 'all', topics = ['{pattern}'] }}]"));
    let no_match = format!("the pattern {} of source all matches no topic", pattern.replace("{name}", &xp.name));
    assert_says(&text(&xp.run("init")), &[&no_match, "is ready"]);
    let instance = xp.start();
    let producer = Producer::new(&xp.host);
    let matches = wins(0..9);
    assert_says(&xp.finding("no_topic"), &[&no_match]);

    // POSIX would read `\d` as the letter d.
    xp.create_topic("dcd.match-end", 1, &[]);
    producer.play(&xp.topic("dcd.match-end"), &matches[6..]);
    for (topic, end) in [("dc1.match-end", 3), ("dc22.match-end", 6)] {
        xp.create_topic(topic, 2, &[]);
        producer.play(&xp.topic(topic), &matches[end - 3..end]);
        xp.expect(&instance, &matches[..end]);
    }
    xp.ok("replay");
    xp.expect(&instance, &matches[..6]);
    assert_eq!(instance.metric("xpledger_duplicates_total"), 6.0);
    xp.wait_until_well();
}
