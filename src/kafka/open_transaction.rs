//! Transactions that a producer has left open, and that every reader of the partition waits behind.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::{Message, Offset};

use super::client;
use super::cluster::{Kafka, TIMEOUT};
use super::settings::ClientRole;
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
        let reader = self.reader(ClientRole::Peek)?;
        let first_records = move |kafka: &Self| {
            let list = client::to_list(starts.iter().map(|(partition, start)| (partition, Offset::Offset(*start))));
            list.and_then(|list| reader.assign(&list)).map_err(|error| kafka.fault(error))?;
            let mut found = Vec::new();
            let deadline = Instant::now() + TIMEOUT;
            while !starts.is_empty() && Instant::now() < deadline {
                let Some(Ok(record)) = reader.poll(Duration::from_millis(50)) else { continue };
                let partition = TopicPartition::new(record.topic(), record.partition());
                let stamped_at = Time::from_millis(record.timestamp().to_millis().unwrap_or(0));
                if let Some(start) = starts.remove(&partition) {
                    found.push((partition, start, stamped_at));
                }
            }
            Ok(found)
        };
        self.blocking(first_records).await
    }
}
