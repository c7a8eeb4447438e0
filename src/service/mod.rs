//! The running service: starts its parts, watches the servers, and stops everything together.

mod curve_timer;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, Shared, try_join};
use futures::{FutureExt, TryFutureExt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::curve_timer::CurveTimer;
use crate::apply::Apply;
use crate::apply::owner::{Limits, Owner};
use crate::control::Home;
use crate::control::held::Promoter;
use crate::control::journal::{self, Journal};
use crate::control::standby::TakeoverCheck;
use crate::group::membership;
use crate::group::membership::Timing;
use crate::ops::curve::keep_levels::{Keeper, KeeperBackoff};
use crate::ops::dead_letters::LetterIndexer;
use crate::ops::{grant, loader, repartition, source_offsets, standby};
use crate::ports::{Fault, Log, Notice, Result, Server, Store, TopicPartition};
use crate::retry::RetryPolicy;
use crate::route::{Feed, Route};
use crate::telemetry;
use crate::telemetry::health::Health;
use crate::wire::Format;

pub const PROBE_EVERY: Duration = Duration::from_secs(2);
const CHORES_EVERY: Duration = Duration::from_secs(5);
const LAST_CHORE_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Only {
    Route,
    Apply,
    Http,
}

pub struct Service<L, S> {
    pub home: Home<L>,
    /// The grants topic, and the sources.
    pub feeds: Vec<Feed<L>>,
    /// `None` is all three.
    pub only: Option<Only>,
    /// Unique among running processes.
    pub instance: String,
    pub format: Format,
    pub limits: Limits,
    pub timing: Timing,
    pub health: Health,
    /// Filled once Cassandra is reached.
    pub store: Arc<OnceLock<S>>,
    pub stop: CancellationToken,
}

impl<L: Log, S: Store> Service<L, S> {
    /// Each part starts once the servers that it needs are ready, so one that is down holds up no other.
    /// `others` are the caller's own tasks, which must end soon after `stop`.
    pub async fn run(
        self,
        kafka_ready: impl Future<Output = Result<()>> + Send + 'static,
        store_ready: impl Future<Output = Result<S>> + Send + 'static,
        others: Vec<BoxFuture<'static, Result<()>>>,
    ) -> Result<()> {
        let home = self.home.clone();
        let follow = move |()| async move { RetryPolicy::Endless.retry(|| journal::current(&home)).await };
        let current_home = kafka_ready.and_then(follow).boxed().shared();
        let store_ready = store_ready.boxed().shared();
        let kafka_ready = current_home.clone().map_ok(drop).boxed().shared();
        let service = Arc::new(self);
        let mut tasks = JoinSet::new();
        let runs = |part: Only| service.only.is_none_or(|only| only == part);
        let both_ready = || try_join(kafka_ready.clone(), store_ready.clone()).map(|ready| Ok(ready?.1));

        if runs(Only::Route) || runs(Only::Apply) {
            service.health.set_up(Server::Kafka.name(), false);
            tasks.spawn(until(service.stop.clone(), service.clone().watch_kafka(kafka_ready.clone())));
            let timer = CurveTimer { home: service.home.clone(), store: store_ready.clone(), timing: service.timing };
            tasks.spawn(until(service.stop.clone(), kafka_ready.clone().and_then(|()| timer.run())));
        }
        if runs(Only::Apply) || runs(Only::Http) {
            service.health.set_up(Server::Cassandra.name(), false);
            tasks.spawn(until(service.stop.clone(), service.clone().watch_store(store_ready.clone())));
        }
        for feed in service.feeds.iter().filter(|_| runs(Only::Route)) {
            tasks.spawn(service.clone().route(feed.clone(), current_home.clone(), store_ready.clone()));
        }
        if runs(Only::Apply) {
            let leads = Arc::<AtomicBool>::default();
            tasks.spawn(service.clone().apply(try_join(current_home.clone(), store_ready.clone()), leads.clone()));
            tasks.spawn(until(service.stop.clone(), service.clone().watch_standbys(both_ready())));
            tasks.spawn(until(service.stop.clone(), service.clone().keep_levels(both_ready(), leads.clone())));
            tasks.spawn(until(service.stop.clone(), service.clone().index_letters(both_ready(), leads)));
            tasks.spawn(until(service.stop.clone(), service.clone().do_chores(both_ready())));
        }
        // Last, or a probe could find no server down because none is being watched yet.
        tasks.extend(others);

        // The first task to end, for whatever reason, ends them all.
        let mut outcome = Ok(());
        while let Some(ended) = tasks.join_next().await {
            service.stop.cancel();
            outcome = outcome.and(ended.unwrap_or_else(|panic| Err(Fault::Fatal(panic.to_string()))));
        }
        // What was routed last would otherwise seem lost, should the group's offsets expire before the next start.
        if let Some(store) = service.store.get().filter(|_| runs(Only::Apply) && outcome.is_ok()) {
            timeout(LAST_CHORE_WITHIN, source_offsets::note(&service.home, store, &service.feeds, &mut None))
                .await
                .ok();
        }
        outcome
    }

    async fn route(
        self: Arc<Self>,
        feed: Feed<L>,
        ready: impl Future<Output = Result<Home<L>>>,
        store: Shared<BoxFuture<'static, Result<S>>>,
    ) -> Result<()> {
        let Some(home) = self.stop.run_until_cancelled(ready).await.transpose()? else { return Ok(()) };
        let health = self.health.part("route", format!("route {}", feed.source.name));
        let route = Route { home, feed, store };
        health.pulse.watch(membership::run(route, self.timing, &health, &self.stop)).await
    }

    async fn apply(
        self: Arc<Self>,
        ready: impl Future<Output = Result<(Home<L>, S)>>,
        leads: Arc<AtomicBool>,
    ) -> Result<()> {
        let start = |(home, store): (Home<L>, S)| {
            let instance = self.instance.clone();
            Apply::start(Owner { home, store, instance, format: self.format, limits: self.limits, leads }, self.timing)
        };
        let Some(apply) = self.stop.run_until_cancelled(ready.and_then(start)).await.transpose()? else {
            return Ok(());
        };
        let health = self.health.part("apply", "apply".into());
        health.pulse.watch(membership::run(apply, self.timing, &health, &self.stop)).await
    }

    /// This is also how a home that was cut off hears of a take-over within seconds of the link's return.
    async fn watch_standbys(self: Arc<Self>, ready: impl Future<Output = Result<S>>) -> Result<()> {
        let store = ready.await?;
        let mut published = Journal::default();
        let mut takeover_check = TakeoverCheck::default();
        loop {
            let probe = async {
                takeover_check.after_silence(&self.home, &store, self.timing).await?;
                standby::probe(&self.home, &store, self.timing, &mut published).await
            };
            if let Err(fault) = probe.await {
                telemetry::chore_failed("probe the standbys", &fault);
            }
            sleep(PROBE_EVERY).await;
        }
    }

    /// Sends the grants that changes of curve owe. Each reads every player, so one instance does it.
    async fn keep_levels(
        self: Arc<Self>,
        ready: impl Future<Output = Result<S>>,
        leads: Arc<AtomicBool>,
    ) -> Result<()> {
        let store = ready.await?;
        let keeper = Keeper { home: &self.home, store: &store, grants: &self.feeds[0], progress: &|_, _| () };
        let mut backoff = KeeperBackoff::default();
        loop {
            sleep(PROBE_EVERY).await;
            if leads.load(Ordering::Relaxed)
                && let Err(fault) = keeper.settle_all(&mut backoff).await
            {
                telemetry::levels_not_kept(&fault);
            }
        }
    }

    /// Keeps two copies in the store up to date, each of which is true however far behind it is, and closes
    /// the one kind of gap that needs no person.
    async fn do_chores(self: Arc<Self>, ready: impl Future<Output = Result<S>>) -> Result<()> {
        let store = ready.await?;
        let mut noted = None;
        let mut takeover_check = TakeoverCheck::default();
        let mut promoter = Promoter::new(self.timing.flush_time);
        loop {
            sleep(CHORES_EVERY).await;
            if let Err(fault) = takeover_check.check_home(&self.home, &store, self.timing).await {
                telemetry::chore_failed("check that this is the home", &fault);
                continue;
            }
            if let Err(fault) = grant::index::catch_up(&self.home, &store).await {
                telemetry::chore_failed("index grants", &fault);
            }
            if let Err(fault) = repartition::close_gap(&self.home, &store, &|_, _| ()).await {
                telemetry::chore_failed("close the gap of a repartition", &fault);
            }
            if let Err(fault) = source_offsets::note(&self.home, &store, &self.feeds, &mut noted).await {
                telemetry::chore_failed("note source offsets", &fault);
            }
            let promote = async { promoter.step(&self.home, &store, loader(&store).store_id().await?).await };
            if let Err(fault) = promote.await {
                telemetry::chore_failed("note durable offsets", &fault);
            }
        }
    }

    /// One instance is enough. It is a task apart from the chores, which a flood of letters must not hold up.
    async fn index_letters(
        self: Arc<Self>,
        ready: impl Future<Output = Result<S>>,
        leads: Arc<AtomicBool>,
    ) -> Result<()> {
        let store = ready.await?;
        let mut indexer = LetterIndexer::new(self.timing.flush_time);
        loop {
            sleep(CHORES_EVERY).await;
            if leads.load(Ordering::Relaxed)
                && let Err(fault) = indexer.step(&self.home, &store).await
            {
                telemetry::chore_failed("index dead letters", &fault);
            }
        }
    }

    async fn watch_kafka(self: Arc<Self>, ready: impl Future<Output = Result<()>>) -> Result<()> {
        ready.await?;
        let curves = TopicPartition::new(&self.home.names.curves, 0);
        loop {
            self.health.set_up(Server::Kafka.name(), self.home.log.end(&curves).await.is_ok());
            sleep(PROBE_EVERY).await;
        }
    }

    /// Also tells `status` of a part that has yielded.
    async fn watch_store(self: Arc<Self>, ready: impl Future<Output = Result<S>>) -> Result<()> {
        let opened = ready.await?;
        let store = self.store.get_or_init(|| opened);
        let mut has_told = false;
        loop {
            let is_up = matches!(timeout(PROBE_EVERY * 2, store.id()).await, Ok(Ok(Some(_))));
            self.health.set_up(Server::Cassandra.name(), is_up);
            let notice = Notice { instance: self.instance.clone(), problem: self.health.problem() };
            if is_up && (has_told || !notice.problem.is_empty()) {
                has_told = store.save_notice(&notice).await.is_err() || !notice.problem.is_empty();
            }
            sleep(PROBE_EVERY).await;
        }
    }
}

pub async fn until(stop: CancellationToken, work: impl Future<Output = Result<()>>) -> Result<()> {
    stop.run_until_cancelled(work).await.unwrap_or(Ok(()))
}
