//! Apply: takes a batch into the store, and finds the levels that it reaches.
//!
//! No XP counts twice, however often a batch is repeated and whoever else repeats it:
//!
//! - An entry is its own key in the ledger, so appending it again adds nothing.
//! - A sum is a function of the entries that it covers, and is written whole. The store never adds to one.
//! - Of two versions of a sum the store keeps the fuller, so a stale writer undoes nothing.
//!
//! None is lost, because the batch's offsets are committed only after all of this is stored. Whatever
//! a crashed or frozen owner left half done, its successor meets the same items and does it whole.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use smol_str::SmolStr;

use super::batch::Delivery;
use super::cache::Cache;
use super::marks::PlayersMarks;
use super::owner::Limits;
use super::progress::{MiniTotal, ToPublish};
use crate::control::durable::check_nodes;
use crate::ledger::{Admitted, Judge, Judged, News, Planned, Player, RollupGeneration, Row, Tally, Work, Write};
use crate::ports::{Fault, Interruption, Nodes, Offset, Result, Store};
use crate::primitives::{PlayerId, STORE_ID_STEP, StoreId, Time};
use crate::store::load::{Loader, run_concurrently};
use crate::store::requests;
use crate::telemetry;
use crate::wire::dead_letter::DeadLetter;

pub struct Applier<'a, S> {
    loader: Loader<'a, S>,
    store_id: StoreId,
    nodes: Nodes,
    /// The store id that the last move gave.
    moved: Option<StoreId>,
    pub has_standby: bool,
    limits: Limits,
    cache: &'a mut Cache,
    /// The marks of each batch that the store may not have yet, oldest first. A player who is dropped
    /// from the cache and loaded again needs them, or the same levels would be announced again.
    unsaved: VecDeque<Arc<PlayersMarks>>,
    /// How many batches came before those.
    saved: usize,
}

/// What a batch has earned. None of it is known outside this process until it is committed.
#[derive(Default)]
pub struct Applied {
    pub news: Vec<News>,
    pub totals: Vec<MiniTotal>,
    pub marks: PlayersMarks,
    pub refused: Vec<RefusedShare>,
}

/// A player's share of an event that passed one of their limits, and the by-player record that brought it.
pub struct RefusedShare {
    pub letter: DeadLetter,
    pub partition: i32,
    pub offset: Offset,
}

/// By source and build.
type Tallies = BTreeMap<(SmolStr, SmolStr), Tally>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LoadedFrom {
    Cache,
    Store,
}

/// One player of a batch, with their items.
pub struct Task<'a> {
    pub id: &'a PlayerId,
    pub delivery: &'a Delivery,
    /// `None` in a partition that may not announce.
    pub judge: Option<Judge<'a>>,
    pub to_publish: ToPublish,
    pub rollup_id: StoreId,
    /// Cassandra may have lost a write of these items, and kept a later one.
    pub follows_a_rewind: bool,
}

impl<'a, S: Store> Applier<'a, S> {
    pub fn new(
        loader: Loader<'a, S>,
        store_id: StoreId,
        nodes: Nodes,
        moved: Option<StoreId>,
        limits: Limits,
        cache: &'a mut Cache,
    ) -> Self {
        Self { loader, store_id, nodes, moved, has_standby: false, limits, cache, unsaved: VecDeque::new(), saved: 0 }
    }

