//! The route that waits for a match to be applied. It watches the ledger, so any instance can serve it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::error::ApiError;
use super::input::{Parameters, accepted, parse};
use super::reader::Reads;
use crate::ledger::Kind;
use crate::ops::read;
use crate::ops::read::MatchView;
use crate::ports::Store;
use crate::primitives::{EventId, PlayerId, Time};

pub const MAX_WAIT: Duration = Duration::from_secs(10);
/// Each waiter looks this often at most.
const LOOK_EVERY: Duration = Duration::from_millis(4);
/// All of them together look once in this time, so that a crowd of waiters costs Cassandra no more than a few.
const ONE_LOOK_IN: Duration = Duration::from_micros(500);

static WAITERS: AtomicU32 = AtomicU32::new(0);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchParameters {
    /// As in the match: RFC 3339, with a + percent-encoded.
    ended_at: String,
    /// How long to wait for the match, such as 2s or 500ms. It is 0s by default, and at most 10s.
    wait: Option<String>,
}

pub async fn result<S: Store>(
    State(reads): State<Arc<Reads<S>>>,
    path: Result<Path<(String, String)>, PathRejection>,
    parameters: Parameters<MatchParameters>,
) -> Result<Json<MatchView>, ApiError> {
    let Path((player, id)) = path.map_err(|error| ApiError::BadRequest(error.body_text()))?;
    let player: PlayerId = parse("the player id", &player)?;
    let id: EventId = parse("the match id", &id)?;
    let MatchParameters { ended_at, wait } = accepted(parameters)?;
    let ended_at: Time = parse("ended_at", &ended_at)?;
    let wait = wait.map_or(Some(Duration::ZERO), |wait| humantime::parse_duration(&wait).ok());
    let too_long = || ApiError::BadRequest("wait must be a time of at most 10s, such as 2s or 500ms".into());
    let deadline = Instant::now() + wait.filter(|wait| *wait <= MAX_WAIT).ok_or_else(too_long)?;

    let loader = reads.loader()?;
    let waiter = Waiter::new();
    // The whole second, in case the game has kept the time more coarsely than it sent it.
    let second = ended_at.millis() - ended_at.millis() % 1000;
    while Instant::now() < deadline {
        let events = loader.events(&player, Time::from_millis(second)..Time::from_millis(second + 1000)).await?;
        if events.iter().any(|event| event.kind == Kind::Match && event.id == id) {
            break;
        }
        sleep(waiter.pause().min(deadline.duration_since(Instant::now()))).await;
    }
    drop(waiter);
    let (curves, changes) = futures::join!(reads.curves(), read::match_changes(&loader, &player, &id, ended_at.day()));
    let changes = Some(changes?).filter(|changes| !changes.is_empty()).ok_or(ApiError::NotApplied)?;
    Ok(Json(MatchView::new(player, id, changes, read::in_force(&*curves?, None)?)))
}

/// Counts itself among the waiters for as long as it lives.
struct Waiter;

impl Waiter {
    fn new() -> Self {
        WAITERS.fetch_add(1, Ordering::Relaxed);
        Self
    }

    fn pause(&self) -> Duration {
        LOOK_EVERY.max(ONE_LOOK_IN * WAITERS.load(Ordering::Relaxed))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        WAITERS.fetch_sub(1, Ordering::Relaxed);
    }
}
