//! Membership of a consumer group.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{Offset, TopicPartitionList};

use tokio::time::{Instant, sleep_until};

use super::Kafka;
use super::client::{self, Context, Reader};
use super::settings::Role;
use crate::pipeline::ports::{Chunk, Fault, Interruption, Member, Outcome, Positions, TopicPartition};
use crate::telemetry;

/// Under steady light load, polls come no closer than this. A chunk costs a request for each
/// partition however little it holds, and busier servers would add more delay than this does.
const PACE: Duration = Duration::from_millis(20);

pub type Generation = Arc<ConsumerGroupMetadata>;

#[derive(Default)]
pub struct Membership {
    assignment: Option<(Vec<TopicPartition>, Generation)>,
    changed: bool,
}

impl Context {
    fn membership(&self) -> MutexGuard<'_, Membership> {
        self.membership.lock()
    }
}

impl ConsumerContext for Context {
    /// Runs inside a poll, so it only takes note. Nothing is fetched until `read_from`.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let assigned = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let mut partitions: Vec<TopicPartition> = partitions
            .elements()
            .iter()
            .map(|partition| TopicPartition::new(partition.topic(), partition.partition()))
            .collect();
        partitions.sort();
        // The broker checks a generation's generation, not who owns a partition. One taken later could
        // be from a newer generation, and would let a stale batch commit.
        let generation = consumer.group_metadata().filter(|_| assigned);
        *self.membership() =
            Membership { assignment: generation.map(|generation| (partitions, generation.into())), changed: true };
        let answered = if assigned {
            telemetry::rebalanced(if self.source.is_some() { "route" } else { "apply" });
            consumer.assign(&TopicPartitionList::new())
        } else {
            consumer.unassign()
        };
        if let Err(error) = answered {
            rdkafka::ClientContext::error(self, error, "could not answer a rebalance");
        }
    }
}

pub struct GroupMember {
    kafka: Kafka,
    reader: Reader,
    reading: bool,
    next_poll: Instant,
}

impl GroupMember {
    pub fn join(kafka: &Kafka, group: &str, topics: &[String]) -> Outcome<Self> {
        let reader = kafka.reader(Role::Member { group, routes: kafka.0.source.is_some() })?;
        let names: Vec<&str> = topics.iter().map(String::as_str).collect();
        reader.subscribe(&names).map_err(|error| Fault::Fatal(format!("cannot subscribe to {names:?}: {error}")))?;
        Ok(Self { kafka: kafka.clone(), reader, reading: false, next_poll: Instant::now() })
    }

    async fn call(
        &self,
        positions: &Positions,
        call: fn(&Reader, &TopicPartitionList) -> KafkaResult<()>,
    ) -> Outcome<()> {
        let list = client::to_list(positions.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))));
        let reader = self.reader.clone();
        self.kafka
            .blocking(move |kafka| list.and_then(|list| call(&reader, &list)).map_err(|error| kafka.fault(error)))
            .await
    }
}

impl Member for GroupMember {
    type Generation = Generation;

    async fn poll(&mut self, max_bytes: usize, wait: Duration) -> Outcome<Chunk> {
        if !wait.is_zero() {
            sleep_until(self.next_poll).await;
        }
        let reader = self.reader.clone();
        let poll = move |kafka: &Kafka| {
            let chunk = client::drain(&reader, max_bytes, wait, false);
            if std::mem::take(&mut reader.context().membership().changed) {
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
            self.next_poll = Instant::now() + PACE;
        }
        Ok(chunk)
    }

    fn assignment(&self) -> Option<(Vec<TopicPartition>, Generation)> {
        self.reader.context().membership().assignment.clone()
    }

    async fn read_from(&mut self, positions: &Positions) -> Outcome<()> {
        // Out of turn, a call to assign would be taken for the answer to a rebalance still in the queue.
        let was_reading = std::mem::replace(&mut self.reading, !positions.is_empty());
        if self.assignment().is_none() || !(was_reading || self.reading) {
            return Ok(());
        }
        self.call(positions, |reader, list| reader.assign(list)).await
    }

    async fn commit(&mut self, positions: &Positions) -> Outcome<()> {
        if positions.is_empty() {
            return Ok(());
        }
        self.call(positions, |reader, list| reader.commit(list, CommitMode::Sync)).await
    }

    async fn leave(self) {
        tokio::task::spawn_blocking(move || Arc::into_inner(self.reader).map(client::Client::close)).await.ok();
    }
}
