//! The offsets that say how much of a topic the store holds: of each source, of the grants and of the erasures.
//!
//! Such an offset can outlive the rows that it vouches for, because another Cassandra node has those. So it is
//! first saved as *provisional*, under the servers' incarnation, and is forgotten when that changes. Once it is
//! durable, it is saved under the store's id.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use super::Home;
use super::durable::Unflushed;
use crate::ports::{Checkpoint, Incarnation, Log, Result, SourceOffsets, Store};
use crate::primitives::StoreId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeldOffsets {
    pub store_id: StoreId,
    pub incarnation: Incarnation,
}

impl HeldOffsets {
    /// Call it before the writes that an offset is to vouch for.
    pub async fn current<L: Log, S: Store>(home: &Home<L>, store: &S, store_id: StoreId) -> Result<Self> {
        Ok(Self { store_id, incarnation: home.incarnation(store).await? })
    }

    /// As they were when an owner last ran, for a copy of the store on other nodes.
    pub fn as_of(store_id: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Self {
        let latest = checkpoints.values().max_by_key(|checkpoint| checkpoint.saved_at);
        Self { store_id, incarnation: latest.and_then(|checkpoint| checkpoint.incarnation).unwrap_or_default() }
    }

    /// The durable offsets, raised to the provisional ones.
    pub async fn read<S: Store>(&self, store: &S) -> Result<SourceOffsets> {
        let (mut offsets, provisional) =
            futures::try_join!(store.source_offsets(self.store_id), self.provisional(store))?;
        for (key, offset) in provisional {
            let held = offsets.entry(key).or_default();
            *held = offset.max(*held);
        }
        Ok(offsets)
    }

    pub async fn provisional<S: Store>(&self, store: &S) -> Result<SourceOffsets> {
        store.source_offsets(self.provisional_key()).await
    }

    pub async fn save<S: Store>(&self, store: &S, offsets: &SourceOffsets) -> Result<()> {
        store.save_source_offsets(self.provisional_key(), offsets).await
    }

    fn provisional_key(&self) -> Uuid {
        Uuid::new_v5(&self.store_id, self.incarnation.id().as_bytes())
    }
}

/// All that was noted as held when an owner last ran. It shows what had been read, whatever a server has lost since.
pub async fn last_noted<S: Store>(store: &S, store_id: StoreId) -> Result<SourceOffsets> {
    HeldOffsets::as_of(store_id, &store.checkpoints(store_id).await?).read(store).await
}

/// Saves provisional offsets as durable ones, when their time has come.
pub struct Promoter {
    flush_time: Duration,
    held: HeldOffsets,
    unflushed: Unflushed<SourceOffsets>,
    promoted: SourceOffsets,
}

impl Promoter {
    pub fn new(flush_time: Duration) -> Self {
        Self { flush_time, held: HeldOffsets::default(), unflushed: Unflushed::new(flush_time), promoted: [].into() }
    }

    pub async fn step<L: Log, S: Store>(&mut self, home: &Home<L>, store: &S, store_id: StoreId) -> Result<()> {
        let held = HeldOffsets::current(home, store, store_id).await?;
        if held != self.held {
            *self = Self { held, ..Self::new(self.flush_time) };
        }
        let flushed = self.unflushed.advance(held.provisional(store).await?);
        if let Some(offsets) = flushed.filter(|offsets| *offsets != self.promoted)
            && home.incarnation(store).await? == held.incarnation
        {
            store.save_source_offsets(store_id, &offsets).await?;
            self.promoted = offsets;
        }
        Ok(())
    }
}
