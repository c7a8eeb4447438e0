//! The running service: starts its parts, watches the servers, and stops everything together.

mod chores;
mod curve_timer;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, Shared, try_join};
use futures::{FutureExt, TryFutureExt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::chores::Chores;
use self::curve_timer::CurveTimer;
use crate::apply::Apply;
use crate::apply::owner::{Limits, Owner};
use crate::control::{Home, journal};
use crate::group::membership;
use crate::group::membership::Timing;
use crate::ops::source_offsets;
use crate::ports::{Fault, Log, Notice, Result, Server, Store, TopicPartition};
use crate::retry::RetryPolicy;
use crate::route::{Feed, Route};
use crate::telemetry::health::Health;
use crate::wire::Format;

pub const PROBE_EVERY: Duration = Duration::from_secs(2);
const LAST_CHORE_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Only {
    Route,
    Apply,
    Http,
}

pub struct Service<L, S> {
    pub home: Home<L>,
    pub grants: Feed<L>,
    pub sources: Vec<Feed<L>>,
    /// `None` is all three.
    pub only: Option<Only>,
    /// Unique among running processes.
    pub instance: String,
    pub format: Format,
    pub publishes_progress: bool,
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
        let both_ready = try_join(kafka_ready.clone(), store_ready.clone()).map(|ready| Ok(ready?.1));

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
        for feed in service.feeds().into_iter().filter(|_| runs(Only::Route)) {
            tasks.spawn(service.clone().route(feed, current_home.clone(), store_ready.clone()));
        }
        if runs(Only::Apply) {
            let leads = Arc::<AtomicBool>::default();
            tasks.spawn(service.clone().apply(try_join(current_home.clone(), store_ready.clone()), leads.clone()));
            tasks.spawn(until(service.stop.clone(), service.clone().do_chores(both_ready, leads)));
        }
        // Last, or a probe could find no server down because none is being watched yet.
        tasks.extend(others);

        // The first task to end, for whatever reason, ends them all.
        let mut outcome = Ok(());
        while let Some(ended) = tasks.join_next().await {
            service.stop.cancel();
            outcome = outcome.and(ended.unwrap_or_else(|panic| Err(Fault::Fatal(panic.to_string()))));
        }
        // If the group's offsets expire before the next start, this note shows that the last records were not lost.
        if let Some(store) = service.store.get().filter(|_| runs(Only::Apply) && outcome.is_ok()) {
            timeout(LAST_CHORE_WITHIN, source_offsets::note(&service.home, store, &service.feeds(), &mut None))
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
            let Self { format, publishes_progress, limits, timing, .. } = *self;
            Apply::start(Owner { home, store, instance, format, publishes_progress, limits, leads }, timing)
        };
        let Some(apply) = self.stop.run_until_cancelled(ready.and_then(start)).await.transpose()? else {
            return Ok(());
        };
        let health = self.health.part("apply", "apply".into());
        health.pulse.watch(membership::run(apply, self.timing, &health, &self.stop)).await
    }

    async fn do_chores(self: Arc<Self>, ready: impl Future<Output = Result<S>>, leads: Arc<AtomicBool>) -> Result<()> {
        let store = ready.await?;
        let grants = self.grants.clone();
        Chores { home: self.home.clone(), store, grants, feeds: self.feeds(), timing: self.timing, leads }.run().await;
        Ok(())
    }

    fn feeds(&self) -> Vec<Feed<L>> {
        std::iter::once(&self.grants).chain(&self.sources).cloned().collect()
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
