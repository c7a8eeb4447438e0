//! What one match did to a player's minis, in the ledger's order.

use std::collections::{BTreeMap, BTreeSet};

use super::{Book, Change, Event, Kind, Sum};
use crate::primitives::{EventId, MiniId};

/// `day` is all of the match's day in the ledger's order, and `before` the sum of the days before it.
/// Empty if the day holds no award of the match that counts.
pub fn match_effect(before: &Sum, day: &[Event], id: &EventId) -> BTreeMap<MiniId, Change> {
    let book: Book = day.iter().collect();
    let mut seen = BTreeSet::new();
    let mut totals: BTreeMap<&MiniId, i64> = before.minis.iter().map(|(mini, balance)| (mini, balance.xp)).collect();
    let mut changes = BTreeMap::new();
    for event in day {
        for award in &event.awards {
            // One entry may be in two rows, if its message was sent again with more awards.
            if !book.counts(event, award) || !seen.insert((event.kind, &event.id, &award.mini)) {
                continue;
            }
            let total = totals.entry(&award.mini).or_default();
            let change = Change { before: *total, after: total.saturating_add(award.xp) };
            *total = change.after;
            if event.kind == Kind::Match && event.id == *id {
                changes.insert(award.mini.clone(), change);
            }
        }
    }
    changes
}
