//! Checkpoints, the outbox and the last records read.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use uuid::Uuid;

use super::tables::{Memory, keep_greater};
use crate::ports::{Checkpoint, CheckpointStore, Epoch, Fingerprint, Offset, OutboxEntry, PartitionId, Result};
use crate::primitives::StoreId;

impl CheckpointStore for Memory {
    async fn checkpoints(&self, store: StoreId) -> Result<BTreeMap<i32, Checkpoint>> {
        Ok(self.tables().checkpoints.get(&store).cloned().unwrap_or_default())
    }

    async fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Result<()> {
        self.tables().checkpoints.entry(store).or_default().extend(checkpoints.clone());
        Ok(())
    }

    async fn outbox(&self, store: StoreId, partition: PartitionId, past: Offset) -> Result<Vec<OutboxEntry>> {
        let keys = (store, partition, past + 1, Epoch::MIN, Uuid::nil())
            ..=(store, partition, Offset::MAX, Epoch::MAX, Uuid::max());
        Ok(self.tables().outbox.range(keys).map(|(_, entry)| entry.clone()).collect())
    }

    async fn save_outbox(&self, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> Result<()> {
        let mut tables = self.tables();
        for (partition, entry) in entries {
            tables.outbox.insert((store, *partition, entry.end, entry.epoch, entry.id()), entry.clone());
        }
        Ok(())
    }

    async fn trim_outbox(&self, store: StoreId, ends: &[(PartitionId, Offset)]) -> Result<()> {
        let mut tables = self.tables();
        for &(partition, end) in ends {
            let trimmed = (store, partition, Offset::MIN, Epoch::MIN, Uuid::nil())
                ..=(store, partition, end, Epoch::MAX, Uuid::max());
            tables.outbox.retain(|key, _| !trimmed.contains(key));
        }
        Ok(())
    }

    async fn last_reads(
        &self,
        store: StoreId,
        partition: PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> Result<Vec<Fingerprint>> {
        let keys = (store, partition, *epochs.start())..=(store, partition, *epochs.end());
        Ok(self.tables().last_reads.iter().filter(|(key, _)| keys.contains(key)).map(|(_, record)| *record).collect())
    }

    async fn save_last_reads(
        &self,
        store: StoreId,
        epoch: Epoch,
        records: &[(PartitionId, Fingerprint)],
    ) -> Result<()> {
        let mut tables = self.tables();
        for (partition, record) in records {
            keep_greater(tables.last_reads.entry((store, *partition, epoch)).or_insert(*record), record);
        }
        Ok(())
    }
}
