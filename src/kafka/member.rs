//! Membership of a consumer group.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Offset, TopicPartitionList};
use tokio::time::{Instant, sleep_until};

use super::client;
use super::client::{Parts, Reader};
use super::cluster::Kafka;
use super::context::Generation;
use super::offsets::partitions_of;
use super::settings::ClientRole;
use crate::ports::{Chunk, Fault, Interruption, Member, Offsets, Positions, Result, TopicPartition};

/// Under steady light load, polls come no closer than this, or than the next for each partition that a chunk is written
/// to. A chunk costs a request for each of those however little it holds, and busier servers would add more delay.
const LEAST_PACE: Duration = Duration::from_millis(20);
const PACE_PER_PARTITION: Duration = Duration::from_micros(500);
/// However many partitions there are.
const SLOWEST_PACE: Duration = Duration::from_millis(200);
const LOOK_FOR_TOPICS_EVERY: Duration = Duration::from_secs(10);

pub struct GroupMember {
    kafka: Kafka,
    reader: Reader,
    reading: bool,
    pace: Duration,
    next_poll: Instant,
    /// `None` for a source whose topics are all named.
    patterns: Option<Patterns>,
}

/// librdkafka reads patterns in POSIX's dialect, and everything else here in Rust's. So it is never given
/// one: a member subscribes to the topics that match, and looks for new ones now and then.
struct Patterns {
    topics: Vec<String>,
    subscribed: BTreeSet<String>,
    next_look: Instant,
}

impl GroupMember {
    pub fn join(kafka: &Kafka, group: &str, topics: &[String]) -> Result<Self> {
        let reader = kafka.reader(ClientRole::Member { group, routes: kafka.source.is_some() })?;
        let has_patterns = topics.iter().any(|topic| topic.starts_with('^'));
        let patterns = has_patterns.then(|| Patterns {
            topics: topics.to_vec(),
            subscribed: BTreeSet::new(),
            next_look: Instant::now(),
        });
        if !has_patterns {
            subscribe(&reader, topics)?;
        }
        kafka.cluster.members.lock().insert(group.to_owned(), Arc::downgrade(&reader));
        kafka.cluster.query_clients.lock().remove(&Some(group.to_owned()));
        Ok(Self { kafka: kafka.clone(), reader, reading: false, pace: LEAST_PACE, next_poll: Instant::now(), patterns })
    }

    async fn look_for_topics(&mut self) -> Result<()> {
        let Some(patterns) = self.patterns.as_mut().filter(|patterns| patterns.next_look <= Instant::now()) else {
            return Ok(());
        };
        let topics = patterns.topics.clone();
        let found = self.kafka.ask(None, topics.join(", "), move |reader| {
            let partitions =
                topics.iter().map(|topic| partitions_of(reader, topic)).collect::<KafkaResult<Vec<_>>>()?;
            Ok(partitions.into_iter().flatten().map(|partition| partition.topic.into()).collect::<BTreeSet<String>>())
        });
        patterns.next_look = Instant::now() + LOOK_FOR_TOPICS_EVERY;
        let found = found.await?;
        if found != patterns.subscribed && !found.is_empty() {
            subscribe(&self.reader, &found)?;
            patterns.subscribed = found;
        }
        Ok(())
    }

    async fn call(
        &self,
        list: KafkaResult<TopicPartitionList>,
        call: fn(&Reader, &TopicPartitionList) -> KafkaResult<()>,
    ) -> Result<()> {
        let reader = self.reader.clone();
        self.kafka
            .blocking(move |kafka| {
                list.and_then(|list| call(&reader, &list)).map_err(|error| kafka.failed(&error, &error))
            })
            .await
    }
}

fn subscribe<'a>(reader: &Reader, topics: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let names: Vec<&str> = topics.into_iter().map(String::as_str).collect();
    reader.subscribe(&names).map_err(|error| Fault::Fatal(format!("cannot subscribe to {names:?}: {error}")))
}

impl Member for GroupMember {
    type Generation = Generation;

    async fn poll(&mut self, max_bytes: usize, wait: Duration) -> Result<Chunk> {
        self.look_for_topics().await?;
        if !wait.is_zero() {
            sleep_until(self.next_poll).await;
        }
        let reader = self.reader.clone();
        let poll = move |kafka: &Kafka| {
            let chunk = client::poll_chunk(&reader, max_bytes, wait, Parts::ValueOnly);
            if std::mem::take(&mut reader.context().membership.lock().changed) {
                return Err(Fault::Interrupted(Interruption::Rebalanced));
            }
            chunk.map_err(|error| match error {
                KafkaError::MessageConsumption(_) => Fault::Interrupted(Interruption::OutOfRange),
                KafkaError::MessageConsumptionFatal(_) => Fault::Fatal(kafka.fault(error).to_string()),
                _ => kafka.fault(error),
            })
        };
        let chunk = self.kafka.blocking(poll).await?;
        if !chunk.records.is_empty() && !chunk.full {
            self.next_poll = Instant::now() + self.pace;
        }
        Ok(chunk)
    }

    fn assignment(&self) -> Option<(Vec<TopicPartition>, Generation)> {
        self.reader.context().membership.lock().assignment.clone()
    }

    async fn read_from(&mut self, positions: &Positions) -> Result<()> {
        // Call `assign` only when it changes something. If a rebalance is waiting in the queue, librdkafka would take
        // the call for our answer to it.
        let was_reading = std::mem::replace(&mut self.reading, !positions.is_empty());
        if self.assignment().is_none() || !(was_reading || self.reading) {
            return Ok(());
        }
        let list = client::to_list(positions.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))));
        self.call(list, |reader, list| reader.assign(list)).await
    }

    async fn commit(&mut self, offsets: &Offsets) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        self.call(client::to_commit(offsets), |reader, list| reader.commit(list, CommitMode::Sync)).await
    }

    fn pace_for(&mut self, partitions: usize) {
        self.pace = PACE_PER_PARTITION.mul_f64(partitions as f64).clamp(LEAST_PACE, SLOWEST_PACE);
    }

    async fn leave(self) {
        tokio::task::spawn_blocking(move || Arc::into_inner(self.reader).map(client::Client::close)).await.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Cluster;
    use crate::kafka::Mock;

    /// Between retries a member is polled once, and after an outage much else is in its queue.
    #[tokio::test]
    async fn a_member_that_is_seldom_polled_hears_of_a_rebalance_behind_other_events() {
        let mock = Mock::start().unwrap();
        mock.create_topic("matches", 1).unwrap();
        let properties = [("statistics.interval.ms".to_owned(), "10".to_owned())].into();
        let cluster = Cluster { brokers: mock.brokers(), properties, ..Cluster::default() };
        let kafka = Kafka::new(&cluster, "xp", Some("eu")).unwrap();
        let mut member = GroupMember::join(&kafka, "route", &["matches".into()]).unwrap();
        let mut retries = tokio::time::interval(Duration::from_millis(500));
        let deadline = Instant::now() + Duration::from_secs(30);
        while member.poll(0, Duration::ZERO).await.is_ok() {
            assert!(retries.tick().await < deadline, "the rebalance is still in the queue");
        }
        assert_eq!(member.assignment().unwrap().0, [TopicPartition::new("matches", 0)]);
        member.leave().await;
    }
}
