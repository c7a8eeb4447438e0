//! Where a player is on the progress topic.

use super::Home;
use super::journal::Journal;
use crate::ports::{Log, TopicPartition};
use crate::primitives::PlayerId;

/// A key must stay in one partition for good. So players are shared by the count that the deployment began with,
/// whatever it has been raised to since.
#[derive(Clone)]
pub struct ProgressTopic {
    first: TopicPartition,
    partitions: u32,
}

impl ProgressTopic {
    pub fn of<L: Log>(home: &Home<L>, journal: &Journal) -> Self {
        let partitions = journal.first_partition_count().unwrap_or(home.partitions);
        Self { first: TopicPartition::new(&home.names.progress, 0), partitions }
    }

    pub fn partition_of(&self, player: &PlayerId) -> TopicPartition {
        TopicPartition { number: player.partition(self.partitions), ..self.first.clone() }
    }
}
