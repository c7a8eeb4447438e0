//! The chore that keeps the activity log complete.

use std::time::Duration;

use tokio::time::sleep;

use super::{grants, settle};
use crate::control::Home;
use crate::ports::{Log, Store};
use crate::route::Feed;
use crate::telemetry;

const UPKEEP_EVERY: Duration = Duration::from_secs(5);

/// Keeps the log complete while nobody reads it: Kafka may let a grant expire, or be down when an auditor asks.
pub async fn keep_up<L: Log, S: Store>(home: &Home<L>, store: &S, grants: &Feed<L>) -> ! {
    loop {
        if let Err(fault) = grants::catch_up(home, store).await {
            telemetry::chore_failed("copy grants to the activity log", &fault);
        }
        if let Err(fault) = settle::settle_latest(home, store, grants).await {
            telemetry::chore_failed("settle pending activity", &fault);
        }
        sleep(UPKEEP_EVERY).await;
    }
}
