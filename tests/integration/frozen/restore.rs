//! Puts a `schema-N` folder of `tests/released` back on real servers, under a test's own name.
//!
//! Kafka gives each topic a new id. The frozen data names the old ids, and also the ids of facts and of dead letters
//! and the keys of the grants' index, which are hashes of a topic's name or id. All of those are replaced, each by text of the same
//! length, so that every other byte stays as it was released.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::admin::{NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _};
use rdkafka::{Offset, TopicPartitionList};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;
use xpledger::config::Cluster;
use xpledger::kafka::Kafka;
use xpledger::ports::Log;

use crate::compatibility::released;
use crate::prelude::*;

/// Where the topics of the frozen clusters go. Those of a cluster with no host are left out.
#[derive(Clone, Copy, Default)]
pub struct Hosts<'a> {
    pub home: Option<&'a str>,
    pub former: Option<&'a str>,
}

impl Hosts<'_> {
    /// A source outlives the former home whose cluster it shared.
    fn of(&self, cluster: &str, topic: &str) -> Option<&str> {
        match cluster {
            "home" => self.home,
            _ if topic.ends_with(".match-end") => self.former.or(self.home),
            _ => self.former,
        }
    }
}

#[derive(Deserialize)]
struct Topic {
    cluster: String,
    name: String,
    id: String,
    ends: Vec<i64>,
}

#[derive(Deserialize)]
struct Record {
    cluster: String,
    topic: String,
    partition: i32,
    offset: i64,
    timestamp: i64,
    key: String,
    value_base64: String,
    headers: Vec<(String, String)>,
}

impl Record {
    fn value(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.value_base64).unwrap()
    }
}

#[derive(Deserialize)]
struct GroupOffset {
    cluster: String,
    group: String,
    topic: String,
    partition: i32,
    offset: i64,
    metadata: String,
}

pub struct Frozen {
    folder: String,
    /// From the frozen text to this deployment's.
    replacements: BTreeMap<String, String>,
}

impl Frozen {
    /// Makes the topics, with each record at its frozen offset, and commits the groups' offsets.
    pub fn with_topics(xp: &Deployment, schema: u32, hosts: Hosts<'_>) -> Self {
        let folder = format!("schema-{schema}");
        let topics: Vec<Topic> = lines(&released(&format!("{folder}/topics.jsonl")));
        let records: Vec<Record> = lines(&released(&format!("{folder}/records.jsonl")));
        let name = topics[0].name.split('.').next().unwrap().to_owned();
        assert_eq!(xp.name.len(), name.len());
        let mut frozen = Self { folder, replacements: [(name, xp.name.clone())].into() };
        let placed: Vec<(&Topic, &str)> =
            topics.iter().filter_map(|topic| Some((topic, hosts.of(&topic.cluster, &topic.name)?))).collect();
        for (topic, host) in &placed {
            let id = create(host, &frozen.text(&topic.name), topic.ends.len());
            frozen.replacements.insert(topic.id.clone(), id.to_string());
        }
        frozen.replace_hashes(&records);
        frozen.replace_keys_of_grants(&topics);

        let mut producers = BTreeMap::new();
        for (topic, host) in placed {
            let producers = producers.entry(host).or_insert_with(|| Producers::new(host));
            for (partition, end) in (0..).zip(&topic.ends) {
                let is_here = |record: &&Record| {
                    record.cluster == topic.cluster && record.topic == topic.name && record.partition == partition
                };
                frozen.fill(producers, &Vec::from_iter(records.iter().filter(is_here)), *end);
            }
            frozen.assert_ends(host, topic);
        }
        frozen.commit_offsets(hosts);
        frozen
    }

    pub fn restore_keyspace(&self, xp: &Deployment) {
        for statement in self.file("keyspace.cql").split_terminator(";\n") {
            xp.cql(statement);
        }
    }

    /// A frozen file, as it reads for this deployment.
    pub fn file(&self, name: &str) -> String {
        self.text(&released(&format!("{}/{name}", self.folder)))
    }

