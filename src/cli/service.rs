//! Wires the service to HTTP and metrics.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::app::App;
use super::backend::Backend;
use crate::apply::owner::Limits;
use crate::group::membership::{Timing, finish};
use crate::http::{Health, Servers, StaffApi, Users};
use crate::ops::activity;
use crate::ports::{self, Store};
use crate::service::{Only, PROBE_EVERY, until};
use crate::telemetry::Metrics;
use crate::{http, service};

pub struct Service<B: Backend> {
    pub app: Arc<App<B>>,
    /// `None` is all three.
    pub only: Option<Only>,
    pub listener: Option<TcpListener>,
    /// Whether the console needs no sign-in on loopback.
    pub is_demo: bool,
    pub stop: CancellationToken,
}

impl<B: Backend> Service<B> {
    pub async fn run<S: Store>(
        self,
        kafka_ready: impl Future<Output = ports::Result<()>> + Send + 'static,
        store_ready: impl Future<Output = ports::Result<S>> + Send + 'static,
    ) -> Result<()> {
        let Self { app, only, listener, is_demo, stop } = self;
        let health = Health::default();
        let metrics = start_metrics(&app.config.name, app.config.partitions)?;
        let service = service::Service {
            home: app.home.clone(),
            grants: app.grants.clone(),
            sources: app.sources.clone(),
            only,
            instance: Uuid::new_v4().into(),
            format: app.config.level_up_format,
            publishes_progress: app.config.publishes_progress,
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
                        activity::keep_up(&app.home, store, &app.grants).await;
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

/// A process has one recorder of metrics, which all its services share.
fn start_metrics(deployment: &str, partitions: u32) -> Result<Metrics> {
    static STARTED: Mutex<Option<Metrics>> = Mutex::new(None);
    let mut started = STARTED.lock();
    match &*started {
        Some(metrics) => Ok(metrics.clone()),
        None => Ok(started.insert(Metrics::start(deployment, partitions)?).clone()),
    }
}
