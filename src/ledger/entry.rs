//! What goes into a player's ledger, and the work that their owner is sent.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Marks;
use crate::curves::Level;
use crate::primitives::{Day, EventId, MiniId, PlayerId, Time};

/// One player's share of a match or grant. Each award, with the event's time, kind and id, is an
/// [`Entry`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub time: Time,
    pub kind: Kind,
    pub id: EventId,
    /// One for each mini, sorted by mini.
    pub awards: Vec<Award>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Match,
    Grant,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Award {
    pub mini: MiniId,
    pub xp: i64,
    /// Levels up to this one were rewarded elsewhere; zero if none were.
    pub paid_level: Level,
}

/// The unit of the ledger. Two entries of one player, kind and event id that are equal are the same entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub award: Award,
    pub time: Time,
}

/// Where an event came from. It explains an entry, and never changes a total.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub arrived_at: Time,
    pub datacenter: SmolStr,
    pub mode: SmolStr,
    pub build: SmolStr,
    pub reason: SmolStr,
    pub author: SmolStr,
}

/// An event as the ledger keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub event: Event,
    pub origin: Arc<Origin>,
    /// Its day had been rolled up when it arrived.
    pub late: bool,
    /// One for each award, or none if it was not judged or is of schema 1. If the writer dies before it commits, these
    /// tell its successor which levels this event won.
    pub changes: Vec<Change>,
}

/// A mini's total before and after an entry, in the order in which its owner met the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub before: i64,
    pub after: i64,
}

/// One player's items of a batch, in the order of the by-player topic.
#[derive(Debug, Default)]
pub struct Share {
    pub items: Vec<Item>,
    /// How many items, from the first, were committed before. They refill a store that lost them,
    /// and announce nothing: a peak of long ago may since have been taken back.
    pub committed: usize,
    /// How many of those a version without limits had counted. What was stored past a limit stays.
    pub unlimited: usize,
    /// Some item did not come straight from Route, so it may have been in another partition or home first.
    pub is_resent: bool,
}

impl Share {
    pub fn is_repair(&self) -> bool {
        self.items.iter().any(|item| matches!(item.work, Work::Repair { .. }))
    }
}

/// One piece of work for a player's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub player: PlayerId,
    /// The player is rolled up at least to here. It travels with the item, so every owner of the
    /// player reaches the same cutoff at the same item, whatever its clock or configuration.
    pub cutoff: Day,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    Append(Event, Arc<Origin>),
    /// Only move the cutoff.
    RollUp,
    /// Load afresh, sum `days` again, raise the marks to `announced`, and announce what is missing.
    Repair {
        days: Vec<Day>,
        announced: Marks,
    },
    /// Announce what a new curve gives, or what was held back during a gap.
    Walk,
    /// Delete the player, and drop whatever comes for them later. Such a player is never loaded or judged.
    Erase,
}

impl Work {
    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::Append(event, _) => Some(event),
            Self::RollUp | Self::Repair { .. } | Self::Walk | Self::Erase => None,
        }
    }
}
