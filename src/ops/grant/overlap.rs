//! No two adjustments that stand may concern the same entry. Each goes by the XP as it was sent, so two by 0.1 would
//! take back nine tenths twice.
//!
//! It is their filters that must be apart, and not only the entries that they find today, because a straggler may
//! fit both. Nor may two imports stand that have the same balances.

use std::collections::BTreeSet;

use super::catalog;
use super::error::GrantError;
use super::locations::{GrantFinder, Lookup};
use super::messages::GrantMessage;
use super::model::{Grant, Purpose, Terms};
use super::refusals::Refusals;
use crate::control::Home;
use crate::control::journal::Journal;
use crate::curves::CurveSet;
use crate::ports::{Log, Record, Result, Store};
use crate::primitives::StoreId;

/// Fails if another adjustment overlaps this one, or if this one has been undone.
pub async fn check<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    id: &str,
    terms: &Terms,
) -> Result<(), GrantError> {
    let finder = GrantFinder::open(home, store).await?;
    let mut overlapping = BTreeSet::new();
    let add = |_: &Record, message: GrantMessage| {
        if matches!(&message.purpose, Purpose::Adjustment { terms: its, .. } if its.filter.overlaps(&terms.filter)) {
            overlapping.insert(message.id);
        }
        Ok(())
    };
    finder.read_first_of_each(finder.runs(&[Lookup::Adjustments]).await?, add).await?;
    if overlapping.is_empty() {
        return Ok(());
    }
    for (found, state) in catalog::states(&finder, &overlapping).await? {
        match state.undone_by {
            Some(by) if found.as_str() == id => return Err(GrantError::Undone { id: found, by }),
            None if found.as_str() != id => return Err(GrantError::Overlaps { other: found }),
            _ => {}
        }
    }
    Ok(())
}

/// Fails if an import's balances were sent under another id, and have not been undone.
pub async fn check_import<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    import: &Grant,
    curves: &CurveSet,
) -> Result<(), GrantError> {
    let finder = GrantFinder::open(home, store).await?;
    let same = catalog::with_same_rows(&finder, &Refusals::read(home).await?, import, curves).await?;
    let undone = catalog::undone_among(&finder, same.clone()).await?;
    match same.into_iter().find(|other| !undone.contains(other)) {
        Some(other) => Err(GrantError::ImportedBefore { other }),
        None => Ok(()),
    }
}

/// The adjustments of a former home are unknown here until it is drained.
pub async fn check_all_are_known<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    store_id: StoreId,
    terms: &Terms,
) -> Result<(), GrantError> {
    let journal = Journal::copy(store).await?;
    let undrained = journal.gaps(&home.names, store_id, &home.topic_ids().await?).undrained;
    let left_at = undrained.iter().filter_map(|gap| journal.move_behind(gap)).map(|moved| moved.at).max();
    match left_at.filter(|left_at| terms.filter.since.is_none_or(|since| since < *left_at)) {
        None => Ok(()),
        Some(left_at) => Err(GrantError::FormerHomeNotDrained { left_at }),
    }
}
