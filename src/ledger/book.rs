//! One player's entries of one UTC day.

use std::collections::HashMap;

use super::{Award, Entry, Event, Kind, Sum};
use crate::primitives::EventId;

/// A set of entries and its sum. Of the entries with one kind, id and mini, only the lowest amount
/// counts, so the sum depends on the set alone and not on the order of arrival.
#[derive(Debug, Default)]
pub struct Book {
    /// The entries of each event. A list is sorted, so a mini's first copy is the one that counts. The map itself is
    /// never iterated, so its order cannot affect a result.
    copies: HashMap<(Kind, EventId), Vec<Entry>>,
    grants: usize,
    sum: Sum,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The book had no entry of this event for this mini.
    Fresh,
    /// The very same entry is there.
    Duplicate,
    /// A copy with another time or amount is there. The sum changes by `gain`, zero or less.
    Conflict { gain: i64 },
}

impl Admission {
    /// What admitting `award` added to its mini's total.
    pub fn gain(self, award: &Award) -> i64 {
        match self {
            Self::Fresh => award.xp,
            Self::Duplicate => 0,
            Self::Conflict { gain } => gain,
        }
    }
}

impl Book {
    /// Adds the event's entries, and says what became of each.
    pub fn admit(&mut self, event: &Event) -> Vec<Admission> {
        let copies = self.copies.entry((event.kind, event.id.clone())).or_insert_with(|| {
            self.bytes += Self::EVENT_BYTES + event.id.as_str().len();
            self.grants += usize::from(event.kind == Kind::Grant);
            Vec::with_capacity(event.awards.len())
        });
        let admit = |award: &Award| {
            let entry = Entry { award: award.clone(), time: event.time };
            let Err(index) = copies.binary_search(&entry) else {
                return Admission::Duplicate;
            };
            let admission = match copies_of(copies, award).first() {
                None => Admission::Fresh,
                Some(lowest) => Admission::Conflict { gain: award.xp.saturating_sub(lowest.award.xp).min(0) },
            };
            copies.insert(index, entry);
            self.sum.add_entry(award, admission.gain(award));
            self.bytes += size_of::<Entry>() + award.mini.as_str().len();
            admission
        };
        event.awards.iter().map(admit).collect()
    }

    pub fn sum(&self) -> &Sum {
        &self.sum
    }

    /// Every distinct copy of an award that was admitted, the one that counts first.
    pub fn copies(&self, event: &Event, award: &Award) -> &[Entry] {
        self.copies.get(&(event.kind, event.id.clone())).map_or(&[], |copies| copies_of(copies, award))
    }

    /// Whether this copy of an award is the one that counts.
    pub fn counts(&self, event: &Event, award: &Award) -> bool {
        self.copies(event, award).first().is_some_and(|first| first.award == *award && first.time == event.time)
    }

    /// How many matches and grants it holds.
    pub fn events(&self) -> usize {
        self.copies.len()
    }

    /// Whether it holds every entry of the event, under this kind.
    pub fn holds(&self, event: &Event, kind: Kind) -> bool {
        // Most days have no grant, and this is asked of every match.
        if kind == Kind::Grant && self.grants == 0 {
            return false;
        }
        let Some(copies) = self.copies.get(&(kind, event.id.clone())) else { return false };
        let entry = |award: &Award| Entry { award: award.clone(), time: event.time };
        event.awards.iter().all(|award| copies.binary_search(&entry(award)).is_ok())
    }

    /// What an event costs besides its entries: its slot in the hash table, which is half empty on
    /// average, and the allocations for its id and its list.
    const EVENT_BYTES: usize = 128;

    /// An estimate of the memory held.
    pub fn bytes(&self) -> usize {
        [size_of::<Self>(), Self::EVENT_BYTES, self.bytes, self.sum.bytes()].iter().sum()
    }
}

impl<'a> FromIterator<&'a Event> for Book {
    fn from_iter<I: IntoIterator<Item = &'a Event>>(events: I) -> Self {
        let mut book = Self::default();
        for event in events {
            book.admit(event);
        }
        book
    }
}

fn copies_of<'a>(copies: &'a [Entry], award: &Award) -> &'a [Entry] {
    let from_first = &copies[copies.partition_point(|copy| copy.award.mini < award.mini)..];
    &from_first[..from_first.partition_point(|copy| copy.award.mini == award.mini)]
}
