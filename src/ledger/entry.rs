//! What goes into a player's ledger.

use serde::{Deserialize, Serialize};

use crate::curves::Level;
use crate::primitives::{EventId, MiniId, Time};

/// One player's part of a match or a grant. Each of its awards is one [`Entry`] in the ledger.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub time: Time,
    pub kind: Kind,
    pub id: EventId,
    /// One for each mini, sorted by mini.
    pub awards: Vec<Award>,
    pub rule: CopyRule,
    /// Each of the awards has a lower copy in another day, and so does not count. Only a stored event says so.
    pub is_superseded: bool,
}

impl Event {
    pub fn new(time: Time, kind: Kind, id: EventId, awards: Vec<Award>) -> Self {
        Self { time, kind, id, awards, rule: CopyRule::AcrossDays, is_superseded: false }
    }

    /// The minis whose totals it can change.
    pub fn counted_minis(&self) -> impl Iterator<Item = &MiniId> {
        self.awards.iter().filter(|_| self.kind != Kind::OutOfSeason).map(|award| &award.mini)
    }
}

/// Where the copies of an award are looked for. Two copies in different days both count only if both have the first rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CopyRule {
    /// In its own UTC day. Formats 1 to 4 had this rule, and what they stored keeps it, so that no total changes.
    SameDay,
    /// Also in the [`COPY_WINDOW_DAYS`](super::COPY_WINDOW_DAYS) on either side.
    AcrossDays,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Match,
    Grant,
    /// The awards of a match to minis whose season it was not in. They are kept for the history, and never count.
    OutOfSeason,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Award {
    pub mini: MiniId,
    pub xp: i64,
    /// Another system has rewarded the levels up to this one, so they are not announced. Zero if it rewarded none.
    pub paid_level: Level,
}

/// The unit of the ledger. Its key is the player, the event's kind and id, the award and the time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub award: Award,
    pub time: Time,
    pub rule: CopyRule,
    pub is_superseded: bool,
}

impl Entry {
    /// Of two copies, the one with the lesser rank counts: the lower amount, and then the earlier time.
    pub(super) fn rank(&self) -> (&Award, Time) {
        (&self.award, self.time)
    }
}
