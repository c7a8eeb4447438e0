//! Apply: takes a batch into the store, and finds the levels that it reaches.
//!
//! No XP counts twice, however often a batch is repeated and whoever else repeats it:
//!
//! - An entry is its own key in the ledger, so appending it again adds nothing.
//! - No sum is ever incremented. Each is made afresh from the tier below it.
//! - Of two versions of a sum the store keeps the fuller, so a stale writer undoes nothing.
//!
//! None is lost, because the batch's offsets are committed only after all of this is stored. Whatever
//! a crashed or frozen owner left half done, its successor meets the same items and does it whole.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::batch::{Batch, Share};
use super::cache::{Cache, RaisedMarks};
use super::load::{Loader, side_by_side};
use super::ports::{Fault, Interruption, Outcome, Store};
use super::requests;
use super::retry::Patience;
use crate::ledger::{
    Climb, Curve, CurveVersion, Judge, Marks, Plan, Player, PlayerId, StoreId, SumTree, Tally, Work, Write,
};
use crate::telemetry;

pub struct Applier<'a, S> {
    loader: Loader<'a, S>,
    store_id: StoreId,
    cache: Cache,
    players_at_once: usize,
}

/// What a batch has earned. None of it is known outside this process until it is committed.
pub struct Applied {
    pub climbs: Vec<Climb>,
    pub marks: RaisedMarks,
}

impl<'a, S: Store> Applier<'a, S> {
    pub fn new(store: &'a S, store_id: StoreId, cache_bytes: usize, players_at_once: usize) -> Self {
        let loader = Loader { store, patience: Patience::Endless };
        Self { loader, store_id, cache: Cache::new(cache_bytes), players_at_once }
    }

    pub async fn apply(&mut self, batch: Batch, current: &CurveVersion, walked: &Curve) -> Outcome<Applied> {
        let (mut climbs, mut marks) = (Vec::new(), BTreeMap::<PlayerId, Marks>::new());
        let mut tallies = BTreeMap::<SmolStr, Tally>::new();
        let mut rest = batch.shares.into_iter().peekable();
        loop {
            let shares: Vec<(PlayerId, Share)> = rest.by_ref().take(self.players_at_once).collect();

            let players = self.load(&shares).await?;
            // After the reads and before the writes: nothing is ever made from a keyspace that was
            // emptied under us, where every player would look new and unannounced.
            self.check_store_id().await?;

            let mut writes = Vec::with_capacity(shares.len());
            for ((id, share), (mut player, plan, tree)) in shares.into_iter().zip(players) {
                let (write, outcomes) = player.apply(&share.items, &plan, tree);

                let new = share.committed..;
                let mut judge = Judge::new(&id, current, walked);
                player.judge(&share.items[new.clone()], &outcomes[new.clone()], &mut judge);
                if !judge.climbs.is_empty() || share.is_repair() {
                    marks.insert(id.clone(), raised(&judge.climbs, &share));
                }
                climbs.append(&mut judge.climbs);

                for (source, outcome) in share.sources[new.clone()].iter().zip(&outcomes[new]) {
                    tallies.entry(source.clone()).or_default().add(outcome);
                }
                self.cache.put(id.clone(), player);
                writes.extend((write != Write::default()).then_some((id, write)));
            }
            self.write(&writes).await?;

            telemetry::pulse::beat();
            if rest.peek().is_none() {
                break;
            }
        }
        tallies.iter().for_each(|(source, tally)| telemetry::applied(source, *tally));
        let marks = RaisedMarks::new(marks);
        self.cache.track(&marks);
        Ok(Applied { climbs, marks })
    }

    /// Each player, from the cache or the store, with the days and sums that their items need.
    async fn load(&mut self, shares: &[(PlayerId, Share)]) -> Outcome<Vec<(Player, Plan, SumTree)>> {
        let unsaved = self.cache.unsaved();
        let cached: Vec<Option<Player>> = shares.iter().map(|(id, _)| self.cache.take(id)).collect();
        let missing = shares.iter().zip(&cached).filter(|(_, cached)| cached.is_none());
        let missing: Vec<PlayerId> = missing.map(|((id, _), _)| id.clone()).collect();
        let mut loaded = self.loader.players(&missing).await?.into_iter();
        let players = cached.into_iter().filter_map(|cached| cached.or_else(|| loaded.next()));
        let reads = shares.iter().zip(players).map(|((id, share), player)| self.prepare(id, share, player, &unsaved));
        let reads: Vec<_> = reads.collect();
        side_by_side(reads).await
    }

    async fn prepare(
        &self,
        id: &PlayerId,
        share: &Share,
        mut player: Player,
        unsaved: &[RaisedMarks],
    ) -> Outcome<(Player, Plan, SumTree)> {
        if share.is_repair() {
            player = Box::pin(self.loader.player(id)).await?;
        }
        unsaved.iter().filter_map(|marks| marks.get(id)).for_each(|marks| player.marks.raise_all(marks));
        let plan = player.plan(&share.items, self.store_id);
        for span in &plan.unread {
            player.add_stored(&self.loader.events(id, span.clone()).await?);
        }
        let tree = self.loader.sums(id, &plan.branches).await?;
        Ok((player, plan, tree))
    }

    async fn check_store_id(&self) -> Outcome<()> {
        match self.loader.store_id().await {
            Ok(id) if id == self.store_id => Ok(()),
            _ => Err(Fault::Interrupted(Interruption::StoreChanged)),
        }
    }

    /// At most one request for each player, since rows, sums and rollup share a partition key.
    async fn write(&self, writes: &[(PlayerId, Write)]) -> Outcome<()> {
        let store = self.loader.store;
        let requests = requests::shared(writes, |(_, write)| write.bytes());
        let calls: Vec<_> = requests.map(|some| Patience::Endless.retry(move || store.write(some))).collect();
        side_by_side(calls).await.map(drop)
    }
}

/// The marks to store once these climbs are committed.
fn raised(climbs: &[Climb], share: &Share) -> Marks {
    let mut marks = Marks::default();
    climbs.iter().for_each(|climb| marks.raise(&climb.mini, *climb.levels.end()));
    for item in &share.items {
        if let Work::Repair { announced, .. } = &item.work {
            marks.raise_all(announced);
        }
    }
    marks
}
