//! Watching the standby datacenters.

use std::time::Duration;

use crate::control::journal::Journal;
use crate::control::{Home, journal, standby};
use crate::group::membership::Timing;
use crate::ports::{Log, Result, Store};
use crate::telemetry;

/// Has the standbys take a write, and notes whether they did. `published` is for the next call.
pub async fn probe<L: Log, S: Store>(home: &Home<L>, store: &S, timing: Timing, published: &mut Journal) -> Result<()> {
    if store.standbys().await?.is_empty() {
        telemetry::standby_seen(Duration::ZERO, None);
        return Ok(());
    }
    let reached = store.reach_standbys().await.is_ok();
    // The probe may have brought the news of a take-over.
    standby::check_datacenter(store).await?;
    let before = store.contact().await?;
    let contact = if reached { before.reached(home.now()) } else { before.missed(home.now(), timing.silence()) };
    telemetry::standby_seen(contact.behind(home.now()).unwrap_or_default(), contact.unrepaired().map(|(from, _)| from));
    store.save_contact(contact).await?;
    publish_late_facts(home, store, published).await
}

/// Replication can bring a former home's last facts at any time, and an owner at work reads only the topic.
async fn publish_late_facts<L: Log, S: Store>(home: &Home<L>, store: &S, published: &mut Journal) -> Result<()> {
    let copy = Journal::copy(store).await?;
    let is_the_new_home = copy.last_move().is_some_and(|last| last.datacenter == store.datacenter());
    if is_the_new_home && copy.unfinished_move().is_none() && copy.facts != published.facts {
        let on_topic = Journal::on_topic(home).await?;
        journal::publish(home, &Vec::from_iter(&copy.facts - &on_topic.facts)).await?;
        *published = copy;
    }
    Ok(())
}
