//! An owner of by-player partitions. All that it knows is born after an assignment, and is dropped
//! at the first doubt: a rebalance, a failed commit, another store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::announce::{Announcer, Stored};
use super::apply::Applier;
use super::batch::Batch;
use super::curves::CurveReader;
use super::ports::{Cursor, Fault, Log, Member, Outcome, Positions, Server, Store, TopicPartition};
use super::recover::{Recovered, Standing, recover};
use super::retry::{Patience, Pause};
use super::{Home, IDLE_WAIT, poll_wait};
use crate::ledger::{CurveVersion, PlayerId};
use crate::telemetry;
use crate::wire::Format;

/// A dead owner's open transaction holds up its successor for this long, and then until the
/// broker's next sweep, which comes every 10 s.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(3);
/// The queue to the announcer holds this many climbs. A batch counts for a hundredth at the least.
const QUEUE_ROOM: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub cache_bytes: usize,
    pub batch_bytes: usize,
    /// Players whom a batch holds in memory besides the cache, and players in a page of the walk.
    pub players_at_once: usize,
    /// In one transaction.
    pub level_ups_at_once: usize,
}

impl Limits {
    pub fn with_cache(cache_bytes: usize) -> Self {
        Self { cache_bytes, batch_bytes: 4 << 20, players_at_once: 1000, level_ups_at_once: 20_000 }
    }
}

pub struct Owner<L, S> {
    pub home: Home<L>,
    pub store: S,
    /// Unique among running processes.
    pub instance: String,
    pub format: Format,
    pub limits: Limits,
}

impl<L: Log, S: Store> Owner<L, S> {
    pub async fn run(&self, member: &mut L::Member, stop: &CancellationToken) -> Outcome<()> {
        let (mut transactor, mut pause) = (None, Pause::default());
        while !stop.is_cancelled() {
            let served = self.serve(member, &mut transactor, stop).await;
            telemetry::owning(0, 0, false);
            pause.after(served).await?;
        }
        Ok(())
    }

    /// Serves one assignment.
    async fn serve(
        &self,
        member: &mut L::Member,
        spare: &mut Option<L::Transactor>,
        stop: &CancellationToken,
    ) -> Outcome<()> {
        let Self { home, store, limits, .. } = self;
        member.read_from(&Positions::new()).await?;
        if spare.is_none() {
            // This also settles a commit that failed, before recovery looks at what it left.
            let id = home.names.apply_transactions(&self.instance);
            *spare = Some(home.log.transactor(&id, TRANSACTION_TIMEOUT).await?);
        }
        member.poll(0, Duration::ZERO).await?;
        let Some((partitions, generation)) = member.assignment().filter(|(partitions, _)| !partitions.is_empty())
        else {
            return member.poll(0, IDLE_WAIT).await.map(drop);
        };
        let Recovered { store_id, standing, level_up_ends } = recover(home, store, member, &partitions).await?;
        member.read_from(&standing.applied).await?;
        telemetry::recovered(partitions.len(), standing.to_refill());

        let Some(transactor) = spare.take() else { return Ok(()) };
        let (queue, queued) = mpsc::unbounded_channel();
        let announcer = Announcer {
            home,
            store,
            store_id,
            generation,
            format: self.format,
            level_ups_at_once: limits.level_ups_at_once,
            standing: standing.clone(),
            level_up_ends,
        };
        let tenure = Tenure {
            owner: self,
            applier: Applier::new(store, store_id, limits.cache_bytes, limits.players_at_once),
            standing,
            curves: CurveReader::default(),
            walk: None,
            queue,
            room: Arc::new(Semaphore::new(QUEUE_ROOM)),
        };
        // Neither is cancelled when the other ends, so no commit is in flight during the next recovery.
        let (applying, announcing) = futures::join!(tenure.run(member, stop), announcer.run(transactor, queued));
        match (applying, announcing) {
            (applying, Ok(transactor)) => {
                *spare = Some(transactor);
                applying
            }
            (Err(fault), Err(_)) | (Ok(()), Err(fault)) => Err(fault),
        }
    }
}

struct Tenure<'a, L, S> {
    owner: &'a Owner<L, S>,
    applier: Applier<'a, S>,
    standing: Standing,
    curves: CurveReader,
    /// The version being walked, and the next page of players.
    walk: Option<(u32, Cursor)>,
    queue: mpsc::UnboundedSender<Stored>,
    room: Arc<Semaphore>,
}

