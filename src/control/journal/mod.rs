//! The journal: which homes, topics and stores there have been, what each store lacks, and which losses
//! were accepted. It is a set of facts, kept both on a topic and in the store. Each side is filled
//! up from the other, so it outlives the loss of either.

mod gaps;
mod moves;
mod watch;

use std::collections::BTreeSet;

pub use gaps::{Gap, GapKind, Gaps, describe};
pub use moves::{MOVE_UNDER_WAY, moved_away, other_count};
pub use watch::{JournalReader, check_home, current};

use super::Home;
use super::follow::{obstacle, read_on};
use crate::ledger::StoreId;
use crate::ports::{
    Extents, Fault, Log, Offset, Outgoing, Record, Result, SourceOffsets, Store, TopicIds, TopicPartition,
};
use crate::wire::journal::{Fact, Loss, Partition, TopicId};

#[derive(Clone, Debug, Default)]
pub struct Journal {
    pub facts: BTreeSet<Fact>,
    /// How far the topic has been read.
    read_to: Offset,
}

impl Journal {
    /// The store's copy alone. It has every gap that an owner has acted on.
    pub async fn copy<S: Store>(store: &S) -> Result<Self> {
        Ok(Self { facts: store.facts().await?, read_to: 0 })
    }

    /// The topic alone.
    pub async fn on_topic<L: Log>(home: &Home<L>) -> Result<Self> {
        Ok(Self::default().caught_up(home).await?.unwrap_or_default())
    }

    /// All that either side holds. It writes nothing.
    pub async fn read<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Self> {
        let (mut journal, copy) = futures::try_join!(Self::on_topic(home), store.facts())?;
        journal.facts.extend(copy);
        Ok(journal)
    }

    /// As [`Self::read`], after which both sides hold it all, with the present store and topics too.
    pub async fn sync<L: Log, S: Store>(home: &Home<L>, store: &S, id: StoreId, topics: &TopicIds) -> Result<Self> {
        let (mut journal, copy) = futures::try_join!(Self::on_topic(home), store.facts())?;
        let present = topics.iter().map(|(name, id)| Fact::Topic { name: name.clone(), id: *id });
        let mut all = &journal.facts | &copy;
        all.extend(present.chain([
            Fact::Store { id },
            Fact::Partitions { count: home.partitions },
            Fact::HighTimestamps,
        ]));
        publish(home, &Vec::from_iter(&all - &journal.facts)).await?;
        store.save_facts(&Vec::from_iter(&all - &copy)).await?;
        journal.facts = all;
        Ok(journal)
    }

    /// The journal with what has come on the topic since it was read, or `None` if nothing has.
    pub async fn caught_up<L: Log>(&self, home: &Home<L>) -> Result<Option<Self>> {
        let (records, read_to) = read_on(&home.log, &home.names.journal, self.read_to).await?;
        if read_to == self.read_to {
            return Ok(None);
        }
        let mut journal = Self { facts: self.facts.clone(), read_to };
        let mut obstacles = Vec::new();
        for record in records {
            match Fact::decode(&record.value) {
                Ok(fact) => drop(journal.facts.insert(fact)),
                Err(why) => obstacles.extend(obstacle(&record, &why).map(|cause| (record, cause))),
            }
        }
        // The word to skip a record comes after that record.
        for (record, cause) in obstacles {
            if !journal.skips(&record, home.topic_id(&home.names.journal).await?) {
                return Err(Fault::Invalid(cause));
            }
        }
        Ok(Some(journal))
    }

    pub fn skips(&self, record: &Record, topic_id: TopicId) -> bool {
        self.facts.contains(&Fact::Skipped { partition: identify(&record.partition, topic_id), offset: record.offset })
    }

    /// Whether one of our topics has had another id than this in the same home.
    pub fn was_made_again(&self, topic: &str, now: TopicId) -> bool {
        self.facts
            .iter()
            .any(|fact| matches!(fact, Fact::Topic { name, id } if name == topic && *id != now && !self.was_left(*id)))
    }

    /// Whether every record that was ever sent under the topic's name went to this one.
    pub fn is_the_only(&self, topic: &str, now: TopicId) -> bool {
        !self.facts.iter().any(|fact| matches!(fact, Fact::Topic { name, id } if name == topic && *id != now))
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

pub fn identify(partition: &TopicPartition, topic_id: TopicId) -> Partition {
    Partition { topic: partition.topic.to_string(), topic_id, number: partition.number }
}

/// That a source's topic is being read, from where `extents` begin.
pub fn first_sight(source: &str, topic: &str, id: TopicId, extents: &Extents) -> Fact {
    let starts = extents.iter().filter(|(partition, _)| partition.topic == topic).map(|(_, extent)| extent.start);
    Fact::SourceTopic { source: source.to_owned(), name: topic.to_owned(), id, starts: starts.collect() }
}

/// For a process that has no store. An owner copies them there.
pub async fn publish<L: Log>(home: &Home<L>, facts: &[Fact]) -> Result<()> {
    let record = |fact: &Fact| Outgoing::new(TopicPartition::new(&home.names.journal, 0), "", fact.encode());
    home.log.send(&facts.iter().map(record).collect::<Vec<_>>()).await
}

pub async fn record<L: Log, S: Store>(home: &Home<L>, store: &S, facts: &[Fact]) -> Result<()> {
    publish(home, facts).await?;
    store.save_facts(facts).await
}

pub async fn is_skipped<L: Log>(home: &Home<L>, record: &Record) -> Result<bool> {
    Ok(Journal::on_topic(home).await?.skips(record, home.topic_id(&record.partition.topic).await?))
}
