//! A grant, a retry or an erasure is *pending* from when it is in Kafka until an instance has applied it.

use std::time::Duration;

use tokio::time::timeout;

use crate::control::Home;
use crate::ops::{loader, wait};
use crate::ports::{Log, Result, Store};
use crate::route::Feed;
use crate::wire::activity::SentTo;

/// Enough for Route's commit and then an owner's checkpoint.
const WAIT_FOR_OWNERS: Duration = Duration::from_secs(4);
/// With no owner at work, there is only time to see whether nothing waits.
const ONE_LOOK: Duration = Duration::from_secs(1);
/// An owner saves a checkpoint about once a second.
const OWNER_IS_GONE_AFTER: Duration = Duration::from_secs(10);

/// Whether every grant and every by-player record that has been sent is applied, after a short wait for it.
/// A server that fails leaves that unknown, which is a no.
pub async fn is_all_applied<L: Log, S: Store>(home: &Home<L>, store: &S, grants: &Feed<L>) -> bool {
    let longest_wait = match timeout(WAIT_FOR_OWNERS, has_owners(home, store)).await {
        Ok(Ok(true)) => WAIT_FOR_OWNERS,
        Ok(Ok(false)) => ONE_LOOK,
        Ok(Err(_)) | Err(_) => return false,
    };
    let applied = async {
        wait::routed(home, grants, &|_, _| ()).await?;
        wait::applied(home, store, &|_, _| ()).await
    };
    matches!(timeout(longest_wait, applied).await, Ok(Ok(_)))
}

async fn has_owners<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<bool> {
    let checkpoints = store.checkpoints(loader(store).store_id().await?).await?;
    Ok(checkpoints.values().any(|checkpoint| home.now().since(checkpoint.saved_at) < OWNER_IS_GONE_AFTER))
}

/// Where records that are sent to the by-player topic from now on will be.
pub async fn next_in_by_player<L: Log>(home: &Home<L>) -> Result<SentTo> {
    let epoch = Some(home.epoch().await?);
    let topic = home.topic_id(&home.names.by_player).await?;
    let extents = home.extents(&home.names.by_player).await?;
    let ends = extents.into_iter().map(|(partition, extent)| (partition.number, extent.end)).collect();
    Ok(SentTo { topic, ends, epoch })
}

/// Whether the topic is sure to have all that was sent there, so that an owner who is past it has not missed it.
pub async fn is_retained<L: Log>(home: &Home<L>, SentTo { topic, ends, epoch }: &SentTo) -> Result<bool> {
    let now = home.extents(&home.names.by_player).await?;
    let are_kept = ends.iter().all(|(number, end)| now.get(&home.input(*number)).is_some_and(|now| now.start <= *end));
    let epoch_now = home.epoch().await?;
    Ok(are_kept
        && epoch.is_none_or(|epoch| epoch == epoch_now)
        && home.topic_id(&home.names.by_player).await? == *topic)
}
