//! The gap of a store that was made after a repartition.

use crate::control::journal::{GapKind, Journal};
use crate::control::{Home, journal};
use crate::ops::{OnProgress, loader, wait};
use crate::ports::{Log, Result, Store};
use crate::wire::journal::Fact;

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
