//! Reads, probes and metrics over HTTP. `schemas/openapi.json` describes every route.

mod connection;
mod error;
mod health;
mod reads;
mod server;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use error::ApiError;
pub use health::Health;
pub use server::serve;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use crate::pipeline::ports::Store;
use crate::telemetry::{self, Metrics};

const MAX_READS_AT_ONCE: usize = 512;
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// `store` is filled once Cassandra is reached. Without one, only probes and metrics are served.
pub fn router<S: Store>(
    store: Option<Arc<OnceLock<S>>>,
    token: Option<String>,
    health: Health,
    metrics: Metrics,
) -> Router {
    let mut router = Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .with_state(health)
        .route("/metrics", get(async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())));
    if let Some(store) = store {
        let reads = Router::new()
            .route("/v1/players/{id}", get(reads::player))
            .route("/v1/players/{id}/history", get(reads::history))
            .route_layer(from_fn_with_state(token.map(Arc::from), authorize))
            .route("/v1/curve", get(reads::curve))
            .route_layer(from_fn_with_state(Arc::new(Semaphore::new(MAX_READS_AT_ONCE)), bound))
            .route(
                "/openapi.json",
                get(async || ([(CONTENT_TYPE, "application/json")], include_str!("../../schemas/openapi.json"))),
            )
            .with_state(Arc::new(reads::Reads::new(store)));
        router = router.merge(reads.route_layer(from_fn(measure)));
    }
    router.fallback(async || ApiError::NotFound).method_not_allowed_fallback(async || ApiError::MethodNotAllowed)
}

async fn authorize(State(token): State<Option<Arc<str>>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given =
        header.and_then(|header| header.split_once(' ')).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let matches = |token: &str| given.is_some_and(|(_, given)| given.as_bytes().ct_eq(token.as_bytes()).into());
    if token.as_deref().is_none_or(matches) { Ok(next.run(request).await) } else { Err(ApiError::Unauthorized) }
}

async fn bound(State(room): State<Arc<Semaphore>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let Ok(_room) = room.try_acquire() else {
        telemetry::http_overloaded(&format!("{MAX_READS_AT_ONCE} reads are in progress, so one was refused"));
        return Err(ApiError::Overloaded);
    };
    tokio::time::timeout(READ_TIMEOUT, next.run(request)).await.map_err(|_| {
        telemetry::read_failed(&format_args!("no answer within {READ_TIMEOUT:?}"));
        ApiError::Unavailable
    })
}

async fn measure(route: MatchedPath, request: Request, next: Next) -> impl IntoResponse {
    let started = Instant::now();
    let response = next.run(request).await;
    telemetry::http_served(route.as_str(), response.status().as_u16(), started.elapsed());
    response
}
