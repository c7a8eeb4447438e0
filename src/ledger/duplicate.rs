//! Which levels a duplicate has won.
//!
//! A duplicate is an entry that the ledger holds already, and it adds no XP. It can come about in two ways:
//!
//! - The message was delivered twice. The first delivery announces the levels, and this one has nothing to do.
//! - An earlier owner stored this very delivery, and crashed before it committed. Nobody has announced the levels.
//!
//! The stored row tells the two apart, by its time of arrival. It also holds the mini's total before and after the
//! entry, which says which levels the entry crossed. The player's present total cannot say so, because it includes
//! whatever else the earlier owner stored.

use super::{Award, Change, Event, Origin, Row};

/// How the input of a player's earlier owners compares with what the present owner reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EarlierInput {
    /// Every owner reads the same items in the same order.
    #[default]
    Same,
    /// The present owner reads every item that an earlier one did, but maybe in another order.
    Reordered,
    /// As `Reordered`, and some items that an earlier owner stored may never reach the present one.
    PartlyLost,
}

/// How far the totals in a stored row can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StoredTotals {
    /// Whoever can read a row can also read every entry that its totals include.
    #[default]
    Trusted,
    /// A row can become readable before those entries. If one of them is an import, the row's totals hold its XP while
    /// the reader lacks its paid levels. So a row counts only if it claims no more than the reader's own total.
    UpToOwnTotal,
}

/// One delivery of an event, and the rows that the ledger holds for that event.
pub(super) struct Duplicate<'a> {
    pub event: &'a Event,
    pub origin: &'a Origin,
    /// In the order of their times. They may include rows of other events.
    pub rows: &'a [Row],
}

impl<'a> Duplicate<'a> {
    /// The change of total for which this delivery announces levels, or `None` if another delivery does so.
    /// `total` is the mini's total as the present owner sees it.
    pub fn change_to_announce(
        &self,
        award: &Award,
        total: i64,
        earlier_input: EarlierInput,
        stored_totals: StoredTotals,
    ) -> Option<Change> {
        // This crosses no level, so any level that the total gives is announced as owed, and names no event.
        let no_change = Change { before: total, after: total };
        let is_within_total = |change: &Change| change.after <= total;

        let rows_with_award = self.rows_of_event().filter(|row| row.event.awards.contains(award));
        let Some(first_row) = rows_with_award.clone().next() else { return Some(no_change) };
        if let Some(own_row) = rows_with_award.into_iter().find(|row| self.wrote(row)) {
            let stored = stored_change(own_row, award);
            let trusted = match stored_totals {
                StoredTotals::Trusted => stored,
                StoredTotals::UpToOwnTotal => stored.filter(is_within_total),
            };
            return Some(trusted.unwrap_or(no_change));
        }
        match earlier_input {
            // The delivery that wrote the row has announced its levels, or will when it is read again.
            EarlierInput::Same | EarlierInput::Reordered => None,
            // That delivery may never be read again, so this one takes its place.
            EarlierInput::PartlyLost => stored_change(first_row, award).filter(is_within_total),
        }
    }

    /// Whether this delivery, and not another of the same event, wrote a row.
    pub fn has_own_row(&self) -> bool {
        self.rows_of_event().any(|row| self.wrote(row))
    }

    /// Route stamps `arrived_at` into the by-player record. So reading that record again gives the row's time, and a
    /// second delivery of the event gives another.
    fn wrote(&self, row: &Row) -> bool {
        row.origin.arrived_at == self.origin.arrived_at
            && row.event.awards.iter().all(|award| self.event.awards.contains(award))
    }

    fn rows_of_event(&self) -> impl Iterator<Item = &'a Row> + Clone {
        let event = self.event;
        let first = self.rows.partition_point(|row| row.event.time < event.time);
        let at_that_time = self.rows[first..].iter().take_while(|row| row.event.time == event.time);
        at_that_time.filter(|row| row.event.kind == event.kind && row.event.id == event.id && !row.is_marker())
    }
}

/// `None` if the row was stored without being judged.
fn stored_change(row: &Row, award: &Award) -> Option<Change> {
    let place = row.event.awards.iter().position(|stored| stored == award)?;
    row.changes.get(place).copied()
}
