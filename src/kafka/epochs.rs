//! Leader epochs, which every batch asks for.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::cluster::{Kafka, TIMEOUT};
use super::offsets::partitions_of;
use super::{client, native};
use crate::ports::{Result, TopicEpochs};

/// No partition has a new leader within this time of its leader's crash, so an answer this old still proves that
/// none has lost a record.
const GOOD_FOR: Duration = Duration::from_secs(1);

impl Kafka {
    pub(super) async fn find_epochs(&self, topics: &[String]) -> Result<TopicEpochs> {
        let recent = &self.cluster.recent_epochs;
        recent.lock().retain(|_, (asked_at, _)| asked_at.elapsed() < GOOD_FOR);
        if let Some((_, epochs)) = recent.lock().get(topics) {
            return Ok(epochs.clone());
        }
        let asked_at = Instant::now();
        let names = topics.to_vec();
        let ask = self.ask(None, topics.join(", "), move |reader| {
            let mut partitions = Vec::new();
            for topic in &names {
                partitions.extend(partitions_of(reader, topic)?);
            }
            if partitions.is_empty() {
                return Ok(TopicEpochs::new());
            }
            // Each leader gives its own epoch with its partition's end. The cluster's metadata may lag behind it.
            let ends = client::to_list(partitions.iter().map(|partition| (partition, Offset::End)))?;
            let ends = reader.offsets_for_times(ends, TIMEOUT)?;
            let mut epochs = TopicEpochs::new();
            for (end, epoch) in ends.elements().iter().zip(native::leader_epochs(&ends)) {
                end.error()?;
                *epochs.entry(end.topic().to_owned()).or_default() += i64::from(epoch.max(0));
            }
            Ok(epochs)
        });
        let epochs = ask.await?;
        recent.lock().insert(topics.to_vec(), (asked_at, epochs.clone()));
        Ok(epochs)
    }
}
