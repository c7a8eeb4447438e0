//! Moving the home to another datacenter or Kafka cluster.
//!
//! Offsets and transactions do not survive mirroring, so the new home starts from the standby's copy of the
//! keyspace, under a new store id. What that copy lacks comes from the sources and from a [`drain`].

pub mod drain;
mod plan;
mod take_over;

pub use plan::{Plan, TakeOver};

use std::time::Duration;

use crate::pipeline::Home;
use crate::pipeline::ports::{Log, Outcome, Store};
use crate::telemetry;

/// Has the standbys take a write, and notes whether they did.
pub async fn probe_standbys<L: Log, S: Store>(home: &Home<L>, store: &S) -> Outcome<()> {
    if store.standbys().await?.is_empty() {
        telemetry::standby_behind(Duration::ZERO);
        return Ok(());
    }
    let reached = store.reach_standbys().await.is_ok();
    let contact = store.contact().await?.after(reached, home.now());
    telemetry::standby_behind(contact.behind(home.now()).unwrap_or_default());
    store.save_contact(contact).await
}
