//! The places for one kind of request, so that it crowds out no other.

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
    places: Arc<Semaphore>,
    when_full: Arc<str>,
}

impl ConcurrencyLimit {
    pub fn new(places: usize, what: &str) -> Self {
        let when_full = format!("{places} {what} are in progress, so one was refused").into();
        Self { places: Arc::new(Semaphore::new(places)), when_full }
    }

    pub fn enter(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            telemetry::http_overloaded(&self.when_full);
            ApiError::Overloaded
        })
    }

    /// The route answers in this room, and within this time.
    pub fn holds(&self, route: MethodRouter, timeout: Duration) -> MethodRouter {
        let room = self.clone();
        route.route_layer(from_fn(move |request: Request, next: Next| {
            let place = room.enter();
            async move {
                let _place = place?;
                tokio::time::timeout(timeout, next.run(request)).await.map_err(|_| {
                    telemetry::read_failed(&format_args!("no answer within {timeout:?}"));
                    ApiError::Unavailable
                })
            }
        }))
    }
}
