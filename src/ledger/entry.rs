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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Match,
    Grant,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Award {
    pub mini: MiniId,
    pub xp: i64,
    /// Another system has rewarded the levels up to this one, so they are not announced. Zero if it rewarded none.
    pub paid_level: Level,
}

/// The unit of the ledger. Its key is all of it: the player, the event's kind and id, the award and the time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub award: Award,
    pub time: Time,
}
