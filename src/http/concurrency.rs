//! A limit on how many requests of one kind run at once, so that no kind crowds out another.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::routing::MethodRouter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::ApiError;
use crate::telemetry;

#[derive(Clone)]
pub struct ConcurrencyLimit {
    permits: Arc<Semaphore>,
    when_full: Arc<str>,
}

impl ConcurrencyLimit {
    pub fn new(permits: usize, what: &str) -> Self {
        let when_full = format!("{permits} {what} are in progress, so one was refused").into();
        Self { permits: Arc::new(Semaphore::new(permits)), when_full }
    }

    pub fn enter(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.permits.clone().try_acquire_owned().map_err(|_| {
            telemetry::http_overloaded(&self.when_full);
            ApiError::Overloaded
        })
    }

    /// Puts the route under this limit, and under a timeout.
    pub fn limit(&self, route: MethodRouter, timeout: Duration) -> MethodRouter {
        let limit = self.clone();
        route.route_layer(from_fn(move |request: Request, next: Next| {
            let permit = limit.enter();
            async move {
                let _permit = permit?;
                tokio::time::timeout(timeout, next.run(request)).await.map_err(|_| {
                    telemetry::read_failed(&format_args!("no answer within {timeout:?}"));
                    ApiError::Unavailable
                })
            }
        }))
    }
}
