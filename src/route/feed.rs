//! A source, and the cluster that holds it.

use std::collections::BTreeSet;

use crate::control::Home;
use crate::ports::{Log, Result, TopicEpochs, TopicIds, TopicPartition};
use crate::wire::input::Source;

#[derive(Clone)]
pub struct Feed<L> {
    pub source: Source,
    pub log: L,
}

impl<L: Log> Feed<L> {
    /// The ids of the topics of these partitions.
    pub async fn topic_ids(&self, partitions: impl Iterator<Item = &TopicPartition> + Send) -> Result<TopicIds> {
        let names: BTreeSet<String> = partitions.map(|partition| partition.topic.to_string()).collect();
        self.log.topic_ids(&Vec::from_iter(names)).await
    }

    /// For each of these topics, its epoch plus the home's.
    pub async fn epochs(&self, home: &Home<L>, topics: &TopicIds) -> Result<TopicEpochs> {
        let names = Vec::from_iter(topics.keys().cloned());
        let (mut epochs, of_home) = futures::try_join!(self.log.epochs(&names), home.epoch())?;
        epochs.values_mut().for_each(|epoch| *epoch += of_home);
        Ok(epochs)
    }

    /// A sentence for each of the source's patterns that matches no topic.
    pub async fn idle_patterns(&self) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        for pattern in self.source.topics.iter().filter(|topic| topic.starts_with('^')) {
            if self.log.extents(std::slice::from_ref(pattern)).await?.is_empty() {
                problems.push(format!("the pattern {pattern} of source {} matches no topic", self.source.name));
            }
        }
        Ok(problems)
    }
}