    /// Adds to `applied` if it succeeds. If it fails, the same tasks can be tried again: it forgets
    /// their players, and so meets them as a successor would.
    pub async fn apply(&mut self, tasks: &[Task<'_>], applied: &mut Applied) -> Result<()> {
        let mut earned = Applied::default();
        let mut tallies = Tallies::new();
        if let Err(fault) = self.apply_in_parts(tasks, &mut earned, &mut tallies).await {
            tasks.iter().for_each(|task| self.cache.remove(task.id));
            return Err(fault);
        }
        tallies.iter().for_each(|((source, build), tally)| telemetry::applied(source, build, *tally));
        applied.news.append(&mut earned.news);
        applied.totals.append(&mut earned.totals);
        applied.marks.append(&mut earned.marks);
        applied.refused.append(&mut earned.refused);
        Ok(())
    }

    /// Remembers the marks of a batch that goes to the announcer, and forgets those of the `batches_saved` batches
    /// that the store now has. It takes `&mut self`, so it cannot run during a load, which could miss them in both places.
    pub fn keep_unsaved_marks(&mut self, marks: Arc<PlayersMarks>, batches_saved: usize) {
        self.unsaved.push_back(marks);
        self.unsaved.drain(..batches_saved - self.saved);
        self.saved = batches_saved;
        telemetry::cache_size(self.cache.bytes());
    }

    pub fn forget(&mut self, player: &PlayerId) {
        self.cache.remove(player);
    }

    /// Fails if the keyspace was replaced, or a node restarted, since the assignment began. Reads may then have missed
    /// what was written.
    pub async fn check_store(&self) -> Result<()> {
        let Loader { store, retry_policy } = self.loader;
        if retry_policy.retry(|| store.id()).await? != Some(self.store_id) {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        retry_policy.retry(|| check_nodes(store, self.nodes)).await
    }

    /// Cassandra takes one part's writes while the next part is loaded and judged. No player is in two parts.
    async fn apply_in_parts(&mut self, tasks: &[Task<'_>], earned: &mut Applied, tallies: &mut Tallies) -> Result<()> {
        let loader = Loader { ..self.loader };
        let mut writes = Vec::new();
        for part in tasks.chunks(self.limits.players_at_once) {
            let judging = async {
                // Lets the driver send the writes before this thread gets busy.
                tokio::task::yield_now().await;
                self.judge(part, earned, tallies).await
            };
            let ((), next_writes) = futures::try_join!(write(&loader, &writes), judging)?;
            writes = next_writes;
            telemetry::pulse::beat();
        }
        write(&loader, &writes).await
    }

    /// Returns what must be stored.
    async fn judge(
        &mut self,
        tasks: &[Task<'_>],
        earned: &mut Applied,
        tallies: &mut Tallies,
    ) -> Result<Vec<(PlayerId, Write)>> {
        let (players, loaded_from): (Vec<Player>, Vec<LoadedFrom>) = self.load(tasks).await?.into_iter().unzip();
        let reads: Vec<_> = tasks.iter().zip(players).map(|(task, player)| self.admit(task, player)).collect();
        let admitted = run_concurrently(reads).await?;
        // If another region has become the home, its rollup may be replicated here before its store id and its tail.
        // A rollup made from that one would leave the tail out. Reaching the standbys brings the new store id, so
        // that the check below fails.
        if self.has_standby
            && admitted.iter().any(|(admitted, _)| self.is_of_a_later_store(admitted.rollup_generation()))
        {
            self.loader.retry_policy.retry(|| self.loader.store.reach_standbys()).await?;
        }
        // After the reads and before the writes: nothing is ever made from a keyspace that was
        // emptied under us, where every player would look new and unannounced.
        self.check_store().await?;

        let batch = self.saved + self.unsaved.len() + 1;
        let mut writes = Vec::with_capacity(tasks.len());
        for ((&Task { id, delivery, judge, to_publish, .. }, (admitted, rows)), loaded_from) in
            tasks.iter().zip(admitted).zip(loaded_from)
        {
            let Judged { player, write, fates, mut news, raised } = admitted.judge(id, judge, &rows);
            earned.news.append(&mut news);
            to_publish.add_totals(id, &player, &delivery.share, &mut earned.totals);
            if !raised.0.is_empty() {
                earned.marks.insert(id.clone(), raised);
            }
            let Delivery { partition, share, origins } = delivery;
            for (index, (fate, (source, offset))) in fates.iter().zip(origins).enumerate() {
                let Work::Append(event, origin) = &share.items[index].work else { continue };
                if let Some(why) = fate.refusal {
                    let letter = DeadLetter::for_share(why, source, id, event);
                    earned.refused.push(RefusedShare { letter, partition: *partition, offset: *offset });
                }
                if index >= share.committed_items {
                    tallies.entry((source.clone(), origin.build.clone())).or_default().add(event, fate);
                }
            }
            // A walk or a rollup of every player must not drive out those who are playing.
            if loaded_from == LoadedFrom::Cache || share.items.iter().any(|item| matches!(item.work, Work::Append(..)))
            {
                self.cache.put(id.clone(), player, batch);
            }
            if write != Write::default() {
                writes.push((id.clone(), write));
            }
        }
        Ok(writes)
    }

    fn is_of_a_later_store(&self, generation: RollupGeneration) -> bool {
        generation.0.as_u128().saturating_sub(self.store_id.as_u128()) >= STORE_ID_STEP
    }

    /// The player of each task, in order.
    async fn load(&mut self, tasks: &[Task<'_>]) -> Result<Vec<(Player, LoadedFrom)>> {
        let cached: Vec<Option<Player>> = tasks.iter().map(|task| self.cache.take(task.id)).collect();
        let missing = tasks.iter().zip(&cached).filter(|(_, cached)| cached.is_none());
        let missing: Vec<PlayerId> = missing.map(|(task, _)| task.id.clone()).collect();
        let mut read = missing.iter().zip(self.loader.players_to_apply(&missing).await?);
        let player = |cached: Option<Player>| match cached {
            Some(player) => Some((player, LoadedFrom::Cache)),
            None => read.next().map(|(id, player)| (self.with_unsaved_marks(id, player), LoadedFrom::Store)),
        };
        Ok(cached.into_iter().filter_map(player).collect())
    }

    fn with_unsaved_marks(&self, id: &PlayerId, mut player: Player) -> Player {
        self.unsaved.iter().filter_map(|marks| marks.get(id)).for_each(|marks| player.marks.raise_all(marks));
        player
    }

    /// Plans, reads what the plan needs, admits the entries, and reads what the judge needs. The player is read
    /// afresh for a repair, and when the stored sums show that a zombie has written since they were loaded.
    async fn admit<'t>(&self, task: &Task<'t>, player: Player) -> Result<(Admitted<'t>, Vec<Row>)> {
        const LOADS_AT_MOST: usize = 3;
        let Task { id, delivery, judge, rollup_id, .. } = *task;
        let mut in_hand = (!delivery.share.is_repair()).then_some(player);
        let mut loads = 1;
        let admitted = loop {
            let player = match in_hand.take() {
                Some(player) => player,
                None => self.with_unsaved_marks(id, Box::pin(self.loader.player_to_apply(id)).await?),
            };
            let mut planned = player.plan(&delivery.share, RollupGeneration(rollup_id));
            self.read_days(task, &mut planned).await?;
            let tree = self.loader.sums(id, &planned.branches()).await?;
            let admitted = planned.admit(tree, self.limits.player);
            if !admitted.overtaken || judge.is_none() || loads == LOADS_AT_MOST {
                break admitted;
            }
            loads += 1;
        };
        let mut rows = Vec::new();
        for span in judge.map(|judge| admitted.rows_to_read(&judge)).unwrap_or_default() {
            rows.append(&mut Box::pin(self.loader.rows(id, span)).await?);
        }
        Ok((admitted, rows))
    }

    /// Gives the plan the days that it lacks.
    ///
    /// A standby, or a node that crashed, may have a rollup and lack an earlier write with sums that it covers. The
    /// next rollup would leave those days out. So a write after a move or a rewind checks the sums, and mends them.
    async fn read_days(&self, task: &Task<'_>, planned: &mut Planned<'_>) -> Result<()> {
        let Loader { store, retry_policy } = self.loader;
        let id = task.id;
        let in_doubt_before = if task.follows_a_rewind { Some(StoreId::max()) } else { self.moved };
        if let Some(rollup) = in_doubt_before.and_then(|store| planned.rollup_from_before(RollupGeneration(store)))
            && !Box::pin(retry_policy.retry(|| store.sums(id, None))).await?.adds_up_to(rollup)
        {
            let rolled_up = Time::MIN..rollup.cutoff.start();
            Box::pin(self.loader.each_day(id, rolled_up, |events| planned.sum_again(events))).await?;
        }
        for span in planned.unread() {
            Box::pin(self.loader.each_day(id, span, |events| planned.add_day(events))).await?;
        }
        Ok(())
    }
}

/// A player's rows, sums and rollup share a partition key, so they share a request unless they are large.
async fn write<S: Store>(Loader { store, retry_policy }: &Loader<'_, S>, writes: &[(PlayerId, Write)]) -> Result<()> {
    let requests = requests::shared(writes, |(_, write)| write.bytes());
    let calls: Vec<_> = requests.map(|some| retry_policy.retry(move || store.write(some))).collect();
    run_concurrently(calls).await.map(drop)
}
