//! What goes into a player's ledger, and the work that their owner is sent.

use std::sync::Arc;

use serde::Serialize;
use smol_str::SmolStr;

use super::{Day, EventId, Level, Marks, MiniId, PlayerId, Time};

/// One player's share of a match or grant. Each award, with the event's time, kind and id, is an
/// *entry*; two entries that agree in all of these are the same entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub time: Time,
    pub kind: Kind,
    pub id: EventId,
    /// One for each mini, sorted by mini.
    pub awards: Vec<Award>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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

/// Where an event came from. It explains an entry, and never changes a total.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub arrived_at: Time,
    pub datacenter: SmolStr,
    pub mode: SmolStr,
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
    /// Announce what a new curve gives.
    Walk,
}
