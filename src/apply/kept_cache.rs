//! Keeping the cache from one assignment to the next, so that a rebalance does not make an owner read everyone again.
//!
//! A cached player is still right if nobody else has announced anything for their partition. Every transaction commits
//! each of its owner's partitions with that owner's name. So a partition whose last commit is ours has had no other
//! owner that mattered: one that only stored entries is like any zombie that writes ahead of us.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cache::Cache;
use super::partition::CommitNote;
use super::recover::SnapshotBasis;
use crate::ports::Offsets;
use crate::wire::journal::Fact;

pub struct KeptCache {
    pub cache: Cache,
    /// How many batches of the assignment are committed and have their marks stored.
    pub batches_saved: AtomicUsize,
    /// What the assignment started with. Any change of it may mean that the store lacks what the cache has, or that
    /// somebody has raised marks.
    basis: Option<SnapshotBasis>,
}

impl KeptCache {
    pub fn new(bytes: usize) -> Self {
        Self { cache: Cache::new(bytes), batches_saved: AtomicUsize::new(0), basis: None }
    }

    /// Drops whatever may be out of date in a new assignment. `committed` are the offsets of its partitions.
    pub fn start_assignment(
        &mut self,
        mut basis: SnapshotBasis,
        committed: &Offsets,
        owner_name: u64,
        partitions: u32,
    ) {
        let ours = committed.iter().filter(|(_, committed)| CommitNote::of(committed).owner == Some(owner_name));
        let mut ours: BTreeSet<i32> = ours.map(|(partition, _)| partition.number).collect();
        // These are Route's alone, and come whenever it meets a new topic.
        basis.journal.facts.retain(|fact| !matches!(fact, Fact::SourceTopic { .. }));
        if self.basis.as_ref() != Some(&basis) {
            ours.clear();
        }
        let batches_saved = self.batches_saved.swap(0, Ordering::AcqRel);
        self.cache.carry_over(batches_saved, |player| ours.contains(&player.partition(partitions)));
        self.basis = Some(basis);
    }
}
