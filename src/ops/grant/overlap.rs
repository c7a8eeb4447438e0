//! No two adjustments that stand may concern the same entry. Each goes by the XP as it was sent, so two by 0.1 would
//! take back nine tenths twice.
//!
//! It is their filters that must be apart, and not only the entries that they find today, because a straggler may
//! fit both.

use super::correction::Terms;
use super::{Purpose, catalog};
use crate::control::Home;
use crate::control::journal::Journal;
use crate::ledger::StoreId;
use crate::ports::{Fault, Log, Result, Store};

pub async fn check<L: Log>(home: &Home<L>, id: &str, terms: &Terms) -> Result<()> {
    let overlaps = |purpose: &Purpose| match purpose {
        Purpose::Adjustment { id: other, terms: its } => other != id && its.filter.overlaps(&terms.filter),
        _ => false,
    };
    let overlapping = catalog::list_sent(home, |message| overlaps(&message.purpose), |_| Ok(())).await?;
    match overlapping.iter().find(|other| other.undone_by.is_none()) {
        None => Ok(()),
        Some(other) => Err(Fault::Conflict(format!(
            "nothing was sent, because this overlaps the adjustment {}, and a match can be adjusted only once: \
             choose other times, labels or minis, or undo that adjustment and make one with the factor that both give",
            other.id
        ))),
    }
}

/// The adjustments of a former home are unknown here until it is drained.
pub async fn check_all_are_known<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    store_id: StoreId,
    terms: &Terms,
) -> Result<()> {
    let journal = Journal::copy(store).await?;
    let undrained = journal.gaps(&home.names, store_id, &home.topic_ids().await?).undrained;
    let left_at = undrained.iter().filter_map(|gap| journal.move_behind(gap)).map(|moved| moved.at).max();
    match left_at.filter(|left_at| terms.filter.since.is_none_or(|since| since < *left_at)) {
        None => Ok(()),
        Some(left_at) => Err(Fault::Fatal(format!(
            "nothing was sent, because the former home may have adjusted matches from before {left_at}: run `replay` \
             once it is back, or `replay --accept-loss` if it never will be"
        ))),
    }
}
