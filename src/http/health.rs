//! The probes. A server that is down makes an instance unready, and never unhealthy: restarting
//! the instance would not help.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use schemars::JsonSchema;
use serde::Serialize;

use super::endpoint::Endpoint;
use crate::telemetry::Metrics;
pub use crate::telemetry::health::Health;

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Health")]
struct Liveness {
    ok: bool,
    stuck: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Readiness {
    ok: bool,
    /// `kafka`, `cassandra`, or both.
    missing: Vec<String>,
}

pub fn endpoints(health: Health, metrics: Metrics) -> [Endpoint; 3] {
    let metrics = get(async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render()));
    let alive = get(alive).with_state(health.clone());
    let ready = get(ready).with_state(health);
    [
        Endpoint::get("/healthz", "Fails when a loop is stuck, and not when a server is down.", alive)
            .gives::<Liveness>()
            .reply::<Liveness>(503, "Restart the instance."),
        Endpoint::get("/readyz", "Fails while the home Kafka cluster or Cassandra does not answer.", ready)
            .gives::<Readiness>()
            .reply::<Readiness>(503, "Says what is missing."),
        Endpoint::get("/metrics", "Metrics for Prometheus.", metrics).gives_other("text/plain"),
    ]
}

async fn alive(State(health): State<Health>) -> (StatusCode, Json<Liveness>) {
    let stuck = health.stuck();
    (verdict(&stuck), Json(Liveness { ok: stuck.is_empty(), stuck }))
}

async fn ready(State(health): State<Health>) -> (StatusCode, Json<Readiness>) {
    let missing = health.servers_down();
    (verdict(&missing), Json(Readiness { ok: missing.is_empty(), missing }))
}

fn verdict(wrong: &[String]) -> StatusCode {
    if wrong.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::ports::{Fault, Server};
    use crate::retry::RetryPolicy;

    #[tokio::test(start_paused = true)]
    async fn a_stuck_loop_is_unhealthy_and_one_that_waits_for_a_server_is_not() {
        let health = Health::default();
        let down = || async { Err::<(), _>(Fault::Unavailable(Server::Cassandra, "down".into())) };
        tokio::spawn(health.part("apply", "apply".into()).pulse.watch(RetryPolicy::Endless.retry(down)));
        tokio::time::sleep(Duration::from_secs(3600)).await;
        assert_eq!(alive(State(health.clone())).await.0, StatusCode::OK);

        tokio::spawn(health.part("route", "route eu".into()).pulse.watch(std::future::pending::<()>()));
        tokio::time::sleep(Duration::from_secs(121)).await;
        let (status, Json(body)) = alive(State(health)).await;
        assert_eq!(
            (status, body),
            (StatusCode::SERVICE_UNAVAILABLE, Liveness { ok: false, stuck: vec!["route eu".into()] })
        );
    }
}
