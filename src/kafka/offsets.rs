//! Questions about offsets: where partitions start and end, and where groups are.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use regex::Regex;

use super::client::{self, Reader};
use super::settings::Role;
use super::{Kafka, TIMEOUT, topic_id};
use crate::ledger::Time;
use crate::pipeline::ports::{Committed, Extents, Offsets, Outcome, Positions, TopicIds, TopicPartition};

impl Kafka {
    /// The extents that can be read without waiting for an open transaction.
    pub async fn stable_extents(&self, topic: &str) -> Outcome<Extents> {
        self.find_extents(Some(&self.0.settings.reader_group()), &[topic.to_owned()]).await
    }

    pub(super) async fn ask<T: Send + 'static>(
        &self,
        group: Option<&str>,
        about: String,
        question: impl FnOnce(&Reader) -> KafkaResult<T> + Send + 'static,
    ) -> Outcome<T> {
        let reader = self.query_client(group)?;
        let ask = move |kafka: &Self| {
            let answer = question(&reader);
            // Hears the cause of a failure, and keeps old errors from piling up.
            let wait = if answer.is_ok() { Duration::ZERO } else { Duration::from_millis(20) };
            while reader.poll(wait).is_some() {}
            answer.map_err(|error| kafka.fault(format_args!("asking about {about}: {error}")))
        };
        self.blocking(ask).await
    }

    fn query_client(&self, group: Option<&str>) -> Outcome<Reader> {
        let mut query_clients = self.0.query_clients.lock();
        let key = group.map(str::to_owned);
        if let Some(client) = query_clients.get(&key) {
            return Ok(client.clone());
        }
        let client = self.reader(group.map_or(Role::TopicQueries, Role::GroupQueries))?;
        Ok(query_clients.entry(key).or_insert(client).clone())
    }

    pub(super) async fn find_extents(&self, group: Option<&str>, topics: &[String]) -> Outcome<Extents> {
        let topics = topics.to_vec();
        self.ask(group, topics.join(", "), move |reader| {
            let mut partitions = Vec::new();
            for topic in &topics {
                partitions.extend(partitions_of(reader, topic)?);
            }
            partitions.sort();
            partitions.dedup();
            let starts = look_up(reader, &partitions, Offset::Beginning)?;
            let ends = look_up(reader, &partitions, Offset::End)?;
            Ok(starts
                .into_iter()
                .filter_map(|(partition, start)| Some((partition.clone(), start..*ends.get(&partition)?)))
                .collect())
        })
        .await
    }

    pub(super) async fn find_topic_ids(&self, topics: Vec<String>) -> Outcome<TopicIds> {
        let (Some(first), known) = (topics.first().cloned(), *self.0.describer.lock()) else {
            return Ok(TopicIds::new());
        };
        let ask = self.ask(None, topics.join(", "), move |reader| {
            let broker = known
                .map_or_else(|| reader.fetch_metadata(Some(&first), TIMEOUT).map(|found| found.orig_broker_id()), Ok)?;
            Ok((broker, topic_id::describe(reader, broker, &topics)?))
        });
        let answer = ask.await;
        *self.0.describer.lock() = answer.as_ref().ok().map(|(broker, _)| *broker);
        Ok(answer?.1)
    }

    pub(super) async fn find_end(&self, partition: TopicPartition) -> Outcome<i64> {
        let missing = format!("{partition} does not exist: run init");
        let ends = self.ask(None, partition.to_string(), |reader| look_up(reader, &[partition], Offset::End)).await?;
        ends.into_values().next().ok_or_else(|| self.fault(missing))
    }

    pub(super) async fn cut_extents(&self, mut extents: Extents, time: Time) -> Outcome<Extents> {
        let partitions: Vec<TopicPartition> = extents.keys().cloned().collect();
        let starts = self
            .ask(None, time.to_string(), move |reader| look_up(reader, &partitions, Offset::Offset(time.millis())))
            .await?;
        for (partition, extent) in &mut extents {
            extent.start = starts.get(partition).map_or(extent.end, |start| extent.end.min(*start));
        }
        Ok(extents)
    }

    pub(super) async fn find_committed(&self, group: &str, partitions: Vec<TopicPartition>) -> Outcome<Offsets> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.ask(Some(group), format!("the offsets of group {group}"), move |reader| {
            let list = reader.committed_offsets(
                client::to_list(partitions.iter().map(|partition| (partition, Offset::Invalid)))?,
                TIMEOUT,
            )?;
            let with_metadata = |(partition, offset): (TopicPartition, i64)| {
                let metadata =
                    list.find_partition(&partition.topic, partition.number).map(|found| found.metadata().to_owned());
                (partition, Committed { offset, metadata: metadata.unwrap_or_default() })
            };
            Ok(client::from_list(&list)?.into_iter().map(with_metadata).collect())
        })
        .await
    }
}

pub(super) fn partitions_of(reader: &Reader, topic: &str) -> KafkaResult<Vec<TopicPartition>> {
    let pattern = topic.starts_with('^').then(|| Regex::new(topic).ok()).flatten();
    let metadata = reader.fetch_metadata(pattern.is_none().then_some(topic), TIMEOUT)?;
    let mut partitions = Vec::new();
    for found in
        metadata.topics().iter().filter(|found| pattern.as_ref().is_none_or(|pattern| pattern.is_match(found.name())))
    {
        match found.error() {
            None => partitions
                .extend(found.partitions().iter().map(|partition| TopicPartition::new(found.name(), partition.id()))),
            Some(RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) => {}
            Some(error) => return Err(KafkaError::MetadataFetch(error.into())),
        }
    }
    Ok(partitions)
}

/// Kafka takes the start and the end of a partition as two special times.
fn look_up(reader: &Reader, partitions: &[TopicPartition], time: Offset) -> KafkaResult<Positions> {
    if partitions.is_empty() {
        return Ok(Positions::new());
    }
    client::from_list(
        &reader.offsets_for_times(client::to_list(partitions.iter().map(|partition| (partition, time)))?, TIMEOUT)?,
    )
}
