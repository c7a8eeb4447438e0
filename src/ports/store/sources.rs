//! How far each source topic has been applied.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::ports::error::Call;
use crate::ports::log::Offset;
use crate::primitives::Time;
use crate::wire::journal::TopicId;

pub trait SourceStore {
    /// `key` is a store's id, or that of its provisional offsets (see `control/held.rs`).
    fn source_offsets(&self, key: Uuid) -> impl Call<SourceOffsets>;

    /// Keeps the greater of each.
    fn save_source_offsets(&self, key: Uuid, offsets: &SourceOffsets) -> impl Call<()>;

    fn last_events(&self) -> impl Call<BTreeMap<String, LastEvent>>;

    /// Keeps the later arrival.
    fn save_last_event(&self, source: &str, last: LastEvent) -> impl Call<()>;
}

/// For a source, a topic id and a partition: every record before the offset is in the store.
pub type SourceOffsets = BTreeMap<(String, TopicId, i32), Offset>;

/// The last event applied from a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LastEvent {
    pub arrived_at: Time,
    pub event_time: Time,
}
