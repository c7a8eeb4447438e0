//! Ending the records that are pending. Whoever sees that all which Kafka held has been applied may mark the records
//! that were pending before as done.

use std::time::Duration;

use uuid::Uuid;

use super::grants::details;
use super::latest::latest;
use super::pending::{is_all_applied, is_retained};
use crate::control::Home;
use crate::ledger::Erased;
use crate::ports::{Log, Result, Store};
use crate::route::Feed;
use crate::store::load::run_concurrently;
use crate::wire::activity::{Activity, State, Via};

/// Older records are settled when somebody lists them.
const SETTLED_FOR: Duration = Duration::from_secs(30 * 86_400);
const RECORDS_AT_ONCE: usize = 100;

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
