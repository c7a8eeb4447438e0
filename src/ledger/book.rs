//! One player's entries of one UTC day.

use std::collections::HashMap;

use super::{Award, Entry, Event, IdHashes, Kind, Sum};
use crate::primitives::{EventId, MiniId};

/// A set of entries and its sum. Of the entries with one kind, id and mini, only the lowest counts, and not even that
/// one if it is superseded. So the sum depends on the set alone and not on the order of arrival.
///
/// Some events may be *folded*: they are in the sum, but only the hashes of their ids are in memory. An event with
/// such a hash must not be admitted until the book has been replaced by the ledger's whole day.
#[derive(Debug, Default)]
pub struct Book {
    /// The entries of each event. A list is sorted by rank, so a mini's first copy is its lowest.
    copies: HashMap<(Kind, EventId), Vec<Entry>>,
    folded: IdHashes,
    grants: usize,
    sum: Sum,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// There was no entry of this event for this mini.
    Fresh,
    /// The very same entry is there.
    Duplicate,
    /// A copy with another time or amount is there. The total changes by `gain`.
    Conflict { gain: i64 },
    /// The entry is new, and out of season.
    Uncounted,
}

impl Admission {
    /// What admitting `award` added to its mini's total.
    pub fn gain(self, award: &Award) -> i64 {
        match self {
            Self::Fresh => award.xp,
            Self::Duplicate | Self::Uncounted => 0,
            Self::Conflict { gain } => gain,
        }
    }
}

impl Book {
    /// A book all of whose events are folded.
    pub(super) fn folded(sum: Sum, folded: IdHashes) -> Self {
        Self { sum, folded, ..Self::default() }
    }

    /// Adds the event's entries, and says what became of each.
    pub(super) fn admit(&mut self, event: &Event) -> Vec<Admission> {
        let copies = self.copies.entry((event.kind, event.id.clone())).or_insert_with(|| {
            self.bytes += Self::EVENT_BYTES + event.id.as_str().len();
            self.grants += usize::from(event.kind == Kind::Grant);
            Vec::with_capacity(event.awards.len())
        });
        let admit = |award: &Award| {
            let Err(index) = find(copies, award, event) else { return Admission::Duplicate };
            let counted_before = counted_xp(copies, &award.mini);
            let entry = Entry { award: award.clone(), time: event.time, rule: event.rule, is_superseded: false };
            copies.insert(index, entry);
            self.bytes += size_of::<Entry>() + award.mini.as_str().len();
            if event.kind == Kind::OutOfSeason {
                self.sum.entries += 1;
                return Admission::Uncounted;
            }
            let admission = match counted_before.zip(counted_xp(copies, &award.mini)) {
                None => Admission::Fresh,
                Some((before, after)) => Admission::Conflict { gain: after.saturating_sub(before) },
            };
            self.sum.add_entry(award, admission.gain(award));
            admission
        };
        event.awards.iter().map(admit).collect()
    }

    /// Adds an event that was read from the ledger. An entry may be in several rows, and has what any of them says.
    pub(super) fn add_stored(&mut self, event: &Event) {
        for (award, admission) in event.awards.iter().zip(self.admit(event)) {
            if admission == Admission::Duplicate
                && let Some(copies) = self.copies.get_mut(&(event.kind, event.id.clone()))
                && let Ok(index) = find(copies, award, event)
            {
                copies[index].rule = event.rule.max(copies[index].rule);
            }
            if event.is_superseded {
                self.supersede(event, award);
            }
        }
    }

    /// Notes that another day has a lower copy of this entry, and returns what that adds to the sum.
    /// The note counts as one more entry, so that the sum replaces the stored one.
    pub(super) fn supersede(&mut self, event: &Event, award: &Award) -> i64 {
        let Some(copies) = self.copies.get_mut(&(event.kind, event.id.clone())) else { return 0 };
        let Some(index) = find(copies, award, event).ok().filter(|index| !copies[*index].is_superseded) else {
            return 0;
        };
        let before = counted_xp(copies, &award.mini).unwrap_or(0);
        copies[index].is_superseded = true;
        let gain = counted_xp(copies, &award.mini).unwrap_or(0).saturating_sub(before);
        self.sum.add_entry(award, gain);
        gain
    }

