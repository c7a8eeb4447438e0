//! What Apply needs to resume a partition after a handover, or after Kafka has lost its last writes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use uuid::Uuid;

use super::ledger::Token;
use crate::ports::checkpoint::Checkpoint;
use crate::ports::error::Call;
use crate::ports::incarnation::Epoch;
use crate::ports::log::{Fingerprint, Offset};
use crate::primitives::StoreId;
use crate::wire::journal::TopicId;

pub trait CheckpointStore {
    fn checkpoints(&self, store: StoreId) -> impl Call<BTreeMap<i32, Checkpoint>>;

    fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> impl Call<()>;

    /// The entries of an output partition that end past this offset, in the order of their ends.
    fn outbox(&self, store: StoreId, partition: PartitionId, past: Offset) -> impl Call<Vec<OutboxEntry>>;

    fn save_outbox(&self, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> impl Call<()>;

    /// Deletes the entries that end at or before these offsets.
    fn trim_outbox(&self, store: StoreId, ends: &[(PartitionId, Offset)]) -> impl Call<()>;

    /// The furthest record that was read from a by-player or grants partition in each of these epochs.
    fn last_reads(
        &self,
        store: StoreId,
        partition: PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> impl Call<Vec<Fingerprint>>;

    /// Keeps the greater offset.
    fn save_last_reads(&self, store: StoreId, epoch: Epoch, records: &[(PartitionId, Fingerprint)]) -> impl Call<()>;
}

/// A topic's id, and the number of one of its partitions.
pub type PartitionId = (TopicId, i32);

/// Level-ups, or revocations, that were committed to one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutboxEntry {
    /// They all lie before this offset.
    pub end: Offset,
    pub epoch: Epoch,
    /// Each is its player's token, and its message in protobuf without the player's id.
    pub messages: Vec<(Token, Vec<u8>)>,
}

impl OutboxEntry {
    /// A message takes at most about 3 kB, so an entry stays under 1 MB.
    pub const MOST_MESSAGES: usize = 300;

    /// Tells apart two entries that end at the same offset, as after Kafka has lost the first. It is a hash of the first
    /// message and of their number.
    pub fn id(&self) -> Uuid {
        let first = self.messages.first().map_or(&[][..], |(_, value)| value);
        Uuid::new_v5(&Uuid::from_u128(self.messages.len() as u128), first)
    }
}
