//! Waiting for the owners of the by-player partitions, by watching their checkpoints.

use uuid::Uuid;

use super::countdown::{Countdown, Stuck};
use crate::control::Home;
use crate::control::journal::Journal;
use crate::ops::{OnProgress, loader};
use crate::ports::{Fault, Interruption, Log, Result, StateName, Store};
use crate::primitives::StoreId;
use crate::retry::RetryPolicy;

/// The topics' ids are read again after this many looks at the checkpoints.
const LOOKS_FOR_EACH_AT_TOPICS: usize = 10;

/// Returns once everything now in the by-player topic is applied and committed, and says in which store.
pub async fn applied<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<StoreId> {
    Ok(applied_or_stuck(home, store, progress).await??)
}

pub async fn applied_or_stuck<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    progress: OnProgress<'_>,
) -> Result<Result<StoreId, Stuck>> {
    // After a repartition, an owner may have sent a record on to another, past the end that was waited for.
    let mut count_before = None;
    loop {
        let applied = owners(home, store, Until::Applied, progress).await?;
        let current = following(home, store).await?;
        if applied.is_err() || !current.topology.repartitioned || count_before == Some(current.partitions) {
            return Ok(applied);
        }
        count_before = Some(current.partitions);
    }
}

async fn following<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Home<L>> {
    Ok(home.following(&RetryPolicy::BRIEF.retry(|| Journal::copy(store)).await?))
}

/// Returns once every partition has had an owner, which has recorded its gaps.
pub async fn recovered<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<StoreId> {
    Ok(owners(home, store, Until::Recovered, progress).await??)
}

/// Returns once every partition's marks have caught up with its level-ups.
pub async fn marked<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<StoreId> {
    Ok(owners(home, store, Until::Marked, progress).await??)
}

/// Returns once what this closing of gaps, or end of a pause, has set free is announced.
pub async fn walked<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    closing: Uuid,
    progress: OnProgress<'_>,
) -> Result<StoreId> {
    Ok(owners(home, store, Until::Walked(closing), progress).await??)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    Applied,
    Recovered,
    Marked,
    Walked(Uuid),
}

async fn owners<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    until: Until,
    progress: OnProgress<'_>,
) -> Result<Result<StoreId, Stuck>> {
    let mut countdown = match until {
        Until::Applied => Countdown::new("applying", "records", progress),
        Until::Recovered | Until::Marked => Countdown::new("applying", "partitions", progress),
        Until::Walked(_) => Countdown::new("announcing", "partitions", progress),
    };
    let home = &following(home, store).await?;
    let topics = || RetryPolicy::BRIEF.retry(|| home.topic_ids());
    let epoch = RetryPolicy::BRIEF.retry(|| home.epoch()).await?;
    let known = topics().await?;
    let ends = home.extents(&home.names.by_player).await?;
    let pair = (known[&home.names.by_player], known[&home.names.level_up]);
    for look in 1.. {
        let id = loader(store).store_id().await?;
        let mut checkpoints = RetryPolicy::BRIEF.retry(|| store.checkpoints(id)).await?;
        checkpoints.retain(|_, checkpoint| checkpoint.topics.is_none_or(|topics| topics == pair));
        let incarnation = RetryPolicy::BRIEF.retry(|| home.incarnation(store)).await?;
        if incarnation.kafka != epoch {
            // What is waited for may be lost.
            return Err(Fault::Interrupted(Interruption::ServerRestarted));
        }
        for checkpoint in checkpoints.values_mut() {
            if checkpoint.incarnation.is_some_and(|saved| incarnation.has_restarted_since(&saved)) {
                checkpoint.rewind();
            }
        }
        let mut remaining = 0;
        let mut sign_of_life = 0;
        let mut held_by = None;
        for (partition, extent) in ends.iter().filter(|(partition, _)| partition.number < home.partitions as i32) {
            let checkpoint = checkpoints.remove(&partition.number).unwrap_or_default();
            let left = match until {
                Until::Applied => (extent.end - checkpoint.input).max(0),
                Until::Recovered => checkpoint.report.is_none().into(),
                Until::Marked => checkpoint.state().is_none_or(|state| state == StateName::Recovering).into(),
                Until::Walked(closing) => (!checkpoint.closings_walked.contains(&closing)).into(),
            };
            remaining += left;
            match checkpoint.report {
                _ if left == 0 => {}
                Some(report) if report.state == StateName::Blocked => {
                    held_by = Some(format!("{partition} is blocked: {}", report.cause))
                }
                // An owner does not walk while a gap is open, however long it runs.
                Some(report) if report.state == StateName::Gapped && until != Until::Applied => {
                    held_by = Some(format!("{partition} has another gap: run status"));
                }
                // An owner that is busy with something else still saves checkpoints.
                _ => {
                    sign_of_life +=
                        checkpoint.saved_at.millis() + checkpoint.marked.level_up + checkpoint.marked.revoked
                }
            }
        }
        match countdown.done(remaining, sign_of_life).await {
            Ok(true) => return Ok(Ok(id)),
            Ok(false) => {}
            Err(stuck) => return Ok(Err(held_by.map_or(stuck, Stuck))),
        }
        if look % LOOKS_FOR_EACH_AT_TOPICS == 0 && topics().await? != known {
            break;
        }
    }
    Err(Fault::Fatal("one of our topics was deleted and made again meanwhile: run status".into()))
}
