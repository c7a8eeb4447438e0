//! The records of one poll, sorted by player.

use std::collections::BTreeMap;

use hashlink::LinkedHashMap;
use smol_str::SmolStr;

use super::curves::pass_over;
use super::ports::{LastEvent, Outcome, Positions, Record};
use crate::ledger::{Day, Item, PlayerId, Work};
use crate::wire::parcel;

#[derive(Default)]
pub struct Batch {
    pub shares: LinkedHashMap<PlayerId, Share>,
    pub heard: BTreeMap<String, LastEvent>,
}

/// One player's items, in the order of the topic.
#[derive(Default)]
pub struct Share {
    pub items: Vec<Item>,
    /// The source of each item.
    pub sources: Vec<SmolStr>,
    /// How many items, from the first, were committed before. They refill a store that lost them,
    /// and announce nothing: a peak of long ago may since have been taken back.
    pub committed: usize,
}

impl Batch {
    pub fn from_records(records: Vec<Record>, committed: &Positions) -> Outcome<Self> {
        let mut batch = Self::default();
        for record in records {
            let parcel = match parcel::decode(&record.value) {
                Ok(parcel) => parcel,
                Err(why) => {
                    pass_over(&record.partition, record.offset, why)?;
                    continue;
                }
            };
            if let (false, Some(Item { work: Work::Append(event, origin), .. })) = (parcel.resent, parcel.items.last())
            {
                let heard = batch.heard.entry(parcel.source.clone()).or_default();
                *heard = LastEvent { arrived_at: origin.arrived_at, event_time: event.time }.max(*heard);
            }
            let was_committed = committed.get(&record.partition).is_some_and(|end| record.offset < *end);
            let source = SmolStr::from(parcel.source);
            parcel.items.into_iter().for_each(|item| batch.add(item, &source, was_committed));
        }
        Ok(batch)
    }

    pub fn to_walk(players: impl Iterator<Item = PlayerId>) -> Self {
        let mut batch = Self::default();
        for player in players {
            batch.add(Item { player, cutoff: Day::default(), work: Work::Walk }, &SmolStr::default(), false);
        }
        batch
    }

    fn add(&mut self, item: Item, source: &SmolStr, was_committed: bool) {
        // In a crowd most players have one item, and a first push would make room for four.
        let new = || Share { items: Vec::with_capacity(1), sources: Vec::with_capacity(1), committed: 0 };
        let share = self.shares.entry(item.player.clone()).or_insert_with(new);
        share.items.push(item);
        share.sources.push(source.clone());
        share.committed += usize::from(was_committed);
    }
}

impl Share {
    pub fn is_repair(&self) -> bool {
        self.items.iter().any(|item| matches!(item.work, Work::Repair { .. }))
    }
}
