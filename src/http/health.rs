//! The probes. A server that is down makes an instance unready, and never unhealthy: restarting
//! the instance would not help.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

pub use crate::telemetry::health::Health;

pub async fn alive(State(health): State<Health>) -> (StatusCode, Json<Value>) {
    verdict("stuck", health.stuck())
}

pub async fn ready(State(health): State<Health>) -> (StatusCode, Json<Value>) {
    verdict("missing", health.servers_down())
}

fn verdict(key: &str, wrong: Vec<String>) -> (StatusCode, Json<Value>) {
    let status = if wrong.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "ok": wrong.is_empty(), key: wrong })))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::pipeline::ports::{Fault, Server};
    use crate::pipeline::retry::Patience;

    #[tokio::test(start_paused = true)]
    async fn a_stuck_loop_is_unhealthy_and_one_that_waits_for_a_server_is_not() {
        let health = Health::default();
        let down = || async { Err::<(), _>(Fault::Unavailable(Server::Cassandra, "down".into())) };
        tokio::spawn(health.part("apply", "apply".into()).pulse.watch(Patience::Endless.retry(down)));
        tokio::time::sleep(Duration::from_secs(3600)).await;
        assert_eq!(alive(State(health.clone())).await.0, StatusCode::OK);

        tokio::spawn(health.part("route", "route eu".into()).pulse.watch(std::future::pending::<()>()));
        tokio::time::sleep(Duration::from_secs(121)).await;
        let (status, Json(body)) = alive(State(health)).await;
        assert_eq!((status, body), (StatusCode::SERVICE_UNAVAILABLE, json!({ "ok": false, "stuck": ["route eu"] })));
    }
}
