//! A game's side of Kafka.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

use prost::Message as _;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer as _, ThreadedProducer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::model::{DAY, MONDAY, award, played};
use super::servers::{DEADLINE, kafka, saw, unique_name, wait_for};
use super::v1::{LevelUp, MatchEnded};

pub struct Producer(pub ThreadedProducer<DefaultProducerContext>);

impl Producer {
    pub fn new(host: &str) -> Self {
        Self::with(host, &[])
    }

    pub fn with(host: &str, properties: &[(&str, &str)]) -> Self {
        let mut config = kafka(host);
        let ours = [
            ("enable.idempotence", "true"),
            ("queue.buffering.max.messages", "0"),
            ("linger.ms", "1"),
            ("compression.type", "lz4"),
        ];
        for (key, value) in ours.iter().chain(properties) {
            config.set(*key, *value);
        }
        Self(config.create().unwrap())
    }

    /// With a transaction begun.
    pub fn transactional(host: &str) -> Self {
        let producer = Self::with(host, &[("transactional.id", &unique_name()), ("transaction.timeout.ms", "300000")]);
        producer.0.init_transactions(DEADLINE).unwrap();
        producer.0.begin_transaction().unwrap();
        producer
    }

    pub fn commit(&self) {
        self.0.commit_transaction(DEADLINE).unwrap();
    }

    pub fn flush(&self) {
        self.0.flush(DEADLINE).unwrap();
    }

    pub fn raw(&self, topic: &str, partition: i32, value: Option<&[u8]>) {
        let record = BaseRecord::<(), [u8]> { payload: value, ..BaseRecord::to(topic).partition(partition) };
        self.0.send(record).map_err(|(error, _)| error).unwrap();
        self.flush();
    }

    /// It is sent by the next [`Self::flush`] at the latest.
    pub fn queue_raw(&self, topic: &str, value: &[u8]) {
        self.0.send(BaseRecord::<(), [u8]>::to(topic).payload(value)).map_err(|(error, _)| error).unwrap();
    }

    pub fn queue(&self, topic: &str, game: &MatchEnded) {
        self.0
            .send(BaseRecord::to(topic).key(&game.match_id).payload(&game.encode_to_vec()))
            .map_err(|(error, _)| error)
            .unwrap();
    }

    /// The client then keeps to one partition for 10 ms at a time.
    pub fn queue_without_key(&self, topic: &str, game: &MatchEnded) {
        let value = game.encode_to_vec();
        self.0.send(BaseRecord::<(), _>::to(topic).payload(&value)).map_err(|(error, _)| error).unwrap();
    }

    pub fn play(&self, topic: &str, matches: &[MatchEnded]) {
        matches.iter().for_each(|game| self.queue(topic, game));
        self.flush();
    }

    pub fn play_in_order(&self, topic: &str, matches: &[MatchEnded]) {
        for value in matches.iter().map(MatchEnded::encode_to_vec) {
            let record = BaseRecord::<(), _>::to(topic).partition(0).payload(&value);
            self.0.send(record).map_err(|(error, _)| error).unwrap();
        }
        self.flush();
    }

    pub fn announce(&self, topic: &str, partition: i32, level_up: &LevelUp) {
        let value = level_up.encode_to_vec();
        let record = BaseRecord::to(topic).partition(partition).key(&level_up.player_id).payload(&value);
        self.0.send(record).map_err(|(error, _)| error).unwrap();
        self.flush();
    }
}

/// Reads all that is committed to a topic, from its start.
pub struct Subscriber {
    consumer: BaseConsumer,
    pub records: Vec<OwnedMessage>,
}

impl Subscriber {
    pub fn new(host: &str, topic: &str) -> Self {
        Self::with(host, topic, &[])
    }

