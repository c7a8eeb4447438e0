//! The first step of a batch: which days must be summed, and what must be read for that.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Event, Player, Rollup, Share, StoreId, SumTree, Work};
use crate::primitives::{Day, Period, Time};

/// A player with a plan. [`Planned::admit`] is the next step.
#[derive(Debug)]
pub struct Planned<'a> {
    pub(super) player: Player,
    pub(super) share: &'a Share,
    /// `None` if the rollup stands as it is.
    pub(super) roll: Option<Roll>,
}

/// A rollup to be made.
#[derive(Debug)]
pub(super) struct Roll {
    pub store: StoreId,
    pub cutoff: Day,
    /// The days to sum from their entries. All lie before the cutoff.
    pub days: BTreeSet<Day>,
}

impl Player {
    pub fn plan(self, share: &Share, store: StoreId) -> Planned<'_> {
        let cutoff = self.cutoff_after(share);
        let days = self.days_leaving_the_tail(cutoff).chain(days_named(share)).filter(|day| *day < cutoff).collect();
        // Store ids are ordered by the clocks that made them. If those lied, the new rollup must still count.
        let roll = Roll { store: store.max(self.rollup.store), cutoff, days };
        let rolls = cutoff > self.rollup.cutoff || !roll.days.is_empty() || self.is_new_to(store) || share.is_repair();
        Planned { player: self, share, roll: rolls.then_some(roll) }
    }

    /// The cutoff comes from the items alone, and never moves back. So a zombie and its successor
    /// agree on which entries are late, whatever each has loaded.
    fn cutoff_after(&self, share: &Share) -> Day {
        share.items.iter().map(|item| item.cutoff).fold(self.rollup.cutoff, Day::max)
    }

    /// A day that the cutoff passes is no longer read as tail, so it must be in the rollup from then on.
    fn days_leaving_the_tail(&self, cutoff: Day) -> impl Iterator<Item = Day> {
        self.books.range(self.rollup.cutoff..cutoff).map(|(day, _)| *day)
    }

    /// A player's first write to a store includes a rollup. Otherwise one that a zombie made for an
    /// earlier store could move the cutoff past days that were never summed in this one.
    fn is_new_to(&self, store: StoreId) -> bool {
        store > self.rollup.store
    }
}

/// Behind the cutoff, an item has its day summed again even if it is a duplicate: whoever appended
/// the first copy may have died before summing it.
fn days_named(share: &Share) -> impl Iterator<Item = Day> {
    share.items.iter().flat_map(|item| {
        let (own, asked_for) = match &item.work {
            Work::Append(event, _) => (Some(event.time.day()), &[][..]),
            Work::Repair { days, .. } => (None, &days[..]),
            Work::RollUp | Work::Walk | Work::Erase => (None, &[][..]),
        };
        own.into_iter().chain(asked_for.iter().copied())
    })
}

impl Planned<'_> {
    /// The rollup, if it covers anything and was made before this store.
    pub fn rollup_from_before(&self, store: StoreId) -> Option<&Rollup> {
        Some(&self.player.rollup).filter(|rollup| rollup.store < store && rollup.sum.entries > 0)
    }

    /// Has the days of these events summed too. They must lie before the cutoff.
    pub fn sum_again(&mut self, events: &[Event]) {
        let Rollup { store, cutoff, .. } = self.player.rollup;
        let roll = self.roll.get_or_insert(Roll { store, cutoff, days: BTreeSet::new() });
        roll.days.extend(events.iter().map(|event| event.time.day()));
    }

    /// Spans of whole days whose events must be read: those to be summed that are not in memory.
    pub fn unread(&self) -> Vec<Range<Time>> {
        let Player { rollup, books, .. } = &self.player;
        let before_the_tail = self.roll.iter().flat_map(|roll| roll.days.range(..rollup.cutoff));
        Day::spans(before_the_tail.filter(|day| !books.contains_key(day)).copied())
    }

    /// The periods whose children's sums must be read.
    pub fn branches(&self) -> BTreeSet<Period> {
        // Behind a rollup that covers nothing there are no sums, unless it is the rollup that is wrong.
        let has_sums = self.player.rollup.sum.entries > 0 || self.share.is_repair();
        let roll = self.roll.iter().filter(|_| has_sums);
        SumTree::branches(roll.flat_map(|roll| roll.days.iter().copied().chain([roll.cutoff])))
    }
}
