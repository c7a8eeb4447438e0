//! Questions about offsets: where partitions start and end, and where groups are.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use regex::Regex;

use super::client::Reader;
use super::cluster::{Kafka, TIMEOUT};
use super::{client, native};
use crate::ports::{Committed, Extents, Offsets, Positions, Result, TopicIds, TopicPartition};
use crate::primitives::Time;

/// Every batch waits for the ids of topics, so a broker that is silent for this long is passed over for the next.
const BRIEF_WAIT: Duration = Duration::from_secs(1);
const MOST_BROKERS_ASKED: usize = 3;

impl Kafka {
    /// The extents that can be read without waiting for an open transaction.
    pub async fn stable_extents(&self, topic: &str) -> Result<Extents> {
        self.find_extents(Some(&self.cluster.settings.reader_group()), &[topic.to_owned()]).await
    }

    pub(super) async fn find_extents(&self, group: Option<&str>, topics: &[String]) -> Result<Extents> {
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

    pub(super) async fn find_topic_ids(&self, topics: Vec<String>) -> Result<TopicIds> {
        let Some(first) = topics.first().cloned() else { return Ok(TopicIds::new()) };
        let known = self.cluster.describers.lock().clone();
        let ask = self.ask(None, topics.join(", "), move |reader| {
            let mut brokers = if known.is_empty() { brokers_of(reader, &first)? } else { known };
            let ids = first_answer(&mut brokers, |broker, wait| native::topic_ids(reader, broker, &topics, wait))?;
            Ok((brokers, ids))
        });
        let answer = ask.await;
        *self.cluster.describers.lock() = answer.as_ref().map(|(brokers, _)| brokers.clone()).unwrap_or_default();
        Ok(answer?.1)
    }

    pub(super) async fn find_end(&self, partition: TopicPartition) -> Result<i64> {
        let missing = format!("{partition} does not exist: run init");
        let ends = self.ask(None, partition.to_string(), |reader| look_up(reader, &[partition], Offset::End)).await?;
        ends.into_values().next().ok_or_else(|| self.fault(missing))
    }

    pub(super) async fn cut_extents(&self, mut extents: Extents, time: Time) -> Result<Extents> {
        let partitions: Vec<TopicPartition> = extents.keys().cloned().collect();
        let starts = self
            .ask(None, time.to_string(), move |reader| look_up(reader, &partitions, Offset::Offset(time.millis())))
            .await?;
        for (partition, extent) in &mut extents {
            extent.start = starts.get(partition).map_or(extent.end, |start| extent.end.min(*start));
        }
        Ok(extents)
    }

    pub(super) async fn find_committed(&self, group: &str, partitions: Vec<TopicPartition>) -> Result<Offsets> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.ask(Some(group), format!("the offsets of group {group}"), move |reader| {
            committed_offsets(reader, &partitions)
        })
        .await
    }
}

/// Those of the reader's group.
pub(super) fn committed_offsets(reader: &Reader, partitions: &[TopicPartition]) -> KafkaResult<Offsets> {
    let wanted = client::to_list(partitions.iter().map(|partition| (partition, Offset::Invalid)))?;
    let list = reader.committed_offsets(wanted, TIMEOUT)?;
    let with_metadata = |(partition, offset): (TopicPartition, i64)| {
        let metadata = list.find_partition(&partition.topic, partition.number).map(|found| found.metadata().to_owned());
        (partition, Committed { offset, metadata: metadata.unwrap_or_default() })
    };
    Ok(client::from_list(&list)?.into_iter().map(with_metadata).collect())
}

/// The cluster's brokers. The one that has just answered is first.
fn brokers_of(reader: &Reader, topic: &str) -> KafkaResult<Vec<i32>> {
    let metadata = reader.fetch_metadata(Some(topic), TIMEOUT)?;
    let mut brokers: Vec<i32> = metadata.brokers().iter().map(|broker| broker.id()).collect();
    brokers.sort_by_key(|broker| *broker != metadata.orig_broker_id());
    Ok(brokers)
}

/// Asks one broker after another, and leaves the one that answered in front. The last is given the full time, so a
/// slow link still gets its answer.
fn first_answer<T>(brokers: &mut [i32], mut ask: impl FnMut(i32, Duration) -> KafkaResult<T>) -> KafkaResult<T> {
    let mut answer = Err(KafkaError::MetadataFetch(RDKafkaErrorCode::BrokerNotAvailable));
    for others_left in (0..brokers.len().min(MOST_BROKERS_ASKED)).rev() {
        answer = ask(brokers[0], if others_left == 0 { TIMEOUT } else { BRIEF_WAIT });
        if answer.is_ok() {
            break;
        }
        brokers.rotate_left(1);
    }
    answer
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

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;
    use rdkafka::types::RDKafkaApiKey;

    use super::*;
    use crate::config::Cluster;
    use crate::ports::Fault;

    /// Who was asked and for how long, and whether any answered.
    fn asked(brokers: &mut [i32], frozen: &[i32]) -> (Vec<(i32, Duration)>, bool) {
        let mut asked = Vec::new();
        let answer = first_answer(brokers, |broker, wait| {
            asked.push((broker, wait));
            if frozen.contains(&broker) { Err(KafkaError::Canceled) } else { Ok(()) }
        });
        (asked, answer.is_ok())
    }

    #[tokio::test]
    async fn a_missing_permission_is_a_refusal_and_not_an_outage() {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("matches", 1, 1).unwrap();
        mock.topic_error("matches", RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED).unwrap();
        let cluster = Cluster { brokers: mock.bootstrap_servers(), ..Cluster::default() };
        let kafka = Kafka::new(&cluster, "xp", None).unwrap();
        let extents = kafka.find_extents(None, &["matches".into()]).await;
        assert!(matches!(&extents, Err(Fault::Refused(why)) if why.contains("lacks a permission")), "{extents:?}");

        assert_eq!(kafka.check_group("xp.apply", "matches").await, Ok(()));
        mock.request_errors(
            RDKafkaApiKey::OffsetFetch,
            &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED],
        );
        let checked = kafka.check_group("xp.apply", "matches").await;
        assert!(matches!(&checked, Err(Fault::Fatal(why)) if why.contains("Read on group xp.apply")), "{checked:?}");
    }

    #[test]
    fn a_frozen_broker_is_waited_for_briefly_and_once() {
        let mut brokers = [1, 2, 3, 4];
        assert_eq!(asked(&mut brokers, &[1]), (vec![(1, BRIEF_WAIT), (2, BRIEF_WAIT)], true));
        assert_eq!(asked(&mut brokers, &[1]), (vec![(2, BRIEF_WAIT)], true));
        assert_eq!(asked(&mut brokers, &[2, 3, 4]), (vec![(2, BRIEF_WAIT), (3, BRIEF_WAIT), (4, TIMEOUT)], false));
        assert_eq!(asked(&mut [1], &[]), (vec![(1, TIMEOUT)], true));
        assert_eq!(asked(&mut [], &[]), (vec![], false));
    }
}