    pub fn with(host: &str, topic: &str, properties: &[(&str, &str)]) -> Self {
        let mut config = kafka(host);
        config.set("group.id", "outside").set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        config.extend(properties.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        let consumer: BaseConsumer =
            config.set("fetch.wait.max.ms", "20").set("fetch.queue.backoff.ms", "10").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        for partition in consumer.fetch_metadata(Some(topic), DEADLINE).unwrap().topics()[0].partitions() {
            partitions.add_partition_offset(topic, partition.id(), Offset::Beginning).unwrap();
        }
        assert!(partitions.count() > 0, "there is no topic {topic}");
        consumer.assign(&partitions).unwrap();
        Self { consumer, records: Vec::new() }
    }

    /// Takes what has come, and returns how many records there are in all.
    pub fn count(&mut self) -> usize {
        while let Some(polled) = self.consumer.poll(Duration::ZERO) {
            self.records.extend(polled.ok().map(|record| record.detach()));
        }
        saw(format_args!("the subscriber has {} records", self.records.len()));
        self.records.len()
    }

    /// Reads to the present end of every partition.
    pub fn catch_up(&mut self) -> &mut Self {
        for partition in self.consumer.assignment().unwrap().elements() {
            let topic = partition.topic();
            let number = partition.partition();
            // A broker that has just started answers before it leads its partitions.
            let mut watermarks = None;
            wait_for("the partition's leader", || {
                watermarks = self
                    .consumer
                    .fetch_watermarks(topic, number, DEADLINE)
                    .inspect_err(|error| saw(error.to_string()))
                    .ok();
                watermarks.is_some()
            });
            let (start, end) = watermarks.unwrap();
            wait_for("the end of the topic", || {
                self.count();
                let position = self.consumer.position().unwrap().find_partition(topic, number).unwrap().offset();
                saw(format_args!("{topic} {number} is read to {position:?}, and ends at {end}"));
                start == end || position.to_raw() >= Some(end)
            });
        }
        self
    }

    pub fn level_ups(&self) -> Vec<LevelUp> {
        self.records.iter().map(level_up).collect()
    }
}

pub fn level_up(record: &OwnedMessage) -> LevelUp {
    let level_up = LevelUp::decode(record.payload().unwrap()).unwrap();
    assert_eq!(record.key(), Some(level_up.player_id.as_bytes()));
    level_up
}

/// About 300 matches a second until it is stopped: regulars, newcomers, repeats and late arrivals.
pub struct Load {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<MatchEnded>>>,
}

impl Load {
    pub fn start(host: &str, topic: &str) -> Self {
        Self::through(Producer::new(host), topic)
    }

    pub fn through(producer: Producer, topic: &str) -> Self {
        Self::tagged(producer, topic, "")
    }

    /// Loads with different tags share their regulars, and no match or newcomer.
    pub fn tagged(producer: Producer, topic: &str, tag: &'static str) -> Self {
        let stop = Arc::<AtomicBool>::default();
        let topic = topic.to_owned();
        let stopped = stop.clone();
        let play = move || {
            let mut dice = fastrand::Rng::with_seed(1);
            let mut matches = Vec::new();
            while !stopped.load(Relaxed) {
                let number = matches.len() as i64;
                let late_by = if dice.u8(..20) == 0 { dice.i64(0..3 * DAY) } else { 0 };
                let regular =
                    award(&format!("regular-{}", dice.u8(..50)), &format!("mini-{}", dice.u8(..4)), dice.i32(1..4));
                let awards = vec![regular, award(&format!("{tag}newcomer-{}", number / 20), "gnoll", 1)];
                matches.push(played(&format!("{tag}load-{number}"), MONDAY + number * 200 - late_by, awards));
                producer.queue(&topic, &matches[number as usize]);
                if dice.u8(..10) == 0 {
                    producer.queue(&topic, dice.choice(&matches).unwrap());
                }
                std::thread::sleep(Duration::from_millis(3));
            }
            producer.flush();
            matches
        };
        Self { stop, thread: Some(std::thread::spawn(play)) }
    }

    /// Ten matches a second, each of a regular and of a newcomer who gains several levels.
    ///
    /// For a test whose steps wait until all is applied. The full load can outrun a debug build on a busy machine,
    /// and then each such step leaves a longer backlog for the next.
    pub fn light(host: &str, topic: &str) -> Self {
        let stop = Arc::<AtomicBool>::default();
        let producer = Producer::new(host);
        let topic = topic.to_owned();
        let stopped = stop.clone();
        let play = move || {
            let mut matches = Vec::new();
            while !stopped.load(Relaxed) {
                let number = matches.len();
                let regular = award(&format!("regular-{}", number % 10), &format!("mini-{}", number % 3), 3);
                let awards = vec![regular, award(&format!("newcomer-{}", number / 2), "gnoll", 55)];
                let late_by = if number % 20 == 19 { 2 * DAY } else { 0 };
                matches.push(played(&format!("load-{number}"), MONDAY + number as i64 * 1000 - late_by, awards));
                producer.queue(&topic, &matches[number]);
                if number % 10 == 9 {
                    producer.queue(&topic, &matches[number / 2]);
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            producer.flush();
            matches
        };
        Self { stop, thread: Some(std::thread::spawn(play)) }
    }

    pub fn stop(mut self) -> Vec<MatchEnded> {
        self.stop.store(true, Relaxed);
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