    fn replace_hashes(&mut self, records: &[Record]) {
        let hash = |namespace: &Uuid, bytes: &[u8]| Uuid::new_v5(namespace, bytes);
        let facts = records.iter().filter(|record| record.topic.ends_with(".journal")).map(|record| {
            let value = record.value();
            let start = value.windows(7).position(|window| window == br#"{"fact""#).unwrap();
            value[start..].to_vec()
        });
        // A closing names other facts by their ids, so those must be known first.
        let (closings, others): (Vec<_>, Vec<_>) = facts.partition(|json| json.starts_with(br#"{"fact":"closed""#));
        for json in others.iter().chain(&closings) {
            let new_id = hash(&Uuid::nil(), &self.bytes(json));
            self.replacements.insert(hash(&Uuid::nil(), json).to_string(), new_id.to_string());
        }
        for letter in records.iter().filter(|record| record.topic.ends_with(".dead-letter")) {
            let headers = BTreeMap::from_iter(letter.headers.iter().cloned());
            let origin = ["source", "topic", "partition", "offset"].map(|name| self.text(&headers[name])).join("/");
            let new_id = hash(&hash(&Uuid::nil(), origin.as_bytes()), &letter.value());
            self.replacements.insert(letter.key.clone(), new_id.to_string());
        }
    }

    /// Those by which a grant's id, or the list of adjustments, leads to its messages.
    fn replace_keys_of_grants(&mut self, topics: &[Topic]) {
        let keyspace = self.file("keyspace.cql");
        let mut hashes = vec![Uuid::nil()];
        for salt in found(r#"activity_salts JSON '\{"salt":"([^"]+)""#, &keyspace) {
            let ids = found(r#""grant_id":"([^"]+)""#, &keyspace).into_iter();
            hashes.extend(ids.map(|id| Uuid::new_v5(&salt.parse().unwrap(), format!("grant:{id}").as_bytes())));
        }
        for topic in topics.iter().filter(|topic| topic.name.ends_with(".grants")) {
            let new_id = self.text(&topic.id);
            for hash in &hashes {
                let [old, new] = [&topic.id, &new_id].map(|id| Uuid::new_v5(&id.parse().unwrap(), hash.as_bytes()));
                self.replacements.insert(old.to_string(), new.to_string());
            }
        }
    }

    /// Records that are followed by a free offset go in a transaction, whose marker takes that offset.
    fn fill(&self, producers: &Producers, records: &[&Record], end: i64) {
        for run in records.chunk_by(|record, next| next.offset == record.offset + 1) {
            let has_marker = run[run.len() - 1].offset + 1 < end;
            let producer = if has_marker { &producers.transactional } else { &producers.plain };
            run.iter().for_each(|record| self.send(producer, record));
            producer.flush();
            if has_marker {
                producer.commit();
                producer.0.begin_transaction().unwrap();
            }
        }
    }

    fn send(&self, producer: &Producer, record: &Record) {
        let topic = self.text(&record.topic);
        let key = self.text(&record.key);
        let value = self.bytes(&record.value());
        let mut headers = OwnedHeaders::new();
        for (key, value) in &record.headers {
            headers = headers.insert(Header { key, value: Some(&self.text(value)) });
        }
        let outgoing = BaseRecord::to(&topic).partition(record.partition).timestamp(record.timestamp);
        producer.0.send(outgoing.key(&key).payload(&value).headers(headers)).unwrap();
    }

    fn assert_ends(&self, host: &str, topic: &Topic) {
        let log = log(host);
        let name = [self.text(&topic.name)];
        wait_for(&format!("{} to end where it did", topic.name), || {
            block_on(log.extents(&name)).unwrap().values().map(|extent| extent.end).eq(topic.ends.iter().copied())
        });
    }

    fn commit_offsets(&self, hosts: Hosts<'_>) {
        let offsets: Vec<GroupOffset> = lines(&self.file("offsets.jsonl"));
        for group in offsets.chunk_by(|one, next| one.cluster == next.cluster && one.group == next.group) {
            let Some(host) = hosts.of(&group[0].cluster, &group[0].topic) else { continue };
            let mut list = TopicPartitionList::new();
            for committed in group {
                let mut element = list.add_partition(&committed.topic, committed.partition);
                element.set_offset(Offset::Offset(committed.offset)).unwrap();
                element.set_metadata(&committed.metadata);
            }
            let consumer: BaseConsumer = kafka(host).set("group.id", &group[0].group).create().unwrap();
            wait_for("the group's coordinator", || consumer.commit(&list, CommitMode::Sync).is_ok());
        }
    }

    fn text(&self, frozen: &str) -> String {
        String::from_utf8(self.bytes(frozen.as_bytes())).unwrap()
    }

    /// CQL spells a blob in hexadecimal, so each replacement is made in that form too.
    fn bytes(&self, frozen: &[u8]) -> Vec<u8> {
        let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
        let mut bytes = frozen.to_vec();
        for (old, new) in &self.replacements {
            overwrite(&mut bytes, old, new);
            overwrite(&mut bytes, &hex(old), &hex(new));
        }
        bytes
    }
}

struct Producers {
    plain: Producer,
    transactional: Producer,
}

impl Producers {
    fn new(host: &str) -> Self {
        Self { plain: Producer::new(host), transactional: Producer::transactional(host) }
    }
}

fn overwrite(bytes: &mut [u8], old: &str, new: &str) {
    for start in 0..bytes.len() {
        if bytes[start] == old.as_bytes()[0] && bytes[start..].starts_with(old.as_bytes()) {
            bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
        }
    }
}

/// Returns the id that Kafka has given it.
fn create(host: &str, name: &str, partitions: usize) -> Uuid {
    let topic = NewTopic::new(name, partitions as i32, TopicReplication::Fixed(1));
    let policy = if name.ends_with(".progress") { "compact" } else { "delete" };
    let topic = topic.set("retention.ms", "-1").set("cleanup.policy", policy);
    block_on(admin(host).create_topics(&[topic], &Default::default())).unwrap().remove(0).unwrap();
    let log = log(host);
    let mut id = None;
    wait_for("the topic's id", || {
        id = block_on(log.topic_ids(&[name.to_owned()])).unwrap().remove(name);
        id.is_some()
    });
    id.unwrap()
}

fn log(host: &str) -> Kafka {
    Kafka::new(&Cluster { brokers: format!("{host}:9092"), ..Cluster::default() }, "frozen", None).unwrap()
}

pub fn lines<T: DeserializeOwned>(text: &str) -> Vec<T> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
