//! Wires the service to HTTP, metrics and signals.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::app::App;
use crate::apply::owner::Limits;
use crate::group::membership::{Timing, finish};
use crate::http::{Health, Servers, StaffApi, Users};
use crate::ops::activity;
use crate::ports::{self, Store};
use crate::service::{Only, PROBE_EVERY, until};
use crate::telemetry::Metrics;
use crate::{http, service};

pub struct Service {
    pub app: Arc<App>,
    /// `None` is all three.
    pub only: Option<Only>,
    pub listener: Option<TcpListener>,
    /// Whether the console needs no sign-in on loopback.
    pub is_demo: bool,
    pub stop: CancellationToken,
}

impl Service {
    pub async fn run<S: Store>(
        self,
        kafka_ready: impl Future<Output = ports::Result<()>> + Send + 'static,
        store_ready: impl Future<Output = ports::Result<S>> + Send + 'static,
    ) -> Result<()> {
        let Self { app, only, listener, is_demo, stop } = self;
        let health = Health::default();
        let metrics = Metrics::start(app.config.partitions)?;
        let service = service::Service {
            home: app.home.clone(),
            feeds: app.feeds(),
            only,
            instance: Uuid::new_v4().into(),
            format: app.config.level_up_format,
            limits: Limits::with_cache(app.config.cache_bytes),
            timing: Timing::default(),
            health: health.clone(),
            store: Arc::default(),
            stop: stop.clone(),
        };
        let mut others = Vec::new();
        if let Some(listener) = listener {
            let servers = Servers {
                home: app.home.clone(),
                grants: app.grants.clone(),
                sources: app.sources.clone(),
                store: service.store.clone(),
            };
            let users = Users::new(&app.config.http, &app.config.name, is_demo, app.home.clock);
            let api = only.is_none_or(|only| only == Only::Http).then(|| StaffApi::new(servers, users, stop.clone()));
            let router = http::router(api, health, metrics.clone());
            let stop = stop.clone();
            others
                .push(async move { finish(http::serve(listener, router, stop.clone()).map(Ok), &stop).await }.boxed());
        }
        if only.is_none_or(|only| only == Only::Apply) {
            let app = app.clone();
            let store = service.store.clone();
            let keep_activity_up = async move {
                loop {
                    sleep(PROBE_EVERY).await;
                    if let Some(store) = store.get() {
                        activity::keep_up(&app.home, store, app.grants()).await;
                    }
                }
            };
            others.push(until(stop.clone(), keep_activity_up).boxed());
        }
        let tidy = async move {
            loop {
                sleep(PROBE_EVERY).await;
                metrics.tidy();
            }
        };
        others.push(until(stop, tidy).boxed());
        Ok(service.run(kafka_ready, store_ready, others).await?)
    }
}

/// A token that SIGTERM or SIGINT cancels.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stop)
}
