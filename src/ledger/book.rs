//! One player's entries of one UTC day.

use std::collections::HashMap;

use super::{Award, Event, EventId, Kind, Sum, Time};

/// A set of entries and its sum. Of the entries with one kind, id and mini, only the lowest amount
/// counts, so the sum depends on the set alone and not on the order of arrival.
#[derive(Debug, Default)]
pub struct Book {
    /// Each list is sorted, so a mini's first copy is the one that counts. Never iterated.
    copies: HashMap<(Kind, EventId), Vec<(Award, Time)>>,
    sum: Sum,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Fresh,
    /// The very same entry is there.
    Duplicate,
    /// A copy with another time or amount is there. The sum changes by `gain`, zero or less.
    Conflict {
        gain: i64,
    },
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
            Vec::with_capacity(event.awards.len())
        });
        let admit = |award: &Award| {
            let entry = (award.clone(), event.time);
            let Err(place) = copies.binary_search(&entry) else {
                return Admission::Duplicate;
            };
            let admission = match copies_of(copies, award).first() {
                None => Admission::Fresh,
                Some((lowest, _)) => Admission::Conflict { gain: award.xp.saturating_sub(lowest.xp).min(0) },
            };
            copies.insert(place, entry);
            self.sum.add_entry(award, admission.gain(award));
            self.bytes += size_of::<(Award, Time)>() + award.mini.as_str().len();
            admission
        };
        event.awards.iter().map(admit).collect()
    }

    pub fn sum(&self) -> &Sum {
        &self.sum
    }

    /// Every distinct copy of an award that was admitted, the one that counts first.
    pub fn copies(&self, event: &Event, award: &Award) -> &[(Award, Time)] {
        self.copies.get(&(event.kind, event.id.clone())).map_or(&[], |copies| copies_of(copies, award))
    }

    /// A slot in a table that is half full, and the head of an id on the heap.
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

fn copies_of<'a>(copies: &'a [(Award, Time)], award: &Award) -> &'a [(Award, Time)] {
    let from_first = &copies[copies.partition_point(|(copy, _)| copy.mini < award.mini)..];
    &from_first[..from_first.partition_point(|(copy, _)| copy.mini == award.mini)]
}
