//! The home cluster, and where each kind of record goes in it.

use std::sync::Arc;
use std::time::Duration;

use super::follow::missing_topic;
use super::journal::Journal;
use super::watcher::Watcher;
use crate::ports::{
    Epoch, Extents, Incarnation, Log, Names, Offset, Outgoing, Positions, Result, Store, TopicIds, TopicPartition,
};
use crate::primitives::{PlayerId, StoreId, Time};
use crate::wire::announcement::{OutputTopic, PerOutput};
use crate::wire::input::Source;
use crate::wire::journal::TopicId;
use crate::wire::parcel::Packer;

#[derive(Clone)]
pub struct Home<L> {
    pub log: L,
    pub names: Arc<Names>,
    /// Of the by-player topic, and of the output topics.
    pub partitions: u32,
    pub topology: TopologyHistory,
    /// Clones of a home share it.
    pub watcher: Watcher,
    pub grace: Duration,
    pub clock: fn() -> Time,
}

/// What the journal adds to the configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TopologyHistory {
    /// So a player's earlier records may be in any partition.
    pub repartitioned: bool,
    /// The store id and the `read_from` of the last move.
    pub moved: Option<(StoreId, Time)>,
}

impl TopologyHistory {
    /// Whether a player may have had an owner in another partition or another home.
    pub fn was_rearranged(&self) -> bool {
        self.repartitioned || self.moved.is_some()
    }
}

impl<L: Log> Home<L> {
    /// With what the journal says of moves and of the partition count. It forgets nothing that it knew.
    pub fn following(&self, journal: &Journal) -> Self {
        let raised_to = journal.repartitions().map(|(count, _)| count).max();
        let moved = journal.last_move().map(|last| (last.store, last.read_from)).max(self.topology.moved);
        let topology = TopologyHistory { repartitioned: self.topology.repartitioned || raised_to.is_some(), moved };
        Self { partitions: self.partitions.max(raised_to.unwrap_or(0)), topology, ..self.clone() }
    }

    pub fn is_arranged_like(&self, other: &Self) -> bool {
        (self.partitions, self.topology) == (other.partitions, other.topology)
    }

    /// The positions of the output partitions with this number. One that is not among them is at 0.
    pub fn output_offsets(&self, positions: &Positions, number: i32) -> PerOutput<Offset> {
        PerOutput::from_fn(|topic| positions.get(&self.output(topic, number)).copied().unwrap_or(0))
    }

    /// Whether the by-player or output partition with this number can have records of the player.
    pub fn may_hold(&self, number: i32, player: &PlayerId) -> bool {
        self.topology.repartitioned || player.partition(self.partitions) == number
    }

    /// Each home has groups of its own. Those of a former home are past records that this one may lack.
    pub fn route_group(&self, source: &Source) -> String {
        let first = self.names.route_group(source);
        self.topology.moved.map(|(store, _)| format!("{first}.{}", store.simple())).unwrap_or(first)
    }

    pub fn inputs(&self) -> Vec<TopicPartition> {
        (0..self.partitions as i32).map(|number| self.input(number)).collect()
    }

    pub fn now(&self) -> Time {
        (self.clock)()
    }

    /// The extents of a topic that `init` creates.
    pub async fn extents(&self, topic: &str) -> Result<Extents> {
        let extents = self.log.extents(&[topic.to_owned()]).await?;
        if extents.is_empty() {
            return Err(missing_topic(topic));
        }
        Ok(extents)
    }

    pub async fn topic_id(&self, topic: &str) -> Result<TopicId> {
        self.log.topic_ids(&[topic.to_owned()]).await?.remove(topic).ok_or_else(|| missing_topic(topic))
    }

    /// The id of each topic of ours. None is left out.
    pub async fn topic_ids(&self) -> Result<TopicIds> {
        let ids = self.topics_found().await?;
        match self.names.topics(self.partitions).into_iter().find(|(name, _)| !ids.contains_key(*name)) {
            Some((name, _)) => Err(missing_topic(name)),
            None => Ok(ids),
        }
    }

    /// The id of each topic of ours that exists.
    pub async fn topics_found(&self) -> Result<TopicIds> {
        self.log.topic_ids(&self.names.topics(self.partitions).map(|(name, _)| name.to_owned())).await
    }

    /// Of all our topics together.
    pub async fn epoch(&self) -> Result<Epoch> {
        let topics = self.names.topics(self.partitions).map(|(name, _)| name.to_owned());
        Ok(self.log.epochs(&topics).await?.into_values().sum())
    }

    pub async fn incarnation<S: Store>(&self, store: &S) -> Result<Incarnation> {
        let (kafka, cassandra) = futures::try_join!(self.epoch(), store.nodes())?;
        Ok(Incarnation { kafka, cassandra })
    }

    pub fn input(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&self.names.by_player, number)
    }

    pub fn output(&self, topic: OutputTopic, number: i32) -> TopicPartition {
        TopicPartition::new(self.names.output(topic), number)
    }

    /// What the output topics hold.
    pub async fn output_extents(&self) -> Result<Extents> {
        let (mut extents, revoked) =
            futures::try_join!(self.extents(&self.names.level_up), self.extents(&self.names.revoked))?;
        extents.extend(revoked);
        Ok(extents)
    }

    pub fn parcels(&self, packer: Packer) -> Vec<Outgoing> {
        let record = |(partition, value)| Outgoing::new(self.input(partition), "", value);
        packer.finish().map(record).collect()
    }
}
