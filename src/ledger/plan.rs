//! The first step of a batch: which days must be summed, and what must be read for that and to find copies.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Book, Event, IdHashes, Player, Rollup, RollupGeneration, Share, SumTree, Work, copy_window};
use crate::primitives::{Day, Period, Time};

/// A player with a plan. The caller hands it the [unread](Self::unread) days, and [`Planned::admit`] is the next step.
#[derive(Debug)]
pub struct Planned<'a> {
    pub(super) player: Player,
    pub(super) share: &'a Share,
    /// Those of the next rollup.
    pub(super) generation: RollupGeneration,
    pub(super) cutoff: Day,
    /// The days whose sums the batch may change. Those before the cutoff are summed again.
    pub(super) days: BTreeSet<Day>,
    /// How many entries the player's totals covered at the start.
    pub(super) entries_loaded: i64,
    /// Of the share's events.
    ids: IdHashes,
    unread: BTreeSet<Day>,
}

impl Player {
    /// `generation` is the one in which the caller writes rollups.
    pub fn plan(self, share: &Share, generation: RollupGeneration) -> Planned<'_> {
        // The cutoff comes from the items alone, and never goes back. So a zombie and its successor agree on which
        // entries are late, whatever each has loaded.
        let cutoff = share.items.iter().map(|item| item.cutoff).fold(self.rollup.cutoff, Day::max);
        let leaving_the_tail = self.books.range(self.rollup.cutoff..cutoff).map(|(day, _)| *day);
        let mut planned = Planned {
            share,
            // If the stored rollup's generation is greater than the caller's, a new rollup must still replace it.
            generation: generation.max(self.rollup.generation),
            cutoff,
            days: leaving_the_tail.chain(days_named(share)).collect(),
            entries_loaded: self.entries(),
            ids: share.events().map(|event| &event.id).collect(),
            unread: BTreeSet::new(),
            player: self,
        };
        planned.look_for_copies();
        let Player { rollup, books, .. } = &planned.player;
        planned.unread.extend(planned.days.range(..rollup.cutoff).filter(|day| !books.contains_key(day)));
        planned
    }
}

/// The day of each event, and the days that a repair asks for. A duplicate's day is among them, because the owner that
/// stored the first copy may have crashed before it stored the day's sum.
fn days_named(share: &Share) -> impl Iterator<Item = Day> {
    let of_repairs = share.items.iter().flat_map(|item| match &item.work {
        Work::Repair { days, .. } => days.as_slice(),
        Work::Append(..) | Work::RollUp | Work::Walk | Work::Revoke(_) | Work::Erase => &[],
    });
    share.events().map(|event| event.time.day()).chain(of_repairs.copied())
}

/// Each day in which one of the share's events can have a copy, once and in order.
fn days_near(share: &Share) -> impl Iterator<Item = Day> {
    let own: BTreeSet<Day> = share.events().map(|event| event.time.day()).collect();
    let mut covered_to = Day::default();
    own.into_iter().map(copy_window).flat_map(move |window| {
        let start = window.start.max(covered_to);
        covered_to = window.end;
        start.up_to(window.end)
    })
}

impl Planned<'_> {
    /// Adds the days that may hold a copy of one of the share's events.
    fn look_for_copies(&mut self) {
        let Player { rollup, books, past_ids, .. } = &self.player;
        for day in days_near(self.share) {
            if let Some(book) = books.get(&day) {
                if book.has_folded_any_of(&self.ids) {
                    self.unread.insert(day);
                } else if !self.days.contains(&day) && self.share.events().any(|event| book.has_a_copy_of(event)) {
                    self.days.insert(day);
                }
            } else if day < rollup.cutoff
                && rollup.sum.entries > 0
                && past_ids.0.get(&day).is_none_or(|ids| ids.overlaps(&self.ids))
            {
                self.unread.insert(day);
            }
        }
    }

    /// Spans of whole days whose events must be read, and given to [`Self::add_day`]. They may include other days.
    pub fn unread(&self) -> Vec<Range<Time>> {
        Day::spans(self.unread.iter().copied())
    }

    /// Takes all the stored events of one day. Of a day that the batch cannot change, it keeps only the ids.
    pub fn add_day(&mut self, events: &[Event]) {
        let Some(day) = events.first().map(|event| event.time.day()) else { return };
        if !self.unread.remove(&day) {
            return;
        }
        let book: Book = events.iter().collect();
        let ids = book.id_hashes();
        if self.days.contains(&day) || ids.overlaps(&self.ids) {
            self.days.insert(day);
            self.player.books.insert(day, book.into());
        } else if day < self.player.rollup.cutoff {
            self.player.past_ids.0.insert(day, ids);
        }
    }

    /// As [`Self::add_day`], for a day before the cutoff whose stored sum is in doubt.
    pub fn sum_again(&mut self, events: &[Event]) {
        let day = events.first().map(|event| event.time.day());
        self.days.extend(day);
        self.unread.extend(day);
        self.add_day(events);
    }

    /// Call it when all has been read. What is still unread then has no events.
    pub(super) fn note_empty_days(&mut self) {
        for day in self.unread.range(..self.player.rollup.cutoff) {
            self.player.past_ids.0.insert(*day, IdHashes::default());
        }
    }

    /// The player's rollup, if it covers any entry and is of a generation before this one.
    pub fn rollup_from_before(&self, generation: RollupGeneration) -> Option<&Rollup> {
        let rollup = &self.player.rollup;
        (rollup.generation < generation && rollup.sum.entries > 0).then_some(rollup)
    }

    /// Whether the batch can change the rollup at all.
    pub(super) fn needs_rollup(&self) -> bool {
        self.cutoff > self.player.rollup.cutoff || self.needs_the_tree()
    }

    /// Whether the next rollup is made from the stored sums. If not, it is the last one plus the days that leave the tail.
    ///
    /// A player's first write in a generation includes a rollup. Otherwise a zombie's rollup of the old generation
    /// could still win, and advance the cutoff past days that were never summed in the new one.
    pub(super) fn needs_the_tree(&self) -> bool {
        let last = &self.player.rollup;
        let closes_a_month = self.cutoff > last.cutoff && last.cutoff.period().parent().is_before(self.cutoff);
        let has_late_days = self.days.first().is_some_and(|day| *day < last.cutoff);
        closes_a_month || has_late_days || self.generation > last.generation || self.share.is_repair()
    }

    /// The periods whose children's sums must be read. Ask after the last [`Self::add_day`].
    pub fn branches(&self) -> BTreeSet<Period> {
        let last = &self.player.rollup;
        // A rollup that covers no entry has no sums under it. A repair does not rely on that: the rollup may be wrong.
        let may_have_sums = last.sum.entries > 0 || self.share.is_repair();
        if !may_have_sums || !self.needs_the_tree() {
            return BTreeSet::new();
        }
        SumTree::branches(self.days.range(..self.cutoff).copied().chain([last.cutoff, self.cutoff]))
    }
}
