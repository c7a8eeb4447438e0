//! Transactions that a producer has left open, and that every reader of the partition waits behind.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::{Message, Offset};

use super::settings::Role;
use super::{Kafka, TIMEOUT, client};
use crate::ports::{Extents, Result, TopicPartition};
use crate::primitives::Time;

impl Kafka {
    pub(super) async fn find_open_transactions(&self, extents: &Extents) -> Result<Vec<(TopicPartition, i64, Time)>> {
        let mut topics: Vec<String> = extents
            .iter()
            .filter(|(_, extent)| !extent.is_empty())
            .map(|(partition, _)| partition.topic.to_string())
            .collect();
        topics.dedup();
        let mut starts = BTreeMap::new();
        for topic in topics {
            let stable =
                self.stable_extents(&topic).await?.into_iter().map(|(partition, stable)| (partition, stable.end));
            starts.extend(
                stable.filter(|(partition, start)| extents.get(partition).is_some_and(|extent| extent.contains(start))),
            );
        }
        if starts.is_empty() {
            return Ok(Vec::new());
        }
        let reader = self.reader(Role::Peek)?;
        let first_records = move |kafka: &Self| {
            let list = client::to_list(starts.iter().map(|(partition, start)| (partition, Offset::Offset(*start))));
            list.and_then(|list| reader.assign(&list)).map_err(|error| kafka.fault(error))?;
            let mut found = Vec::new();
            let deadline = Instant::now() + TIMEOUT;
            while !starts.is_empty() && Instant::now() < deadline {
                let Some(Ok(record)) = reader.poll(Duration::from_millis(50)) else { continue };
                let partition = TopicPartition::new(record.topic(), record.partition());
                let stamped_at = Time::from_millis(record.timestamp().to_millis().unwrap_or(0));
                found.extend(starts.remove(&partition).map(|start| (partition, start, stamped_at)));
            }
            Ok(found)
        };
        self.blocking(first_records).await
    }
}

/// For how long a consumer's statistics have shown the same transaction open in each partition.
#[derive(Default)]
pub struct OpenTransactions(BTreeMap<TopicPartition, (i64, Instant)>);

impl OpenTransactions {
    /// Takes where each partition's open transaction starts, and returns the age of the oldest.
    pub fn oldest(&mut self, starts: impl Iterator<Item = (TopicPartition, i64)>) -> Duration {
        let since = |(partition, start): (TopicPartition, i64)| {
            let known = self.0.get(&partition).copied().filter(|(known, _)| *known == start);
            (partition, known.unwrap_or((start, Instant::now())))
        };
        self.0 = starts.map(since).collect();
        self.0.values().map(|(_, since)| since.elapsed()).max().unwrap_or_default()
    }
}
