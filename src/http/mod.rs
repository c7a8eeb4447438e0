//! Reads, probes and metrics over HTTP. `schemas/openapi.json` describes every route.

mod connection;
mod error;
mod health;
mod matches;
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
const MAX_WAITERS: usize = 1024;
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
        let authorize = from_fn_with_state(token.map(Arc::from), authorize);
        let waiters = Router::new()
            .route("/v1/players/{id}/matches/{match_id}", get(matches::result))
            .route_layer(from_fn_with_state(Room::new(MAX_WAITERS, "waits for a match", matches::MAX_WAIT), bound))
            .route_layer(authorize.clone());
        let reads = Router::new()
            .route("/v1/players", get(reads::players))
            .route("/v1/players/{id}", get(reads::player))
            .route("/v1/players/{id}/history", get(reads::history))
            .route_layer(authorize)
            .route("/v1/curve", get(reads::curve))
            .route("/v1/curves", get(reads::curves))
            .route_layer(from_fn_with_state(Room::new(MAX_READS_AT_ONCE, "reads", Duration::ZERO), bound))
            .merge(waiters)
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

/// The places for one kind of request, so that it crowds out no other.
struct Room {
    places: Semaphore,
    when_full: String,
    timeout: Duration,
}

impl Room {
    fn new(places: usize, what: &str, longest_wait: Duration) -> Arc<Self> {
        let when_full = format!("{places} {what} are in progress, so one was refused");
        Arc::new(Self { places: Semaphore::new(places), when_full, timeout: READ_TIMEOUT + longest_wait })
    }
}

async fn bound(State(room): State<Arc<Room>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let Ok(_place) = room.places.try_acquire() else {
        telemetry::http_overloaded(&room.when_full);
        return Err(ApiError::Overloaded);
    };
    tokio::time::timeout(room.timeout, next.run(request)).await.map_err(|_| {
        telemetry::read_failed(&format_args!("no answer within {:?}", room.timeout));
        ApiError::Unavailable
    })
}

async fn measure(route: MatchedPath, request: Request, next: Next) -> impl IntoResponse {
    let started = Instant::now();
    let response = next.run(request).await;
    telemetry::http_served(route.as_str(), response.status().as_u16(), started.elapsed());
    response
}
