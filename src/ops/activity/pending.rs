//! A grant, a retry or an erasure is *pending* from when it is in Kafka until an instance has applied it.
//! Whoever sees that all which Kafka held has been applied may mark the records that were pending before as done.

use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

use super::grants::details;
use super::search::latest;
use crate::control::Home;
use crate::ledger::Erased;
use crate::ops::{loader, wait};
use crate::ports::{Log, Result, Store};
use crate::route::Feed;
use crate::store::load::run_concurrently;
use crate::wire::activity::{Activity, SentTo, State, Via};

/// Enough for Route's commit and then an owner's checkpoint.
const WAIT_FOR_OWNERS: Duration = Duration::from_secs(4);
/// With no owner at work, there is only time to see whether nothing waits.
const ONE_LOOK: Duration = Duration::from_secs(1);
/// An owner saves a checkpoint about once a second.
const OWNER_IS_GONE_AFTER: Duration = Duration::from_secs(10);
/// Older records are settled when somebody lists them.
const SETTLED_FOR: Duration = Duration::from_secs(30 * 86_400);
const RECORDS_AT_ONCE: usize = 100;

/// Whether every grant and every by-player record that has been sent is applied, after a short wait for it.
/// A server that fails leaves that unknown, which is a no.
pub async fn is_all_applied<L: Log, S: Store>(home: &Home<L>, store: &S, grants: &Feed<L>) -> bool {
    let retry_policy = match timeout(WAIT_FOR_OWNERS, has_owners(home, store)).await {
        Ok(Ok(true)) => WAIT_FOR_OWNERS,
        Ok(Ok(false)) => ONE_LOOK,
        Ok(Err(_)) | Err(_) => return false,
    };
    let applied = async {
        wait::routed(home, grants, &|_, _| ()).await?;
        wait::applied(home, store, &|_, _| ()).await
    };
    matches!(timeout(retry_policy, applied).await, Ok(Ok(_)))
}

async fn has_owners<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<bool> {
    let checkpoints = store.checkpoints(loader(store).store_id().await?).await?;
    Ok(checkpoints.values().any(|checkpoint| home.now().since(checkpoint.saved_at) < OWNER_IS_GONE_AFTER))
}

/// Where records that are sent to the by-player topic from now on will be.
pub async fn next_in_by_player<L: Log>(home: &Home<L>) -> Result<SentTo> {
    let topic = home.topic_id(&home.names.by_player).await?;
    let extents = home.extents(&home.names.by_player).await?;
    Ok(SentTo { topic, ends: extents.into_iter().map(|(partition, extent)| (partition.number, extent.end)).collect() })
}

/// Whether the topic still has all that was sent there, so that an owner who is past it has not missed it.
pub async fn is_retained<L: Log>(home: &Home<L>, SentTo { topic, ends }: &SentTo) -> Result<bool> {
    let now = home.extents(&home.names.by_player).await?;
    let are_kept = ends.iter().all(|(number, end)| now.get(&home.input(*number)).is_some_and(|now| now.start <= *end));
    Ok(are_kept && home.topic_id(&home.names.by_player).await? == *topic)
}

/// Ends those of the records that are pending, here and in the store, if they have been applied.
pub(super) async fn settle<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    grants: &Feed<L>,
    records: &mut [Activity],
) -> Result<()> {
    let mut pending: Vec<_> = records.iter_mut().filter(|record| record.state == State::Pending).collect();
    if pending.is_empty() || !is_all_applied(home, store, grants).await {
        return Ok(());
    }
    // Ours were checked before they were sent. Route may have refused another tool's.
    let unchecked =
        Vec::from_iter(pending.iter().filter(|record| record.via == Via::Topic).map(|record| Activity::clone(record)));
    let details = details(home, store, &unchecked, None, &Erased::default()).await?;
    for record in &mut pending {
        record.state = match record.sent_to.take() {
            _ if details.get(&record.id).is_some_and(|details| details.is_refused) => State::Failed,
            Some(sent_to) if !is_retained(home, &sent_to).await? => State::Failed,
            _ => State::Done,
        };
    }
    run_concurrently(pending.iter().map(|record| store.save_activity(record)).collect()).await.map(drop)
}

/// Goes back through the log for as long as it finds records that are pending.
pub(super) async fn settle_latest<L: Log, S: Store>(home: &Home<L>, store: &S, grants: &Feed<L>) -> Result<()> {
    let mut before = Uuid::max();
    loop {
        let now = home.now();
        let mut records = latest(store, now.before(SETTLED_FOR)..now, before, RECORDS_AT_ONCE).await?;
        let is_pending = |record: &Activity| record.state == State::Pending;
        let had_pending = records.iter().any(is_pending);
        settle(home, store, grants, &mut records).await?;
        match records.last() {
            Some(last) if had_pending && !records.iter().any(is_pending) => before = last.id,
            _ => return Ok(()),
        }
    }
}
