//! The home cluster, and the names that a deployment owns in it.

use std::sync::Arc;
use std::time::Duration;

use super::journal::Journal;
use super::ports::{Extents, Fault, Log, Outcome, Outgoing, Server, TopicIds, TopicPartition};
use crate::ledger::{Kind, PlayerId, StoreId, Time};
use crate::wire::dead_letter::DeadLetter;
use crate::wire::input::Source;
use crate::wire::journal::TopicId;
use crate::wire::parcel::Packer;

#[derive(Clone)]
pub struct Home<L> {
    pub log: L,
    pub names: Arc<Names>,
    /// Of the by-player topic, and of the level-up topic.
    pub partitions: u32,
    pub past: Past,
    pub grace: Duration,
    pub clock: fn() -> Time,
}

/// What the journal adds to the configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Past {
    /// So a player's earlier records may be in any partition.
    pub repartitioned: bool,
    /// The store id and the `read_from` of the last move.
    pub moved: Option<(StoreId, Time)>,
}

impl<L: Log> Home<L> {
    /// With what the journal says of moves and of the partition count. It forgets nothing that it knew.
    pub fn following(&self, journal: &Journal) -> Self {
        let raised_to = journal.repartitions().map(|(count, _)| count).max();
        let moved = journal.last_move().map(|last| (last.store, last.read_from)).max(self.past.moved);
        let past = Past { repartitioned: self.past.repartitioned || raised_to.is_some(), moved };
        Self { partitions: self.partitions.max(raised_to.unwrap_or(0)), past, ..self.clone() }
    }

    pub fn is_arranged_like(&self, other: &Self) -> bool {
        (self.partitions, self.past) == (other.partitions, other.past)
    }

    /// Whether the by-player or level-up partition with this number can have records of the player.
    pub fn may_hold(&self, number: i32, player: &PlayerId) -> bool {
        self.past.repartitioned || player.partition(self.partitions) == number
    }

    /// Each home has groups of its own. Those of a former home are past records that this one may lack.
    pub fn route_group(&self, source: &Source) -> String {
        let first = self.names.route_group(source);
        self.past.moved.map(|(store, _)| format!("{first}.{}", store.simple())).unwrap_or(first)
    }

    pub fn inputs(&self) -> Vec<TopicPartition> {
        (0..self.partitions as i32).map(|number| self.input(number)).collect()
    }

    pub fn now(&self) -> Time {
        (self.clock)()
    }

    /// The extents of a topic that `init` creates.
    pub async fn extents(&self, topic: &str) -> Outcome<Extents> {
        let extents = self.log.extents(&[topic.to_owned()]).await?;
        if extents.is_empty() {
            return Err(missing(topic));
        }
        Ok(extents)
    }

    pub async fn topic_id(&self, topic: &str) -> Outcome<TopicId> {
        self.log.topic_ids(&[topic.to_owned()]).await?.remove(topic).ok_or_else(|| missing(topic))
    }

    /// The id of each topic of ours. None is left out.
    pub async fn topic_ids(&self) -> Outcome<TopicIds> {
        let (ids, mut names) = (self.topics_found().await?, self.names.topics(self.partitions).into_iter());
        names.find(|(name, _)| !ids.contains_key(*name)).map_or(Ok(ids), |(name, _)| Err(missing(name)))
    }

    /// The id of each topic of ours that exists.
    pub async fn topics_found(&self) -> Outcome<TopicIds> {
        self.log.topic_ids(&self.names.topics(self.partitions).map(|(name, _)| name.to_owned())).await
    }

    pub fn input(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&self.names.by_player, number)
    }

    pub fn output(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&self.names.level_up, number)
    }

    pub fn letter(&self, letter: DeadLetter) -> Outgoing {
        let headers = letter.headers();
        Outgoing { headers, ..Outgoing::new(TopicPartition::new(&self.names.dead_letter, 0), &letter.id, letter.value) }
    }

    pub fn parcels(&self, packer: Packer) -> Vec<Outgoing> {
        let record = |(partition, value)| Outgoing::new(self.input(partition), "", value);
        packer.finish().map(record).collect()
    }
}

fn missing(topic: &str) -> Fault {
    Fault::Unavailable(Server::Kafka, format!("topic {topic} does not exist: run init"))
}

/// Every name starts with the deployment's, so one ACL prefix covers them.
#[derive(Debug)]
pub struct Names {
    name: String,
    pub by_player: String,
    pub level_up: String,
    pub grants: String,
    pub curves: String,
    pub dead_letter: String,
    /// The ids of dead letters that were retried or dismissed.
    pub closed_letter: String,
    pub journal: String,
    pub erasures: String,
}

impl Names {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            by_player: format!("{name}.by-player"),
            level_up: format!("{name}.level-up"),
            grants: format!("{name}.grants"),
            curves: format!("{name}.curves"),
            dead_letter: format!("{name}.dead-letter"),
            closed_letter: format!("{name}.closed-letter"),
            journal: format!("{name}.journal"),
            erasures: format!("{name}.erasures"),
        }
    }

    /// Each topic with its number of partitions.
    pub fn topics(&self, partitions: u32) -> [(&str, u32); 8] {
        [
            (&self.by_player, partitions),
            (&self.level_up, partitions),
            (&self.grants, 1),
            (&self.curves, 1),
            (&self.dead_letter, 1),
            (&self.closed_letter, 1),
            (&self.journal, 1),
            (&self.erasures, 1),
        ]
    }

    /// The topics that `kafka.retention` lets expire. No other of ours holds a player's id.
    pub fn with_player_ids(&self) -> [&str; 4] {
        [&self.by_player, &self.level_up, &self.grants, &self.dead_letter]
    }

    pub fn grants_source(&self) -> Source {
        Source::new(Source::GRANTS, &self.grants, Kind::Grant)
    }

    pub fn apply_group(&self) -> String {
        format!("{}.apply", self.name)
    }

    fn route_group(&self, source: &Source) -> String {
        format!("{}.route.{}", self.name, source.name)
    }

    pub fn apply_transactions(&self, instance: &str) -> String {
        format!("{}.apply.{instance}", self.name)
    }

    pub fn grant_transactions(&self) -> String {
        format!("{}.grant", self.name)
    }

    pub fn curve_transactions(&self) -> String {
        format!("{}.curve", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_and_transactional_ids_are_under_the_name() {
        let names = Names::new("xp");
        assert_eq!([names.apply_group(), names.route_group(&names.grants_source())], ["xp.apply", "xp.route.grants"]);
        assert_eq!([names.apply_transactions("1"), names.grant_transactions()], ["xp.apply.1", "xp.grant"]);
    }
}
