//! Raising the partition count. All that it takes is more partitions and one fact in the journal, so there
//! is no state in which an interruption could leave it. Owners and Route do the rest when they hear of it.

use super::{OnProgress, loader, topics, wait};
use crate::apply::recover::survey;
use crate::config::MAX_PARTITIONS;
use crate::control::journal::{GapKind, Gaps, Journal};
use crate::control::{Home, journal, standby};
use crate::ports::{Checkpoint, Fault, Log, Result, Store};
use crate::wire::journal::Fact;

/// Returns once owners are applying under the new count, and says whether it was lower before.
pub async fn run<L: Log, S: Store>(home: &Home<L>, store: &S, count: u32, progress: OnProgress<'_>) -> Result<bool> {
    let refuse = |why: String| Err(Fault::Fatal(format!("nothing was changed, because {why}")));
    standby::check_datacenter(store).await?;
    let before = survey(home, store).await?;
    let present = home.following(&before.journal).partitions;
    if !(present..=MAX_PARTITIONS).contains(&count) {
        return refuse(format!(
            "there are {present} partitions, and the count can only be raised, up to {MAX_PARTITIONS}"
        ));
    }
    if count > present {
        let applied_in = wait::applied(home, store, progress).await?;
        let now = survey(home, store).await?;
        let Gaps { open, closings, .. } = now.gaps();
        // An owner of the first release makes no report, and would never hear of the change.
        let is_ready = |its: Checkpoint| its.report.is_some() && closings.is_subset(&its.closings_walked);
        let are_ready = now.extents.keys().all(|number| is_ready(now.checkpoint(*number)));
        if !are_ready || !open.is_empty() || [applied_in, now.store_id] != [before.store_id; 2] {
            return refuse("every partition must be live under this version of xpledger: run status".into());
        }
        topics::grow(home, count).await?;
        journal::record(home, store, &[Fact::Repartitioned { count, store: before.store_id }]).await?;
    }
    // The first release knows the count from here alone, and now refuses to start.
    store.give_id(before.store_id, Some(before.store_id), count).await?;
    // An interrupted run may have told only one side.
    Journal::sync(home, store, before.store_id, &before.topics).await?;
    wait::marked(home, store, progress).await?;
    wait::applied(home, store, progress).await?;
    Ok(count > present)
}

/// Closes the gap of a store that was made after a repartition. Its refill meets players' records and level-ups
/// in partitions that are no longer theirs, so no owner's totals and marks are whole until all have finished.
pub async fn close_gap<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<Option<Fact>> {
    let store_id = loader(store).store_id().await?;
    let journal = Journal::copy(store).await?;
    let gaps = journal.gaps(&home.names, store_id, &Default::default()).open;
    let gaps: Vec<_> = gaps.iter().filter(|gap| gap.kind == GapKind::Regrouping).map(|gap| gap.id).collect();
    if gaps.is_empty() {
        return Ok(None);
    }
    let done_in = [wait::marked(home, store, progress).await?, wait::applied(home, store, progress).await?];
    let closing = Fact::Closed { store: store_id, gaps: gaps.into_iter().collect(), loss: None };
    let closing = (done_in == [store_id; 2]).then_some(closing);
    journal::record(home, store, closing.as_slice()).await?;
    Ok(closing)
}
