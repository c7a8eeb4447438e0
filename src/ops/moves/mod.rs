//! Moving the home to another datacenter or Kafka cluster.
//!
//! Offsets and transactions do not survive mirroring, so the new home starts from the standby's copy of the
//! keyspace, under a new store id. What that copy lacks comes from the sources and from a [`drain`].

pub mod clusters;
pub mod drain;
mod plan;
mod take_over;

pub use plan::{Plan, TakeOver};

use std::time::Duration;

use crate::pipeline::Home;
use crate::pipeline::journal::{self, Journal};
use crate::pipeline::ports::{Log, Outcome, Store};
use crate::telemetry;

/// Has the standbys take a write, and notes whether they did. `published` is for the next call.
pub async fn probe_standbys<L: Log, S: Store>(home: &Home<L>, store: &S, published: &mut Journal) -> Outcome<()> {
    if store.standbys().await?.is_empty() {
        telemetry::standby_behind(Duration::ZERO);
        return Ok(());
    }
    let reached = store.reach_standbys().await.is_ok();
    let contact = store.contact().await?.after(reached, home.now());
    telemetry::standby_behind(contact.behind(home.now()).unwrap_or_default());
    store.save_contact(contact).await?;
    publish_late_facts(home, store, published).await
}

/// Replication can bring a former home's last facts at any time, and an owner at work reads only the topic.
async fn publish_late_facts<L: Log, S: Store>(home: &Home<L>, store: &S, published: &mut Journal) -> Outcome<()> {
    let copy = Journal::copy(store).await?;
    let is_the_new_home = copy.last_move().is_some_and(|last| last.datacenter == store.datacenter());
    if is_the_new_home && copy.unfinished_move().is_none() && copy.facts != published.facts {
        let on_topic = Journal::on_topic(home).await?;
        journal::publish(home, &Vec::from_iter(&copy.facts - &on_topic.facts)).await?;
        *published = copy;
    }
    Ok(())
}
