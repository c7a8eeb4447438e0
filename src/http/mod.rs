//! HTTP: reads for game servers, the routes and pages of the console, probes and metrics.
//! Each route is an [`Endpoint`], from which both the router and the OpenAPI document are made.

mod concurrency;
mod connection;
mod cookie;
mod endpoint;
mod error;
mod guesses;
mod health;
mod input;
mod matches;
mod openapi;
mod pages;
mod reader;
mod reads;
mod server;
mod session;
mod session_store;
mod staff;
mod staff_api;
mod users;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{MatchedPath, Request};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use endpoint::Endpoint;
use error::ApiError;
pub use health::Health;
pub use server::serve;
pub use staff_api::{Servers, StaffApi};
pub use users::Users;

use crate::ports::{Log, Store};
use crate::telemetry;
use crate::telemetry::Metrics;

/// Without an `api`, only probes and metrics are served.
pub fn router<L: Log, S: Store>(api: Option<StaffApi<L, S>>, health: Health, metrics: Metrics) -> Router {
    let probes = health::endpoints(health, metrics);
    let mut router = endpoint::router(&probes);
    if let Some(api) = api.map(Arc::new) {
        let reads = reads::endpoints(&api);
        let for_users = [session::endpoints(&api), staff::endpoints(&api)].concat();
        let itself =
            Endpoint::get("/openapi.json", "This document.", Default::default()).gives_other("application/json");
        let document = Bytes::from(openapi::document(reads.iter().chain(&for_users).chain(&probes).chain([&itself])));
        let mut measured = endpoint::router(&reads)
            .route(itself.path, get(async move || ([(CONTENT_TYPE, "application/json")], document)));
        if api.users.are_any() {
            measured = measured.merge(endpoint::router(&for_users)).merge(pages::router(&api));
        }
        router = router.merge(measured.route_layer(from_fn(measure)));
    }
    let not_found = || {
        ApiError::NotFound(
            "there is no such route; /openapi.json lists them, and those for users need an http.user".into(),
        )
    };
    router
        .fallback(async move || not_found())
        .method_not_allowed_fallback(async || ApiError::MethodNotAllowed)
        .layer(from_fn(input::discard_unread))
        .layer(map_response(mark_as_ours))
}

/// An SSO proxy whose session has ended answers in our place, often with 200 and its own login page.
/// The console's script tells the two apart by this header.
async fn mark_as_ours(response: Response) -> impl IntoResponse {
    ([("x-xpledger", "1")], response)
}

async fn measure(route: MatchedPath, request: Request, next: Next) -> impl IntoResponse {
    let started = Instant::now();
    let response = next.run(request).await;
    telemetry::http_served(route.as_str(), response.status().as_u16(), started.elapsed());
    response
}
