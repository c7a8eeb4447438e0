//! The set of facts, and the simple questions that it answers. No I/O.

use std::collections::BTreeSet;

use crate::ports::{Extents, Fault, Offset, Result, SourceOffsets, TopicPartition};
use crate::primitives::StoreId;
use crate::wire::journal::{Fact, Loss, PartitionRef, TopicId, is_same_topic};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    pub facts: BTreeSet<Fact>,
}

impl Journal {
    /// Whether a person has said to pass over the record at this offset.
    pub fn skips(&self, partition: &TopicPartition, topic_id: TopicId, offset: Offset) -> bool {
        self.facts.contains(&Fact::Skipped { partition: identify(partition, topic_id), offset })
    }

    /// Whether one of our topics has had another id than this in the same home.
    pub fn was_made_again(&self, topic: &str, now: TopicId) -> bool {
        self.facts
            .iter()
            .any(|fact| matches!(fact, Fact::Topic { name, id } if name == topic && !is_same_topic(name, *id, now) && !self.was_left(*id)))
    }

    /// Whether every record that was ever sent under the topic's name went to this one.
    pub fn is_the_only(&self, topic: &str, now: TopicId) -> bool {
        !self
            .facts
            .iter()
            .any(|fact| matches!(fact, Fact::Topic { name, id } if name == topic && !is_same_topic(name, *id, now)))
    }

    /// Each source, topic name and topic id that Route has read, but for the grants topics of former homes.
    pub fn source_topics(&self) -> impl Iterator<Item = (&String, &String, TopicId)> {
        self.facts.iter().filter_map(|fact| match fact {
            Fact::SourceTopic { source, name, id, .. } if !self.was_left(*id) => Some((source, name, *id)),
            _ => None,
        })
    }

    /// Where Route must have come to at least in a partition that it has read before, for when its
    /// group's offsets have expired. `None` if the topic is new to it.
    pub fn read_before(&self, source: &str, topic: TopicId, number: i32, held: &SourceOffsets) -> Option<Offset> {
        let start = |fact: &Fact| match fact {
            Fact::SourceTopic { source: its, id, starts, .. } if (its.as_str(), *id) == (source, topic) => {
                Some(starts.get(number as usize).copied().unwrap_or(0))
            }
            _ => None,
        };
        let first = self.facts.iter().filter_map(start).min()?;
        Some(held.get(&(source.to_owned(), topic, number)).map_or(first, |held| first.max(*held)))
    }

    pub fn newest_store(&self) -> Option<StoreId> {
        self.facts.iter().filter_map(|fact| if let Fact::Store { id } = fact { Some(*id) } else { None }).max()
    }

    pub fn had_a_store_before(&self, store: StoreId) -> bool {
        self.facts.iter().any(|fact| matches!(fact, Fact::Store { id } if *id < store))
    }

    /// Two stores under one name would each get some of the awards, and announce from half a ledger.
    pub fn check_store(&self, ours: StoreId) -> Result<()> {
        match self.newest_store().filter(|newest| *newest > ours) {
            None => Ok(()),
            Some(newest) => Err(Fault::Refused(format!(
                "this keyspace is store {ours}, and `init` has since made another keyspace under the same name, store \
                 {newest}: point cassandra.nodes at that one or, if this is the right one, run `init --after-restore`"
            ))),
        }
    }

    /// Oldest first.
    pub fn losses(&self) -> Vec<Loss> {
        let loss = |fact: &Fact| if let Fact::Closed { loss, .. } = fact { loss.clone() } else { None };
        BTreeSet::from_iter(self.facts.iter().filter_map(loss)).into_iter().collect()
    }
}

pub fn identify(partition: &TopicPartition, topic_id: TopicId) -> PartitionRef {
    PartitionRef { topic: partition.topic.to_string(), topic_id, number: partition.number }
}

/// That a source's topic is being read, from where `extents` begin.
pub fn first_sight(source: &str, topic: &str, id: TopicId, extents: &Extents) -> Fact {
    let starts = extents.iter().filter(|(partition, _)| partition.topic == topic).map(|(_, extent)| extent.start);
    Fact::SourceTopic { source: source.to_owned(), name: topic.to_owned(), id, starts: starts.collect() }
}