impl<L: Log, S: Store> Tenure<'_, L, S> {
    async fn run(mut self, member: &mut L::Member, stop: &CancellationToken) -> Outcome<()> {
        let most = self.owner.limits.batch_bytes;
        let (mut budget, mut wait) = (most, Duration::ZERO);
        while !stop.is_cancelled() && !self.queue.is_closed() {
            let chunk = member.poll(budget, wait).await?;
            let (started, busy) = (Instant::now(), !chunk.records.is_empty());
            // After the poll, so that a record sent after a change of curve is never judged by the old one.
            let current = self.current_curve().await?;
            let batch = Batch::from_records(chunk.records, &self.standing.inherited)?;
            self.standing.applied.extend(chunk.positions);
            self.apply(batch, &current, self.standing.curve_walked).await?;
            budget = next_budget(budget, started.elapsed()).min(most);

            let (to_refill, walk_due) = (self.standing.to_refill(), self.standing.curve_walked != current.version);
            telemetry::owning(self.standing.applied.len(), to_refill, walk_due);
            // Totals are incomplete while the store is refilled, so the walk waits for that.
            let walking = walk_due && to_refill == 0;
            if walking {
                self.walk_a_page(&current).await?;
            }
            wait = if walking { Duration::ZERO } else { poll_wait(busy) };
        }
        Ok(())
    }

    async fn current_curve(&mut self) -> Outcome<CurveVersion> {
        let Owner { home, store, .. } = self.owner;
        let changed = self.curves.catch_up(home).await?;
        let missing = || Fault::Unavailable(Server::Kafka, format!("{} holds no curve: run init", home.names.curves));
        let current = self.curves.curves.current().ok_or_else(missing)?;
        if changed {
            Patience::Endless.retry(|| store.save_curves(&self.curves.curves)).await?;
            telemetry::curve_in_use(current.version);
        }
        Ok(current.clone())
    }

    /// Announces what a new curve gives to players who may never play again.
    async fn walk_a_page(&mut self, current: &CurveVersion) -> Outcome<()> {
        let Owner { home, store, limits, .. } = self.owner;
        let from = self.walk.take().filter(|(version, _)| *version == current.version).map(|(_, cursor)| cursor);
        let (page, _) = Patience::Endless.retry(|| store.players(limits.players_at_once, from.as_ref())).await?;
        let ours = |player: &PlayerId| {
            self.standing
                .applied
                .contains_key(&TopicPartition::new(&home.names.by_player, player.partition(home.partitions)))
        };
        let batch = Batch::to_walk(page.items.into_iter().filter(ours));
        let walked = if page.next.is_none() { current.version } else { self.standing.curve_walked };
        self.walk = page.next.map(|cursor| (current.version, cursor));
        self.apply(batch, current, walked).await
    }

    /// Applies a batch, and queues it to be committed along with `curve_walked`.
    async fn apply(&mut self, mut batch: Batch, current: &CurveVersion, curve_walked: u32) -> Outcome<()> {
        let heard = std::mem::take(&mut batch.heard);
        let walked = self.curves.curves.version(self.standing.curve_walked).unwrap_or(current);
        let applied = self.applier.apply(batch, current, &walked.change.curve).await?;
        self.standing.curve_walked = curve_walked;
        let weight = applied.climbs.len().clamp(QUEUE_ROOM / 100, QUEUE_ROOM) as u32;
        if let Ok(_room) = self.room.clone().acquire_many_owned(weight).await {
            // If the announcer has ended, it reports why.
            self.queue.send(Stored { applied, standing: self.standing.clone(), heard, _room }).ok();
        }
        Ok(())
    }
}

/// Batches shrink while they are slow, so that a slow store cannot cost the assignment.
fn next_budget(bytes: usize, took: Duration) -> usize {
    const SLOW: Duration = Duration::from_secs(5);
    if took > SLOW { bytes / 2 } else { bytes * 2 + 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_batch_halves_the_next_and_quick_ones_grow_back_from_nothing() {
        let next = |(bytes, seconds)| next_budget(bytes, Duration::from_secs(seconds));
        assert_eq!([(1000, 6), (1000, 5), (1, 6), (0, 0)].map(next), [500, 2001, 0, 1]);
    }
}
