//! The work that an instance does in the background, beside Apply. None of it is urgent: a step that fails is
//! logged, and tried again in the next round.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::sleep;

use crate::control::Home;
use crate::control::held::Promoter;
use crate::control::journal::Journal;
use crate::control::standby::TakeoverCheck;
use crate::group::membership::Timing;
use crate::ops::curve::keep_levels::{Keeper, KeeperBackoff};
use crate::ops::dead_letters::LetterIndexer;
use crate::ops::level_ups::cutover;
use crate::ops::{grant, loader, repartition, source_offsets, standby};
use crate::ports::{Log, Store};
use crate::route::Feed;
use crate::telemetry;

const LOOK_EVERY: Duration = Duration::from_secs(2);
const COPY_EVERY: Duration = Duration::from_secs(5);

pub struct Chores<L, S> {
    pub home: Home<L>,
    pub store: S,
    pub grants: Feed<L>,
    /// The grants topic and the sources.
    pub feeds: Vec<Feed<L>>,
    pub timing: Timing,
    /// Set in the one instance that does the chores which read much.
    pub leads: Arc<AtomicBool>,
}

impl<L: Log, S: Store> Chores<L, S> {
    /// It never ends. The loops run concurrently, so a slow one holds up no other.
    pub async fn run(self) {
        futures::join!(
            Box::pin(self.watch_standbys()),
            Box::pin(self.keep_levels()),
            Box::pin(self.finish_cutover()),
            Box::pin(self.index_letters()),
            Box::pin(self.keep_copies_current())
        );
    }

    /// This is also how a home that was cut off hears of a move within seconds of the link's return.
    async fn watch_standbys(&self) {
        let Self { home, store, timing, .. } = self;
        let mut published = Journal::default();
        let mut takeover_check = TakeoverCheck::default();
        loop {
            let probe = async {
                takeover_check.after_silence(home, store, *timing).await?;
                standby::probe(home, store, *timing, &mut published).await
            };
            if let Err(fault) = probe.await {
                telemetry::chore_failed("probe the standbys", &fault);
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Sends the grants that changes of curve owe. Each reads every player, so one instance does it.
    async fn keep_levels(&self) {
        let keeper = Keeper { home: &self.home, store: &self.store, grants: &self.grants, progress: &|_, _| () };
        let mut backoff = KeeperBackoff::default();
        loop {
            sleep(LOOK_EVERY).await;
            if self.leads.load(Ordering::Relaxed)
                && let Err(fault) = keeper.settle_all(&mut backoff).await
            {
                telemetry::levels_not_kept(&fault);
            }
        }
    }

    /// An import may have been sent while no instance was running.
    async fn finish_cutover(&self) {
        loop {
            sleep(LOOK_EVERY).await;
            if self.leads.load(Ordering::Relaxed)
                && let Err(error) = cutover::finish(&self.home, &self.store, &self.grants).await
            {
                telemetry::chore_failed("end the pause of a cutover", &error);
            }
        }
    }

    /// A loop of its own, so that a flood of letters does not hold up the other copies.
    async fn index_letters(&self) {
        let mut indexer = LetterIndexer::new(self.timing.flush_time);
        loop {
            sleep(COPY_EVERY).await;
            if self.leads.load(Ordering::Relaxed)
                && let Err(fault) = indexer.step(&self.home, &self.store).await
            {
                telemetry::chore_failed("index dead letters", &fault);
            }
        }
    }

    /// Advances the index of grants and the offsets that the store holds, each of which is true however far behind
    /// it is. It also closes the one kind of gap that needs no person.
    async fn keep_copies_current(&self) {
        let Self { home, store, feeds, timing, .. } = self;
        let mut noted = None;
        let mut takeover_check = TakeoverCheck::default();
        let mut promoter = Promoter::new(timing.flush_time);
        loop {
            sleep(COPY_EVERY).await;
            if let Err(fault) = takeover_check.check_home(home, store, *timing).await {
                telemetry::chore_failed("check that this is the home", &fault);
                continue;
            }
            if let Err(fault) = grant::index::catch_up(home, store).await {
                telemetry::chore_failed("index grants", &fault);
            }
            if let Err(fault) = repartition::close_gap(home, store, &|_, _| ()).await {
                telemetry::chore_failed("close the gap of a repartition", &fault);
            }
            if let Err(fault) = source_offsets::note(home, store, feeds, &mut noted).await {
                telemetry::chore_failed("note source offsets", &fault);
            }
            let promote = async { promoter.step(home, store, loader(store).store_id().await?).await };
            if let Err(fault) = promote.await {
                telemetry::chore_failed("note durable offsets", &fault);
            }
        }
    }
}
