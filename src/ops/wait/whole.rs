//! Making sure that the store lacks nothing, before and after totals are read from it.

use super::owners::applied;
use super::route::routed;
use crate::apply::recover::recovery_snapshot;
use crate::control::Home;
use crate::ops::OnProgress;
use crate::ports::{Fault, Incarnation, Interruption, Log, Result, Store};
use crate::primitives::StoreId;
use crate::retry::RetryPolicy;
use crate::route::Feed;

/// A store that was whole when a reading of it began.
#[derive(Clone, Copy, Debug)]
pub struct WholeStore {
    pub id: StoreId,
    incarnation: Incarnation,
}

/// Returns once the totals hold every grant sent so far, and all else that has been routed.
pub async fn whole_totals<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    grants: &Feed<L>,
    progress: OnProgress<'_>,
) -> Result<WholeStore> {
    let incarnation = RetryPolicy::BRIEF.retry(|| home.incarnation(store)).await?;
    routed(home, grants, progress).await?;
    still_whole(home, store, WholeStore { id: applied(home, store, progress).await?, incarnation }).await
}

/// Fails unless the store holds all that was ever applied: a grant worked out from less would be wrong for good.
pub async fn whole_store<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<WholeStore> {
    let recovery_snapshot = recovery_snapshot(home, store).await?;
    recovery_snapshot.journal.check_store(recovery_snapshot.store_id)?;
    if recovery_snapshot.to_refill() > 0
        || !recovery_snapshot.rewound.is_empty()
        || !recovery_snapshot.gaps().open.is_empty()
    {
        return Err(Fault::Fatal("the totals are incomplete, and the status says what to do".into()));
    }
    Ok(WholeStore { id: recovery_snapshot.store_id, incarnation: recovery_snapshot.incarnation })
}

/// Call it after reading from a whole store, which may have been replaced or have lost its last writes meanwhile.
pub async fn still_whole<L: Log, S: Store>(home: &Home<L>, store: &S, read_from: WholeStore) -> Result<WholeStore> {
    let now = whole_store(home, store).await?;
    if now.id != read_from.id {
        return Err(Fault::Interrupted(Interruption::StoreChanged));
    }
    if now.incarnation.has_restarted_since(&read_from.incarnation) {
        return Err(Fault::Interrupted(Interruption::ServerRestarted));
    }
    Ok(now)
}
