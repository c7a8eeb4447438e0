//! Data that a release stored opens whole. Nothing in `tests/released` is ever changed or removed.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::prelude::*;

pub fn released(file: &str) -> String {
    std::fs::read_to_string(root().join("tests/released").join(file)).unwrap()
}

/// What the stored data must always read as.
#[track_caller]
pub fn opens_whole(xp: &Deployment, format: &str) {
    for line in released(&format!("{format}/reads.jsonl")).lines() {
        let (command, wanted): (String, Value) = serde_json::from_str(line).unwrap();
        let read = xp.json(&command);
        assert!(holds(&read, &wanted), "{command} gives {read}, and was released as {wanted}");
    }
}

/// A later release may add fields.
pub fn holds(read: &Value, wanted: &Value) -> bool {
    match (read, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, wanted)| holds(&read[key], wanted)),
        (Value::Array(read), Value::Array(wanted)) => {
            read.len() == wanted.len() && read.iter().zip(wanted).all(|(read, wanted)| holds(read, wanted))
        }
        _ => read == wanted,
    }
}

/// After `init`, on the topics that a release has left.
pub fn on_topics_of(format: &str) -> Deployment {
    let xp = with_topics_of(format);
    xp.ok("init");
    xp
}

/// Before `init`: the topics that a release creates, with no records.
pub fn with_empty_topics() -> Deployment {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    let topics = [
        ("by-player", PARTITIONS),
        ("level-up", PARTITIONS),
        ("grants", 1),
        ("curves", 1),
        ("dead-letter", 1),
        ("closed-letter", 1),
        ("erasures", 1),
    ];
    let names = topics.map(|(topic, _)| xp.topic(topic));
    let new = names.iter().zip(topics).map(|(name, (_, partitions))| {
        rdkafka::admin::NewTopic::new(name, partitions, rdkafka::admin::TopicReplication::Fixed(1))
            .set("retention.ms", "-1")
    });
    block_on(admin(&xp.host).create_topics(&new.collect::<Vec<_>>(), &Default::default())).unwrap();
    xp
}

/// Before `init`.
pub fn with_topics_of(format: &str) -> Deployment {
    let xp = with_empty_topics();
    let producer = Producer::new(&xp.host);
    for line in released(&format!("{format}/topics.jsonl")).lines() {
        let (topic, partition, key, value, headers): (String, i32, String, String, Vec<(String, String)>) =
            serde_json::from_str(line).unwrap();
        let headers = headers
            .iter()
            .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: Some(value) }));
        let topic = xp.topic(&topic);
        let value = BASE64_STANDARD.decode(value).unwrap();
        producer
            .0
            .send(BaseRecord::to(&topic).partition(partition).key(&key).payload(&value).headers(headers))
            .unwrap();
    }
    producer.flush();
    xp
}

#[test]
fn topics_of_format_3_keep_the_same_players_erased() {
    let xp = on_topics_of("format-3");
    let announced = xp.level_ups();
    let _instance = xp.start();
    xp.play(&[win("late", "p-2", 9), win("late", "p-3", 9)]);
    xp.settle();
    opens_whole(&xp, "format-3");
    assert_eq!(xp.level_ups(), announced);
}

#[test]
fn topics_of_format_2_give_the_same_curves_schedule_and_grants() {
    let xp = on_topics_of("format-2");
    let announced = xp.level_ups();
    let _instance = xp.start_with("run --only apply");
    xp.ok("replay --source grants");
    opens_whole(&xp, "format-2");
    assert_eq!(xp.level_ups(), announced);
}

#[test]
fn topics_of_format_1_give_the_same_reads_and_announce_nothing_again() {
    let xp = on_topics_of("format-1");
    let announced = xp.level_ups();
    let _instance = xp.start_with("run --only apply");
    xp.ok("replay --source grants");
    opens_whole(&xp, "format-1");
    assert_eq!(
        BTreeSet::from_iter(xp.level_ups().into_iter().map(|up| up.id)),
        announced.iter().map(|up| up.id.clone()).collect()
    );
    assert_eq!(xp.level_ups().len(), announced.len());
    assert_eq!(column(&xp.json("dead-letters list")["dead_letters"], "reason"), ["bad_id"]);
}

/// Closings and checkpoints refer to a fact by its id, which follows from the way in which it is written.
#[test]
fn facts_of_format_4_keep_their_ids_and_their_text() {
    let lines = released("format-4/facts.jsonl");
    assert_eq!(lines.lines().count(), 6);
    for line in lines.lines() {
        let (id, record): (uuid::Uuid, String) = serde_json::from_str(line).unwrap();
        let record = BASE64_STANDARD.decode(record).unwrap();
        let fact = xpledger::wire::journal::Fact::decode(&record).unwrap();
        // A record starts with nine bytes of signature, and two that give its writer's format.
        assert_eq!((fact.id(), &fact.encode()[11..]), (id, &record[11..]));
    }
}
