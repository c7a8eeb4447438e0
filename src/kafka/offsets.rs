//! Questions about offsets: where partitions start and end, and where groups are.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use regex::Regex;

use super::client::{self, Reader};
use super::settings::Role;
use super::{Kafka, TIMEOUT};
use crate::ledger::Time;
use crate::pipeline::ports::{Committed, Extents, Outcome, Place, Positions};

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
        let reader = self.asker(group)?;
        let ask = move |kafka: &Self| {
            let answer = question(&reader);
            // Hears the cause of a failure, and keeps old errors from piling up.
            let wait = if answer.is_ok() { Duration::ZERO } else { Duration::from_millis(20) };
            while reader.poll(wait).is_some() {}
            answer.map_err(|error| kafka.fault(format_args!("asking about {about}: {error}")))
        };
        self.blocking(ask).await
    }

    fn asker(&self, group: Option<&str>) -> Outcome<Reader> {
        let mut askers = self.0.askers.lock().unwrap_or_else(PoisonError::into_inner);
        let key = group.map(str::to_owned);
        if let Some(asker) = askers.get(&key) {
            return Ok(asker.clone());
        }
        let asker = self.reader(group.map_or(Role::TopicAsker, Role::GroupAsker))?;
        Ok(askers.entry(key).or_insert(asker).clone())
    }

    pub(super) async fn find_extents(&self, group: Option<&str>, topics: &[String]) -> Outcome<Extents> {
        let topics = topics.to_vec();
        self.ask(group, topics.join(", "), move |reader| {
            let mut places = Vec::new();
            for topic in &topics {
                places.extend(partitions(reader, topic)?);
            }
            places.sort();
            places.dedup();
            let starts = look_up(reader, &places, Offset::Beginning)?;
            let ends = look_up(reader, &places, Offset::End)?;
            Ok(starts
                .into_iter()
                .filter_map(|(place, start)| Some((place.clone(), start..*ends.get(&place)?)))
                .collect())
        })
        .await
    }

    pub(super) async fn find_end(&self, place: Place) -> Outcome<i64> {
        let missing = format!("{place} does not exist: run init");
        let ends = self.ask(None, place.to_string(), |reader| look_up(reader, &[place], Offset::End)).await?;
        ends.into_values().next().ok_or_else(|| self.fault(missing))
    }

    pub(super) async fn cut_extents(&self, mut extents: Extents, time: Time) -> Outcome<Extents> {
        let places: Vec<Place> = extents.keys().cloned().collect();
        let starts = self
            .ask(None, time.to_string(), move |reader| look_up(reader, &places, Offset::Offset(time.millis())))
            .await?;
        for (place, extent) in &mut extents {
            extent.start = starts.get(place).map_or(extent.end, |start| extent.end.min(*start));
        }
        Ok(extents)
    }

    pub(super) async fn find_committed(&self, group: &str, places: Vec<Place>) -> Outcome<BTreeMap<Place, Committed>> {
        if places.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.ask(Some(group), format!("the offsets of group {group}"), move |reader| {
            let list = reader
                .committed_offsets(client::to_list(places.iter().map(|place| (place, Offset::Invalid)))?, TIMEOUT)?;
            let with_metadata = |(place, offset): (Place, i64)| {
                let metadata =
                    list.find_partition(&place.topic, place.partition).map(|found| found.metadata().to_owned());
                (place, Committed { offset, metadata: metadata.unwrap_or_default() })
            };
            Ok(client::from_list(&list)?.into_iter().map(with_metadata).collect())
        })
        .await
    }
}

fn partitions(reader: &Reader, topic: &str) -> KafkaResult<Vec<Place>> {
    let pattern = topic.starts_with('^').then(|| Regex::new(topic).ok()).flatten();
    let metadata = reader.fetch_metadata(pattern.is_none().then_some(topic), TIMEOUT)?;
    let mut places = Vec::new();
    for found in
        metadata.topics().iter().filter(|found| pattern.as_ref().is_none_or(|pattern| pattern.is_match(found.name())))
    {
        match found.error() {
            None => places.extend(found.partitions().iter().map(|partition| Place::new(found.name(), partition.id()))),
            Some(RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) => {}
            Some(error) => return Err(KafkaError::MetadataFetch(error.into())),
        }
    }
    Ok(places)
}

/// Kafka takes the start and the end of a partition as two special times.
fn look_up(reader: &Reader, places: &[Place], time: Offset) -> KafkaResult<Positions> {
    if places.is_empty() {
        return Ok(Positions::new());
    }
    client::from_list(&reader.offsets_for_times(client::to_list(places.iter().map(|place| (place, time)))?, TIMEOUT)?)
}
