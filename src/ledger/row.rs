//! An event as the store keeps it.

use std::sync::Arc;

use smol_str::SmolStr;

use super::Event;
use crate::primitives::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub event: Event,
    pub origin: Arc<Origin>,
    /// The event's day had been rolled up when the event arrived.
    pub late: bool,
    /// One for each award. If the owner that wrote the row crashes before it commits, these tell the next owner which
    /// levels this event won. Empty if the event was not judged, or the row was written under schema 1.
    pub changes: Vec<Change>,
}

impl Row {
    /// A row that only says that some stored entries are superseded. If it has the key of their own row, the store
    /// merges the two.
    pub fn marker(event: Event) -> Self {
        Self { event, origin: Arc::default(), late: false, changes: Vec::new() }
    }

    pub fn is_marker(&self) -> bool {
        self.event.is_superseded && *self.origin == Origin::default()
    }
}

/// Where an event came from. The history shows it, and it never changes a total.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// When Route read the message. If a message is delivered twice, each delivery has its own time.
    pub arrived_at: Time,
    pub datacenter: SmolStr,
    pub mode: SmolStr,
    pub build: SmolStr,
    pub reason: SmolStr,
    pub author: SmolStr,
}

impl Origin {
    /// The names of the text fields, which are also their columns in the store. `docs/contributing.md` lists
    /// what else a new one needs.
    pub const LABELS: [&str; 5] = ["datacenter", "mode", "build", "reason", "author"];

    /// In the order of [`Self::LABELS`].
    pub fn labels(&self) -> [&str; Self::LABELS.len()] {
        let Self { arrived_at: _, datacenter, mode, build, reason, author } = self;
        [datacenter, mode, build, reason, author]
    }

    pub fn from_labels(arrived_at: Time, labels: [SmolStr; Self::LABELS.len()]) -> Self {
        let [datacenter, mode, build, reason, author] = labels;
        Self { arrived_at, datacenter, mode, build, reason, author }
    }
}

/// A mini's total before and after an entry, in the order in which the player's owner applied the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub before: i64,
    pub after: i64,
}
