//! The one place that commits: level-ups and offsets together, then marks, then the checkpoint.
//! It runs beside Apply, which loads and writes the next batch meanwhile.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::Home;
use super::apply::Applied;
use super::load::side_by_side;
use super::ports::{
    Checkpoint, Committed, LastEvent, Log, Member, Outcome, Outgoing, Positions, Store, TopicPartition, Transactor,
};
use super::recover::Standing;
use super::requests;
use super::retry::Patience;
use crate::ledger::{Climb, Level, Marks, PlayerId, StoreId};
use crate::telemetry;
use crate::wire::{Format, level_up};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);

/// A batch that is in the store.
pub struct Stored {
    pub applied: Applied,
    /// Where the owner stands once this batch is committed.
    pub standing: Standing,
    pub heard: BTreeMap<String, LastEvent>,
    /// Its place in the queue, which is what bounds the queue.
    pub _room: OwnedSemaphorePermit,
}

pub struct Announcer<'a, L: Log, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub store_id: StoreId,
    /// From the assignment that the batches were read under, so that a stale batch cannot commit.
    pub generation: <L::Member as Member>::Generation,
    pub format: Format,
    pub level_ups_at_once: usize,
    /// As last committed.
    pub standing: Standing,
    /// Where each partition's level-ups end. All are in the marks whenever a checkpoint is made.
    pub level_up_ends: Positions,
}

impl<L: Log, S: Store> Announcer<'_, L, S> {
    /// Runs until the queue closes, and gives back the transactor unless it failed.
    pub async fn run(
        mut self,
        mut transactor: L::Transactor,
        mut queue: UnboundedReceiver<Stored>,
    ) -> Outcome<L::Transactor> {
        let mut heard = BTreeMap::new();
        let (mut saved, mut saved_at) = (None, Instant::now());
        let mut batches = Vec::new();
        while queue.recv_many(&mut batches, usize::MAX).await > 0 {
            let before = self.standing.clone();
            transactor = self.commit(transactor, &batches).await?;
            // A mark raised before the commit would silence an aborted level-up for good.
            raise_marks(self.store, batches.iter().flat_map(|batch| batch.applied.marks.iter()).collect()).await?;
            heard.extend(batches.drain(..).flat_map(|batch| batch.heard));

            let came_to_rest = self.standing == before && saved.as_ref() != Some(&before);
            if came_to_rest || saved_at.elapsed() >= CHECKPOINT_EVERY {
                self.checkpoint(std::mem::take(&mut heard)).await?;
                (saved, saved_at) = (Some(self.standing.clone()), Instant::now());
            }
        }
        self.checkpoint(heard).await?;
        Ok(transactor)
    }

    /// Every transaction carries the offsets of every partition, because they are what fences it and
    /// what a successor waits for. If the level-ups need several, only the last moves the offsets.
    async fn commit(&mut self, mut transactor: L::Transactor, batches: &[Stored]) -> Outcome<L::Transactor> {
        let Some(last) = batches.last() else { return Ok(transactor) };
        let (old, new) = (self.standing.offsets(), last.standing.offsets());
        let climbs: Vec<&Climb> = batches.iter().flat_map(|batch| &batch.applied.climbs).collect();
        let mut records = Vec::new();
        for climb in &climbs {
            for level in climb.levels.clone() {
                if records.len() == self.level_ups_at_once {
                    transactor = self.transact(transactor, std::mem::take(&mut records), &old).await?;
                }
                records.push(self.record(climb, level));
            }
        }
        if !records.is_empty() || new != old {
            transactor = self.transact(transactor, records, &new).await?;
        }
        telemetry::announced(&climbs, self.home.now());
        self.standing = last.standing.clone();
        Ok(transactor)
    }

    async fn transact(
        &mut self,
        transactor: L::Transactor,
        records: Vec<Outgoing>,
        offsets: &BTreeMap<TopicPartition, Committed>,
    ) -> Outcome<L::Transactor> {
        let (transactor, ends) = transactor.commit(records, Some((&self.generation, offsets))).await?;
        self.level_up_ends.extend(ends);
        telemetry::pulse::beat();
        Ok(transactor)
    }

    fn record(&self, climb: &Climb, level: Level) -> Outgoing {
        let partition = TopicPartition::new(&self.home.names.level_up, climb.player.partition(self.home.partitions));
        let value = level_up::encode(level_up::message(climb, level, self.home.now()), self.format);
        Outgoing::new(partition, climb.player.as_str(), value)
    }

    async fn checkpoint(&self, heard: BTreeMap<String, LastEvent>) -> Outcome<()> {
        let checkpoints = self.level_up_ends.iter().filter_map(|(partition, &level_up)| {
            let Standing { applied, inherited, curve_walked } = &self.standing;
            let input = TopicPartition::new(&self.home.names.by_player, partition.number);
            let (input, refill_to, saved_at) = (*applied.get(&input)?, *inherited.get(&input)?, self.home.now());
            Some((partition.number, Checkpoint { input, refill_to, level_up, curve_walked: *curve_walked, saved_at }))
        });
        let checkpoints: BTreeMap<i32, Checkpoint> = checkpoints.collect();
        for (source, heard) in &heard {
            Patience::Endless.retry(|| self.store.save_last_event(source, *heard)).await?;
        }
        Patience::Endless.retry(|| self.store.save_checkpoints(self.store_id, &checkpoints)).await
    }
}

/// Does not return until the store has every mark: the checkpoint that follows says that it has.
pub async fn raise_marks<S: Store>(store: &S, marks: Vec<(&PlayerId, &Marks)>) -> Outcome<()> {
    const BYTES_PER_MARK: usize = 48;
    let bytes =
        |(_, marks): &(&PlayerId, &Marks)| marks.0.keys().map(|mini| mini.as_str().len() + BYTES_PER_MARK).sum();
    let raise = |marks| Patience::Endless.retry(move || store.raise_marks(marks));
    let calls: Vec<_> = requests::shared(&marks, bytes).map(raise).collect();
    side_by_side(calls).await.map(drop)
}
