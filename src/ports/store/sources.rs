//! How far each source topic has been applied.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use crate::ports::error::Call;
use crate::ports::log::Offset;
use crate::primitives::{Day, Time};
use crate::wire::journal::TopicId;

pub trait SourceStore {
    /// `key` is a store's id, or that of its provisional offsets (see `control/held.rs`).
    fn source_offsets(&self, key: Uuid) -> impl Call<SourceOffsets>;

    /// Keeps the greater of each.
    fn save_source_offsets(&self, key: Uuid, offsets: &SourceOffsets) -> impl Call<()>;

    fn last_events(&self) -> impl Call<BTreeMap<String, LastEvent>>;

    /// Keeps the later arrival.
    fn save_last_event(&self, source: &str, last: LastEvent) -> impl Call<()>;

    /// Of all writers together. It is kept for three days.
    fn traffic(&self, day: Day) -> impl Call<Traffic>;

    /// Keeps whichever of this writer's counts has the most awards.
    fn save_traffic(&self, writer: Uuid, period: Time, source: &str, arrivals: Arrivals) -> impl Call<()>;
}

/// For a source, a topic id and a partition: every record before the offset is in the store.
pub type SourceOffsets = BTreeMap<(String, TopicId, i32), Offset>;

/// The last event applied from a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LastEvent {
    pub arrived_at: Time,
    pub event_time: Time,
}

pub const TRAFFIC_PERIOD: Duration = Duration::from_secs(300);

/// By the start of a [period](TRAFFIC_PERIOD), and the source.
pub type Traffic = BTreeMap<(Time, String), Arrivals>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrivals {
    pub awards: u64,
    /// The longest time from an event to its arrival.
    pub lateness: Duration,
}

impl Arrivals {
    pub fn include(&mut self, more: Self) {
        self.awards = self.awards.saturating_add(more.awards);
        self.lateness = self.lateness.max(more.lateness);
    }
}