    pub fn sum(&self) -> &Sum {
        &self.sum
    }

    /// Every distinct copy of an award in this day, the lowest first.
    pub fn copies(&self, event: &Event, award: &Award) -> &[Entry] {
        copies_of(self.entries_with_id(event.kind, &event.id), &award.mini)
    }

    /// This very copy of an award.
    pub fn entry(&self, event: &Event, award: &Award) -> Option<&Entry> {
        let copies = self.entries_with_id(event.kind, &event.id);
        copies.get(find(copies, award, event).ok()?)
    }

    /// Whether this copy of an award is the one that counts.
    pub fn counts(&self, event: &Event, award: &Award) -> bool {
        let lowest = self.copies(event, award).first();
        event.kind != Kind::OutOfSeason
            && lowest.is_some_and(|lowest| lowest.rank() == (award, event.time) && !lowest.is_superseded)
    }

    /// How many matches and grants it holds.
    pub fn events(&self) -> usize {
        self.copies.len() + self.folded.len()
    }

    /// Whether it holds every entry of the event, under this kind.
    pub fn holds(&self, event: &Event, kind: Kind) -> bool {
        let copies = self.entries_with_id(kind, &event.id);
        !copies.is_empty() && event.awards.iter().all(|award| find(copies, award, event).is_ok())
    }

    /// Whether it holds any entry with the event's kind and id, apart from folded ones.
    pub(super) fn has_a_copy_of(&self, event: &Event) -> bool {
        !self.entries_with_id(event.kind, &event.id).is_empty()
    }

    pub(super) fn has_folded_any_of(&self, ids: &IdHashes) -> bool {
        self.folded.overlaps(ids)
    }

    /// Of all its events.
    pub(super) fn id_hashes(&self) -> IdHashes {
        self.folded.clone().with(self.copies.keys().map(|(_, id)| id))
    }

    fn entries_with_id(&self, kind: Kind, id: &EventId) -> &[Entry] {
        // Most days have no grant, and that is asked of every match.
        if kind == Kind::Grant && self.grants == 0 {
            return &[];
        }
        self.copies.get(&(kind, id.clone())).map_or(&[], Vec::as_slice)
    }

    /// What an event costs besides its entries: its slot in the hash table, which is half empty on
    /// average, and the allocations for its id and its list.
    const EVENT_BYTES: usize = 128;

    /// An estimate of the memory held.
    pub fn bytes(&self) -> usize {
        [size_of::<Self>(), Self::EVENT_BYTES, self.bytes, self.folded.bytes(), self.sum.bytes()].iter().sum()
    }
}

impl<'a> FromIterator<&'a Event> for Book {
    fn from_iter<I: IntoIterator<Item = &'a Event>>(events: I) -> Self {
        let mut book = Self::default();
        events.into_iter().for_each(|event| book.add_stored(event));
        book
    }
}

/// Where the award of this event is among an event's entries, or where it belongs.
fn find(copies: &[Entry], award: &Award, event: &Event) -> Result<usize, usize> {
    copies.binary_search_by(|copy| copy.rank().cmp(&(award, event.time)))
}

/// What an event's entries give this mini. `None` if none of them is for it.
fn counted_xp(copies: &[Entry], mini: &MiniId) -> Option<i64> {
    copies_of(copies, mini).first().map(|lowest| if lowest.is_superseded { 0 } else { lowest.award.xp })
}

fn copies_of<'a>(copies: &'a [Entry], mini: &MiniId) -> &'a [Entry] {
    let from_first = &copies[copies.partition_point(|copy| copy.award.mini < *mini)..];
    &from_first[..from_first.partition_point(|copy| copy.award.mini == *mini)]
}
