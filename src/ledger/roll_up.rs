//! The sums that a batch stores, and what the owner may forget once it has them.

use std::collections::BTreeSet;

use super::{COPY_WINDOW_DAYS, PastIds, Planned, Player, Rollup, Sum, SumTree, Write, copy_window};
use crate::primitives::{Day, Period};

/// A rollup comes with the ids of this many days. That is enough to find the copies of an entry that is two days late.
const DAYS_OF_RECENT_IDS: i32 = COPY_WINDOW_DAYS + 2;

impl Planned<'_> {
    /// Moves the cutoff, and returns the sums and the rollup that have changed.
    pub(super) fn roll_up(&mut self, mut tree: SumTree) -> Write {
        let needs_the_tree = self.needs_the_tree();
        let ids_have_changed = self.note_ids_of_summed_days();
        let Player { rollup: last, books, past_ids, .. } = &mut self.player;
        let day_sum = |day: &Day| Some((*day, books.get(day)?.sum().clone()));
        let sums = tree.set_days(self.days.range(..self.cutoff).filter_map(day_sum), last.cutoff..self.cutoff);
        let sum = if needs_the_tree {
            tree.before(self.cutoff)
        } else {
            let mut sum = last.sum.clone();
            sums.iter().for_each(|(_, day_sum)| sum.add(day_sum));
            sum
        };
        let rollup = Rollup { generation: self.generation, cutoff: self.cutoff, sum };

        let mut write = Write { sums, ..Write::default() };
        if rollup != *last || ids_have_changed {
            let recent = past_ids.0.range(self.cutoff.plus(-DAYS_OF_RECENT_IDS)..);
            write.recent_ids = PastIds(recent.map(|(day, ids)| (*day, ids.clone())).collect());
            write.rollup = Some(rollup.clone());
        }
        *last = rollup;
        write
    }

    /// Says whether a recent day has other ids than were known.
    fn note_ids_of_summed_days(&mut self) -> bool {
        let Player { rollup: last, books, past_ids, .. } = &mut self.player;
        if last.sum.entries == 0 && books.range(..self.cutoff).next().is_none() {
            return false;
        }
        // Every day that has events, from this one on, has a book.
        let complete_from = if last.sum.entries == 0 { Day::default() } else { last.cutoff };
        let first_recent = self.cutoff.plus(-DAYS_OF_RECENT_IDS);
        for day in complete_from.max(first_recent).up_to(self.cutoff) {
            past_ids.0.entry(day).or_default();
        }
        let mut have_changed = false;
        for (day, book) in books.range(..self.cutoff).filter(|(day, _)| self.days.contains(day)) {
            let ids = book.id_hashes();
            have_changed |= *day >= first_recent && past_ids.0.get(day).is_some_and(|known| *known != ids);
            past_ids.0.insert(*day, ids);
        }
        have_changed
    }

    /// Of those in the tail that the batch may have changed. See [`Sum::is_of_a_large_day`].
    pub(super) fn sums_of_large_days(&self) -> impl Iterator<Item = (Period, Sum)> {
        // Items from before there were limits may go on to make a sum that is too large to store.
        let days = self.days.range(self.cutoff..).filter(|_| self.share.items_before_limits == 0);
        let sums = days.filter_map(|day| Some((day, self.player.books.get(day)?.sum())));
        sums.filter(|(_, sum)| sum.is_of_a_large_day()).map(|(day, sum)| (day.period(), sum.clone()))
    }

    /// Frees the books before the cutoff, and the ids that are not recent. A day that had entries in this batch is
    /// likely to have late ones in the next, so what those need stays. A large day stays until another day is summed.
    pub(super) fn forget_rolled_up_days(&mut self) {
        let Player { rollup, books, past_ids, .. } = &mut self.player;
        let days = self.share.events().map(|event| event.time.day());
        let active_days: BTreeSet<Day> = days.filter(|day| *day < rollup.cutoff).collect();
        let has_summed_none = self.days.range(..rollup.cutoff).next().is_none();
        books.retain(|day, book| {
            *day >= rollup.cutoff
                || active_days.contains(day)
                || (book.sum().is_of_a_large_day() && (has_summed_none || self.days.contains(day)))
        });
        let first_recent = rollup.cutoff.plus(-DAYS_OF_RECENT_IDS);
        past_ids.0.retain(|day, _| *day >= first_recent || active_days.range(copy_window(*day)).next().is_some());
    }
}
