//! The probes. A server that is down makes an instance unready, and never unhealthy: restarting
//! the instance would not help.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::pipeline::ports::Server;
use crate::telemetry;
use crate::telemetry::pulse::Pulse;

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    loops: BTreeMap<String, Pulse>,
    servers_up: BTreeMap<&'static str, bool>,
}

impl Health {
    pub fn watch(&self, name: String) -> Pulse {
        self.known().loops.entry(name).or_insert_with(Pulse::start).clone()
    }

    pub fn set_up(&self, server: Server, up: bool) {
        self.known().servers_up.insert(server.name(), up);
        telemetry::server_probed(server.name(), up);
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock()
    }
}

pub async fn alive(State(health): State<Health>) -> (StatusCode, Json<Value>) {
    verdict(
        "stuck",
        health.known().loops.iter().filter(|(_, pulse)| pulse.is_stuck()).map(|(name, _)| name.as_str()).collect(),
    )
}

pub async fn ready(State(health): State<Health>) -> (StatusCode, Json<Value>) {
    verdict("missing", health.known().servers_up.iter().filter(|(_, up)| !**up).map(|(name, _)| *name).collect())
}

fn verdict(key: &str, wrong: Vec<&str>) -> (StatusCode, Json<Value>) {
    let status = if wrong.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "ok": wrong.is_empty(), key: wrong })))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::pipeline::ports::Fault;
    use crate::pipeline::retry::Patience;

    #[tokio::test(start_paused = true)]
    async fn a_stuck_loop_is_unhealthy_and_one_that_waits_for_a_server_is_not() {
        let health = Health::default();
        let down = || async { Err::<(), _>(Fault::Unavailable(Server::Cassandra, "down".into())) };
        tokio::spawn(health.watch("apply".into()).watch(Patience::Endless.retry(down)));
        tokio::time::sleep(Duration::from_secs(3600)).await;
        assert_eq!(alive(State(health.clone())).await.0, StatusCode::OK);

        tokio::spawn(health.watch("route eu".into()).watch(std::future::pending::<()>()));
        tokio::time::sleep(Duration::from_secs(121)).await;
        let (status, Json(body)) = alive(State(health)).await;
        assert_eq!((status, body), (StatusCode::SERVICE_UNAVAILABLE, json!({ "ok": false, "stuck": ["route eu"] })));
    }
}
