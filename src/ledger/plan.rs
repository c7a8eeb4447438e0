//! The first step of a batch: which days must be summed, and what must be read for that.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Event, Player, Rollup, RollupGeneration, Share, SumTree, Work};
use crate::primitives::{Day, Period, Time};

/// A player with a plan. [`Planned::admit`] is the next step.
#[derive(Debug)]
pub struct Planned<'a> {
    pub(super) player: Player,
    pub(super) share: &'a Share,
    /// `None` if the rollup stays as it is.
    pub(super) next_rollup: Option<RollupPlan>,
}

/// A rollup to be made.
#[derive(Debug)]
pub(super) struct RollupPlan {
    pub generation: RollupGeneration,
    pub cutoff: Day,
    /// The days to sum from their entries. All lie before the cutoff.
    pub days: BTreeSet<Day>,
}

impl Player {
    /// `generation` is the one in which the caller writes rollups.
    pub fn plan(self, share: &Share, generation: RollupGeneration) -> Planned<'_> {
        let cutoff = self.cutoff_after(share);
        let days = self.days_leaving_the_tail(cutoff).chain(days_named(share));
        let days: BTreeSet<Day> = days.filter(|day| *day < cutoff).collect();
        // A player's first write in a generation includes a rollup. Otherwise a zombie's rollup of the old generation
        // could still win, and advance the cutoff past days that were never summed in the new one.
        let is_first_of_generation = generation > self.rollup.generation;
        let needs_rollup =
            cutoff > self.rollup.cutoff || !days.is_empty() || is_first_of_generation || share.is_repair();
        // If the stored rollup's generation is greater than the caller's, a new rollup must still replace it.
        let generation = generation.max(self.rollup.generation);
        Planned { player: self, share, next_rollup: needs_rollup.then_some(RollupPlan { generation, cutoff, days }) }
    }

    /// The cutoff comes from the items alone, and never goes back. So a zombie and its successor
    /// agree on which entries are late, whatever each has loaded.
    fn cutoff_after(&self, share: &Share) -> Day {
        share.items.iter().map(|item| item.cutoff).fold(self.rollup.cutoff, Day::max)
    }

    /// A day that the cutoff passes is no longer read as tail, so it must be in the rollup from then on.
    fn days_leaving_the_tail(&self, cutoff: Day) -> impl Iterator<Item = Day> {
        self.books.range(self.rollup.cutoff..cutoff).map(|(day, _)| *day)
    }
}

/// The day of each event, and the days that a repair asks for. A duplicate's day is among them, because the owner that
/// stored the first copy may have crashed before it stored the day's sum.
fn days_named(share: &Share) -> impl Iterator<Item = Day> {
    let of_events = share.items.iter().filter_map(|item| item.work.event()).map(|event| event.time.day());
    let of_repairs = share.items.iter().flat_map(|item| match &item.work {
        Work::Repair { days, .. } => days.as_slice(),
        Work::Append(..) | Work::RollUp | Work::Walk | Work::Erase => &[],
    });
    of_events.chain(of_repairs.copied())
}

impl Planned<'_> {
    /// The player's rollup, if it covers any entry and is of a generation before this one.
    pub fn rollup_from_before(&self, generation: RollupGeneration) -> Option<&Rollup> {
        let rollup = &self.player.rollup;
        (rollup.generation < generation && rollup.sum.entries > 0).then_some(rollup)
    }

    /// Adds the days of these events to those that are summed. They must lie before the cutoff.
    pub fn sum_again(&mut self, events: &[Event]) {
        let Rollup { generation, cutoff, .. } = self.player.rollup;
        let plan = self.next_rollup.get_or_insert(RollupPlan { generation, cutoff, days: BTreeSet::new() });
        plan.days.extend(events.iter().map(|event| event.time.day()));
    }

    /// Spans of whole days whose events must be read: those to be summed that are not in memory.
    pub fn unread(&self) -> Vec<Range<Time>> {
        let Player { rollup, books, .. } = &self.player;
        let before_the_tail = self.next_rollup.iter().flat_map(|plan| plan.days.range(..rollup.cutoff));
        Day::spans(before_the_tail.filter(|day| !books.contains_key(day)).copied())
    }

    /// The periods whose children's sums must be read.
    pub fn branches(&self) -> BTreeSet<Period> {
        // A rollup that covers no entry has no sums under it. A repair does not rely on that: the rollup may be wrong.
        let may_have_sums = self.player.rollup.sum.entries > 0 || self.share.is_repair();
        match &self.next_rollup {
            Some(plan) if may_have_sums => SumTree::branches(plan.days.iter().copied().chain([plan.cutoff])),
            _ => BTreeSet::new(),
        }
    }
}
