//! What the facts say of where the home is and was, and of the partition count. No I/O.

use std::collections::BTreeSet;

use super::Journal;
use crate::ports::{Fault, Result, TopicIds};
use crate::primitives::StoreId;
use crate::wire::journal::{Fact, Move, TopicId};

pub const MOVE_UNDER_WAY: &str = "a take-over is under way: if it was interrupted, run `init --take-over` again";

impl Journal {
    /// Oldest first, with those that were begun and never finished.
    pub fn moves(&self) -> impl DoubleEndedIterator<Item = &Move> {
        self.facts.iter().filter_map(|fact| if let Fact::Moved(moved) = fact { Some(moved) } else { None })
    }

    pub fn last_move(&self) -> Option<&Move> {
        self.moves().next_back()
    }

    pub fn unfinished_move(&self) -> Option<&Move> {
        self.last_move().filter(|last| Some(last.store) > self.newest_store())
    }

    /// This store, and those that it carries on through moves. What they lacked, it lacks.
    pub fn lineage(&self, store: StoreId) -> BTreeSet<StoreId> {
        let before =
            |store: &StoreId| self.moves().find(|moved| moved.store == *store)?.from.filter(|from| from < store);
        std::iter::successors(Some(store), before).collect()
    }

    /// Whether this is the id of a topic in a former home.
    pub fn was_left(&self, id: TopicId) -> bool {
        let has = |topics: &TopicIds| topics.values().any(|other| *other == id);
        self.last_move().is_some_and(|last| !has(&last.topics))
            && self.moves().any(|moved| has(&moved.left) || has(&moved.topics))
    }

    /// Fails if these topics are those of a former home.
    pub fn check_home(&self, topics: &TopicIds) -> Result<()> {
        let last = self.last_move().filter(|_| topics.values().any(|id| self.was_left(*id)));
        last.map_or(Ok(()), |last| Err(moved_away(&last.datacenter)))
    }

    /// Each count that the partitions were raised to, with the store of that time.
    pub fn repartitions(&self) -> impl Iterator<Item = (u32, StoreId)> {
        self.facts.iter().filter_map(|fact| match fact {
            Fact::Repartitioned { count, store } => Some((*count, *store)),
            _ => None,
        })
    }

    /// The count that the deployment began with.
    pub fn first_partition_count(&self) -> Option<u32> {
        self.facts.iter().find_map(|fact| if let Fact::Partitions { count } = fact { Some(*count) } else { None })
    }

    /// With another count, a player's entries would go to an owner that is not theirs. After a repartition
    /// any count that there has been will do, because the journal then says which is in use.
    pub fn check_partitions(&self, configured: u32) -> Result<()> {
        let count = |fact: &Fact| if let Fact::Partitions { count } = fact { Some(*count) } else { None };
        let mut counts: BTreeSet<u32> = self.facts.iter().filter_map(count).collect();
        counts.extend(self.repartitions().map(|(count, _)| count));
        if counts.remove(&configured) && self.repartitions().next().is_some() {
            return Ok(());
        }
        counts.last().map_or(Ok(()), |fixed| Err(other_count(*fixed, configured)))
    }
}

pub fn moved_away(datacenter: &str) -> Fault {
    Fault::Fatal(format!(
        "the home has moved to {datacenter}: use the configuration of the new home or, to move it back, run `init --take-over`"
    ))
}

pub fn other_count(fixed: u32, configured: u32) -> Fault {
    Fault::Fatal(format!(
        "the partition count was fixed at {fixed}, and is now {configured}: set kafka.partitions back, and raise it only after `repartition`"
    ))
}
