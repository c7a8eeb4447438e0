//! Hashes of events' ids, which stand in for entries that are not in memory.
//!
//! An id whose hash is absent is certainly new. One whose hash is present may be a copy, and the ledger settles that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::primitives::{Day, EventId};

/// One hash for each event, sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdHashes(Vec<[u8; 4]>);

impl IdHashes {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let (fewer, more) = if self.len() < other.len() { (self, other) } else { (other, self) };
        fewer.0.iter().any(|hash| more.0.binary_search(hash).is_ok())
    }

    pub(super) fn with<'a>(mut self, ids: impl IntoIterator<Item = &'a EventId>) -> Self {
        self.0.extend(ids.into_iter().map(|id| id.short_hash().to_be_bytes()));
        self.0.sort();
        self
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.0[..])
    }
}

impl<'a> FromIterator<&'a EventId> for IdHashes {
    fn from_iter<I: IntoIterator<Item = &'a EventId>>(ids: I) -> Self {
        Self::default().with(ids)
    }
}

/// The ids of some days before a player's cutoff. A day with no events has an empty list, and a day that is
/// missing is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PastIds(pub BTreeMap<Day, IdHashes>);

impl PastIds {
    /// How many hashes it holds.
    pub fn count(&self) -> usize {
        self.0.values().map(IdHashes::len).sum()
    }

    /// Each day as its distance from the one before, with its hashes, in postcard's encoding. Rollups store this.
    pub fn encode(&self) -> Vec<u8> {
        let mut previous = 0;
        let mut days = Vec::with_capacity(self.0.len());
        for (day, hashes) in &self.0 {
            days.push((day.number() - previous, hashes));
            previous = day.number();
        }
        postcard::to_allocvec(&days).unwrap_or_default()
    }

    /// Bytes that make no sense leave every day unknown, which only costs a read.
    pub fn decode(bytes: &[u8]) -> Self {
        let days: Vec<(i32, IdHashes)> = postcard::from_bytes(bytes).unwrap_or_default();
        let mut day = Day::default();
        let with_day = |(distance, hashes): (i32, IdHashes)| {
            day = day.plus(distance);
            (day, hashes)
        };
        Self(days.into_iter().map(with_day).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_never_changes() {
        let hashes = IdHashes::from_iter(&["m-1".parse().unwrap()]);
        let ids = PastIds([(Day::from_number(20_000), hashes), (Day::from_number(20_001), IdHashes::default())].into());
        let stored = [2, 0xc0, 0xb8, 2, 1, 240, 35, 4, 95, 2, 0];
        assert_eq!(ids.encode(), stored);
        assert_eq!(PastIds::decode(&stored), ids);
        assert_eq!(PastIds::decode(&stored[..7]), PastIds::default());
    }
}
