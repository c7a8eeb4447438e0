//! The running service: starts its parts, watches the servers, and stops everything together.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::app::App;
use crate::http::{self, Health};
use crate::pipeline::owner::{Limits, Owner};
use crate::pipeline::ports::{Log, Member, Outcome, Server, Store, TopicPartition};
use crate::pipeline::route;
use crate::telemetry::{self, Metrics};

const PROBE_EVERY: Duration = Duration::from_secs(2);
/// After a signal, a batch has this long to finish. Abandoning it is as safe as a crash.
const TIME_TO_FINISH: Duration = Duration::from_secs(4);
const TIME_TO_LEAVE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Route,
    Apply,
    Http,
}

pub struct Service {
    pub app: Arc<App>,
    /// `None` is all three.
    pub only: Option<Part>,
    pub listener: Option<TcpListener>,
    pub stop: CancellationToken,
}

impl Service {
    /// Each part starts once the servers that it needs are ready, so one that is down holds up no other.
    pub async fn run<S: Store>(
        self,
        kafka_ready: impl Future<Output = Outcome<()>> + Send + 'static,
        store_ready: impl Future<Output = Outcome<S>> + Send + 'static,
    ) -> Result<()> {
        let Self { app, only, listener, stop } = self;
        let runs = |part: Part| only.is_none_or(|only| only == part);
        let (health, metrics) = (Health::default(), Metrics::start(app.config.partitions)?);
        let (kafka_ready, store_ready) = (kafka_ready.boxed().shared(), store_ready.boxed().shared());
        let (mut tasks, store) = (JoinSet::<Outcome<()>>::new(), Arc::new(OnceLock::new()));

        if runs(Part::Route) || runs(Part::Apply) {
            health.set_up(Server::Kafka, false);
            tasks.spawn(until(stop.clone(), watch_kafka(app.clone(), kafka_ready.clone(), health.clone())));
        }
        if runs(Part::Apply) || runs(Part::Http) {
            health.set_up(Server::Cassandra, false);
            tasks.spawn(until(stop.clone(), watch_store(store_ready.clone(), store.clone(), health.clone())));
        }
        for feed in app.feeds.iter().filter(|_| runs(Part::Route)) {
            let (home, feed, ready, stop, health) =
                (app.home.clone(), feed.clone(), kafka_ready.clone(), stop.clone(), health.clone());
            tasks.spawn(async move {
                let Some(()) = stop.run_until_cancelled(ready).await.transpose()? else { return Ok(()) };
                let mut member = feed.log.join(&home.names.route_group(&feed.source), &feed.source.topics)?;
                let routing = health.watch(format!("route {}", feed.source.name)).watch(route::run(
                    &home,
                    &feed,
                    &mut member,
                    &stop,
                ));
                let ended = finish(routing, &stop).await;
                timeout(TIME_TO_LEAVE, member.leave()).await.ok();
                ended
            });
        }
        if runs(Part::Apply) {
            let (app, stop, health) = (app.clone(), stop.clone(), health.clone());
            tasks.spawn(async move {
                let ready = futures::future::try_join(kafka_ready, store_ready);
                let Some(((), store)) = stop.run_until_cancelled(ready).await.transpose()? else { return Ok(()) };
                let (format, limits) = (app.config.level_up_format, Limits::with_cache(app.config.cache_bytes));
                let owner = Owner { home: app.home.clone(), store, instance: Uuid::new_v4().into(), format, limits };
                let names = &app.home.names;
                let mut member = app.home.log.join(&names.apply_group(), std::slice::from_ref(&names.by_player))?;
                let ended = finish(health.watch("apply".into()).watch(owner.run(&mut member, &stop)), &stop).await;
                timeout(TIME_TO_LEAVE, member.leave()).await.ok();
                ended
            });
        }
        if let Some(listener) = listener {
            let router =
                http::router(runs(Part::Http).then_some(store), app.config.http.token.clone(), health, metrics.clone());
            let stop = stop.clone();
            tasks.spawn(async move { finish(http::serve(listener, router, stop.clone()).map(Ok), &stop).await });
        }
        tasks.spawn(until(stop.clone(), async move {
            loop {
                sleep(PROBE_EVERY).await;
                metrics.tidy();
            }
        }));

        // The first task to end, for whatever reason, ends them all.
        let mut outcome = Ok(());
        while let Some(ended) = tasks.join_next().await {
            stop.cancel();
            outcome = outcome.and(ended.map_err(anyhow::Error::from).and_then(|ended| Ok(ended?)));
        }
        outcome
    }
}

/// A token that SIGTERM or SIGINT cancels.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stop)
}

async fn until(stop: CancellationToken, work: impl Future<Output = Outcome<()>>) -> Outcome<()> {
    stop.run_until_cancelled(work).await.unwrap_or(Ok(()))
}

async fn finish(work: impl Future<Output = Outcome<()>>, stop: &CancellationToken) -> Outcome<()> {
    tokio::select! {
        ended = work => ended,
        () = stop.cancelled().then(|()| sleep(TIME_TO_FINISH)) => Ok(()),
    }
}

async fn watch_kafka(app: Arc<App>, ready: impl Future<Output = Outcome<()>>, health: Health) -> Outcome<()> {
    ready.await?;
    loop {
        health.set_up(Server::Kafka, app.home.log.end(&TopicPartition::new(&app.home.names.curves, 0)).await.is_ok());
        sleep(PROBE_EVERY).await;
    }
}

async fn watch_store<S: Store>(
    ready: impl Future<Output = Outcome<S>>,
    slot: Arc<OnceLock<S>>,
    health: Health,
) -> Outcome<()> {
    let opened = ready.await?;
    let store = slot.get_or_init(|| opened);
    loop {
        let probe = async { store.gaps(store.id().await.ok()??).await.ok() };
        let gaps = timeout(PROBE_EVERY * 2, probe).await.ok().flatten();
        health.set_up(Server::Cassandra, gaps.is_some());
        gaps.into_iter().for_each(|gaps| telemetry::gaps_open(gaps.len()));
        sleep(PROBE_EVERY).await;
    }
}
