//! Copies of an award in different days, as when a retry is stamped with the time of the retry.
//!
//! An entry is *superseded* if a day near its own has a lower copy. That depends on the set of entries alone, and once
//! true it stays true. So it can be stored in the superseded entry's own day, by any owner and in any order, and each
//! day's sum remains a function of that day's rows.

use std::ops::Range;

use super::{Admission, CopyRule, Entry, Event, Kind, Player};
use crate::primitives::Day;

/// Copies count once if their UTC days are at most this far apart.
pub const COPY_WINDOW_DAYS: i32 = 14;

/// The days in which an entry of this day can have a copy.
pub fn copy_window(day: Day) -> Range<Day> {
    day.plus(-COPY_WINDOW_DAYS)..day.plus(COPY_WINDOW_DAYS + 1)
}

impl Player {
    /// Compares an event that its book has just admitted with its copies in other days, which must be in memory.
    /// Corrects `admissions`, and returns the entries that this supersedes, the event's own among them.
    ///
    /// A duplicate is compared too, because the owner that stored it may have crashed before it stored the outcome.
    pub(super) fn supersede_copies(&mut self, event: &Event, admissions: &mut [Admission]) -> Vec<Event> {
        let day = event.time.day();
        let near = self.books.range(copy_window(day));
        let other_days: Vec<Day> =
            near.filter(|(other, book)| **other != day && book.has_a_copy_of(event)).map(|(other, _)| *other).collect();
        let mut superseded = Vec::new();
        if other_days.is_empty() || event.kind == Kind::OutOfSeason {
            return superseded;
        }
        for (award, admission) in event.awards.iter().zip(admissions) {
            let Some(own) = self.books.get(&day).and_then(|book| book.entry(event, award)) else { continue };
            let rivals = other_days.iter().flat_map(|other| self.books[other].copies(event, award));
            let rivals = rivals.filter(|rival| rival.rule.max(own.rule) == CopyRule::AcrossDays);
            let mut losers: Vec<Entry> =
                rivals.map(|rival| std::cmp::max_by_key(own, rival, |entry| entry.rank())).cloned().collect();
            if losers.is_empty() {
                continue;
            }
            losers.sort_by(|one, other| one.rank().cmp(&other.rank()));
            losers.dedup();

            let mut gain = admission.gain(award);
            for loser in losers.into_iter().filter(|loser| !loser.is_superseded) {
                let marker = marker_for(&mut superseded, event, &loser);
                let book = self.books.entry(loser.time.day()).or_default();
                gain = gain.saturating_add(book.supersede(marker, &loser.award));
                marker.awards.push(loser.award);
            }
            if *admission != Admission::Duplicate {
                *admission = Admission::Conflict { gain };
            }
        }
        superseded
    }
}

/// The event among `markers` that is to list this entry. It has the entry's time, and not yet its mini.
fn marker_for<'a>(markers: &'a mut Vec<Event>, event: &Event, entry: &Entry) -> &'a mut Event {
    let has_room = |marker: &Event| marker.awards.last().is_none_or(|last| last.mini < entry.award.mini);
    let index = markers.iter().position(|marker| marker.time == entry.time && has_room(marker)).unwrap_or_else(|| {
        markers.push(Event {
            // The lesser rule, which leaves the entries their own.
            rule: CopyRule::SameDay,
            is_superseded: true,
            ..Event::new(entry.time, event.kind, event.id.clone(), Vec::new())
        });
        markers.len() - 1
    });
    &mut markers[index]
}
