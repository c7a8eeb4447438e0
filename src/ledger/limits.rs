//! How much one player may have. Past a limit their share is refused, so that no player's data
//! outgrows what Cassandra takes in a write, or what an owner holds in memory.

use std::collections::BTreeSet;

use super::{Event, Kind, Player, Sum};
use crate::primitives::MiniId;

#[derive(Clone, Copy, Debug)]
pub struct PlayerLimits {
    pub minis: usize,
    /// Matches and grants in one UTC day.
    pub events_in_a_day: usize,
    pub entries_in_a_day: usize,
    /// The most that a sum may take as stored. Only a player from before there were limits can pass it.
    pub sum_bytes: usize,
}

impl Default for PlayerLimits {
    /// With the longest ids, 10,000 minis make a sum of 5.4 MB. Cassandra takes a write of up to 16 MiB.
    fn default() -> Self {
        Self { minis: 10_000, events_in_a_day: 100_000, entries_in_a_day: 300_000, sum_bytes: 15 << 20 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the player would have more than {0} minis")]
    TooManyMinis(usize),
    #[error("the player would have more than {0} matches and grants, or more than {1} entries, in one UTC day")]
    TooManyEntries(usize, usize),
    #[error("the same id, time and XP came both as a match and as a grant, and count once")]
    MatchAndGrant,
}

/// Holds one player to the limits through one batch.
pub(super) struct LimitCheck {
    limits: PlayerLimits,
    /// The player's minis. `None` if the batch cannot reach the limit, which saves gathering them.
    minis: Option<BTreeSet<MiniId>>,
    /// The player's sum is too large to store, so every new event is refused.
    is_outgrown: bool,
}

impl LimitCheck {
    pub fn new(limits: PlayerLimits, player: &Player, awards_coming: usize) -> Self {
        let at_most: usize = player.sums().map(|sum| sum.minis.len()).sum();
        let gather = || player.sums().flat_map(|sum| sum.minis.keys().cloned()).collect();
        Self {
            limits,
            minis: (at_most + awards_coming > limits.minis).then(gather),
            is_outgrown: limits.outgrown_by(player),
        }
    }

    /// An event that the ledger holds already always passes. The event's day must be in memory.
    pub fn check(&self, player: &Player, event: &Event) -> Result<(), Refusal> {
        let PlayerLimits { minis, events_in_a_day, entries_in_a_day, .. } = self.limits;
        let book = player.books.get(&event.time.day());
        let holds = |kind: Kind| book.is_some_and(|book| book.holds(event, kind));
        let events = book.map_or(0, |book| book.events());
        let entries = book.map_or(0, |book| book.sum().entries as usize);
        let other_kind = match event.kind {
            Kind::Match => Some(Kind::Grant),
            Kind::Grant => Some(Kind::Match),
            Kind::OutOfSeason => None,
        };
        let adds_too_many = |known: &BTreeSet<MiniId>| {
            let new = event.counted_minis().filter(|mini| !known.contains(mini)).count();
            new > 0 && known.len() + new > minis
        };
        let refusal = if self.is_outgrown || self.minis.as_ref().is_some_and(adds_too_many) {
            Refusal::TooManyMinis(minis)
        } else if events >= events_in_a_day || entries + event.awards.len() > entries_in_a_day {
            Refusal::TooManyEntries(events_in_a_day, entries_in_a_day)
        } else if other_kind.is_some_and(holds) {
            Refusal::MatchAndGrant
        } else {
            return Ok(());
        };
        if holds(event.kind) { Ok(()) } else { Err(refusal) }
    }

    /// Call it for each event that is admitted.
    pub fn count(&mut self, event: &Event) {
        if let Some(known) = &mut self.minis {
            known.extend(event.counted_minis().cloned());
        }
    }
}

impl PlayerLimits {
    /// Whether the sum of all the player's entries would be too large to store.
    pub(super) fn outgrown_by(&self, player: &Player) -> bool {
        // Adding the sums up is costly, and a player within the limit on minis cannot be too large.
        let minis_at_most: usize = player.sums().map(|sum| sum.minis.len()).sum();
        minis_at_most > self.minis && stored_bytes(&player.sums().sum()) > self.sum_bytes
    }
}

/// A stored sum is two maps: each mini's XP, and the paid level of each mini that has one.
fn stored_bytes(sum: &Sum) -> usize {
    const BESIDES_THE_ID: usize = 16;
    let mut bytes = 0;
    for (mini, balance) in &sum.minis {
        let maps = if balance.paid_level > 0 { 2 } else { 1 };
        bytes += maps * (mini.as_str().len() + BESIDES_THE_ID);
    }
    bytes
}
