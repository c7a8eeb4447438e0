//! Copies of an award among one player's entries, and whether they make a total wrong. No I/O.
//!
//! Of the copies within the window only the lowest counts, so those are harmless. A copy further away counts twice, and so
//! does a match that was sent as a grant too, until a later grant takes exactly that XP back.

use std::collections::{BTreeMap, BTreeSet};

use hashlink::LruCache;

use super::flaw::{Flaw, FlawKind};
use crate::ledger::{Book, Kind, Row};
use crate::ops::history::Line;
use crate::primitives::{EventId, MiniId, PlayerId, Time};
use crate::wire::input::MAX_AHEAD;

/// A restamped copy is found if it lies within this many of the player's entries from the first.
const RESTAMP_WINDOW: usize = 100_000;
/// Listed for one player: this many that make a total wrong, and as many that do not.
const MAX_LISTED: usize = 100;
/// Held for one player. Any further double count is reported whether or not it was taken back.
const MAX_DOUBLES: usize = 10_000;
/// Held for one player. Any further grant is not recognised as taking a double count back.
const MAX_GRANTS: usize = 100_000;
/// What `grants undo` puts before the id of the grant that it takes back.
const UNDO: &str = "undo:";

pub struct Copies<'a> {
    player: &'a PlayerId,
    /// The time and the amount of each counted entry.
    seen: LruCache<(Kind, EventId, MiniId), (Time, i64)>,
    conflicts: Vec<String>,
    doubles: Vec<Double>,
    grants: Vec<StoredCopy>,
}

struct StoredCopy {
    id: EventId,
    mini: MiniId,
    xp: i64,
    time: Time,
}

/// An entry that counts although another copy of it does.
struct Double {
    kind: FlawKind,
    of: Kind,
    entry: StoredCopy,
    /// Taking back either copy leaves the award counted once.
    other_xp: i64,
    detail: String,
    is_taken_back: bool,
}

impl<'a> Copies<'a> {
    pub fn of(player: &'a PlayerId) -> Self {
        let seen = LruCache::new(RESTAMP_WINDOW);
        Self { player, seen, conflicts: Vec::new(), doubles: Vec::new(), grants: Vec::new() }
    }

    /// Days must come oldest first.
    pub fn add_day(&mut self, rows: &[Row], book: &Book, lines: &[Line]) {
        let is_a_match_too = |row: &&Row| row.event.kind == Kind::Grant && book.holds(&row.event, Kind::Match);
        let also_matches: BTreeSet<&EventId> = rows.iter().filter(is_a_match_too).map(|row| &row.event.id).collect();
        for line in lines {
            let copy = || format!("{} gives {} {} XP at {}", line.source_id, line.mini_id, line.xp, line.event_time);
            if !line.counted {
                if self.conflicts.len() < MAX_LISTED {
                    self.conflicts.push(format!("{}; another copy counts instead", copy()));
                }
                continue;
            }
            let key = (line.kind, line.source_id.clone(), line.mini_id.clone());
            if let Some((time, xp)) = self.seen.insert(key, (line.event_time, line.xp)) {
                self.add_double(
                    FlawKind::Restamped,
                    line,
                    xp,
                    format!("{}, and was already counted at {time}", copy()),
                );
            } else if line.kind == Kind::Grant && also_matches.contains(&line.source_id) {
                let detail = format!("{} as a grant, and counts as a match too", copy());
                self.add_double(FlawKind::MatchAndGrant, line, line.xp, detail);
            } else if line.kind == Kind::Grant && self.grants.len() < MAX_GRANTS {
                self.grants.push(StoredCopy::of(line));
            }
        }
    }

    fn add_double(&mut self, kind: FlawKind, line: &Line, other_xp: i64, detail: String) {
        if self.doubles.len() < MAX_DOUBLES + MAX_LISTED {
            let entry = StoredCopy::of(line);
            self.doubles.push(Double { kind, of: line.kind, entry, other_xp, detail, is_taken_back: false });
        }
    }

    /// Those that make a total wrong come first.
    pub fn into_flaws(mut self) -> Vec<Flaw> {
        if !self.doubles.is_empty() {
            self.find_what_was_taken_back();
        }
        let flaw = |kind: FlawKind, detail: String| Flaw::new(self.player.clone(), kind, detail);
        let (settled, open): (Vec<Double>, Vec<Double>) =
            self.doubles.into_iter().partition(|double| double.is_taken_back || double.entry.xp == 0);
        let open = open.into_iter().map(|double| flaw(double.kind, double.detail));
        let settled = settled.into_iter().map(|double| flaw(double.kind, double.detail));
        let conflicts = self.conflicts.into_iter().map(|detail| flaw(FlawKind::Conflict, detail));
        let harmless = conflicts.chain(settled).map(|flaw| Flaw { harmless: true, ..flaw });
        open.take(MAX_LISTED).chain(harmless.take(MAX_LISTED)).collect()
    }

    fn find_what_was_taken_back(&mut self) {
        let ids: BTreeSet<&str> = self.grants.iter().map(|grant| grant.id.as_str()).collect();
        let mut by_mini = BTreeMap::<MiniId, Vec<&mut Double>>::new();
        for double in self.doubles.iter_mut().take(MAX_DOUBLES) {
            // An undo takes back every copy of its grant.
            double.is_taken_back = double.of == Kind::Grant && is_undone(double.entry.id.as_str(), &ids);
            by_mini.entry(double.entry.mini.clone()).or_default().push(double);
        }
        let stands = |grant: &&StoredCopy| !grant.id.as_str().starts_with(UNDO) && !is_undone(grant.id.as_str(), &ids);
        for (mini, doubles) in &mut by_mini {
            take_back(doubles, self.grants.iter().filter(|grant| grant.mini == *mini).filter(stands));
        }
    }
}

impl Double {
    fn has_amount(&self, xp: i128) -> bool {
        xp == i128::from(self.entry.xp) || xp == i128::from(self.other_xp)
    }
}

impl StoredCopy {
    fn of(line: &Line) -> Self {
        Self { id: line.source_id.clone(), mini: line.mini_id.clone(), xp: line.xp, time: line.event_time }
    }
}

/// Of one mini. A grant takes back one earlier double count of its own amount, or else all earlier ones, alone or
/// together with the grants before it that fitted nothing.
fn take_back<'a>(doubles: &mut [&mut Double], grants: impl Iterator<Item = &'a StoredCopy>) {
    let mut unmatched = 0;
    for grant in grants {
        // The copy may be stamped by a clock that is ahead.
        let latest = grant.time.after(MAX_AHEAD);
        let mut open: Vec<_> =
            doubles.iter_mut().filter(|double| !double.is_taken_back && double.entry.time <= latest).collect();
        let excess: i128 = open.iter().map(|double| i128::from(double.entry.xp)).sum();
        let taken = -i128::from(grant.xp);
        if taken == 0 || open.is_empty() {
            continue;
        }
        if taken == excess || taken + unmatched == excess {
            open.iter_mut().for_each(|double| double.is_taken_back = true);
            unmatched = 0;
        } else if let Some(double) = open.iter_mut().find(|double| double.has_amount(taken)) {
            double.is_taken_back = true;
        } else if taken.signum() == excess.signum() {
            unmatched += taken;
        }
    }
}

/// An undo can itself be undone.
fn is_undone(id: &str, grant_ids: &BTreeSet<&str>) -> bool {
    let undo = format!("{UNDO}{id}");
    grant_ids.contains(undo.as_str()) && !is_undone(&undo, grant_ids)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Award, Event};
    use crate::ops::history::lines;

    /// Each entry has a day of its own. An id that starts with `m` is a match's.
    fn open_flaws(entries: &[(&str, i64)]) -> usize {
        let player = "ana".parse().unwrap();
        let mut copies = Copies::of(&player);
        for (day, (id, xp)) in (0..).zip(entries) {
            let kind = if id.starts_with('m') { Kind::Match } else { Kind::Grant };
            let awards = vec![Award { mini: "gnoll".parse().unwrap(), xp: *xp, paid_level: 0 }];
            let event = Event::new(Time::from_millis(day * 86_400_000), kind, id.parse().unwrap(), awards);
            let rows = [Row { event, origin: Default::default(), late: false, changes: Default::default() }];
            let (book, lines) = lines(&rows);
            copies.add_day(&rows, &book, &lines);
        }
        copies.into_flaws().iter().filter(|flaw| !flaw.harmless).count()
    }

    #[test]
    fn a_double_count_is_open_until_a_later_grant_takes_exactly_that_back() {
        let two_doubles = [("m1", 4), ("m1", 4), ("m2", 7), ("m2", 7)];
        for (later, open) in [
            (&[][..], 2),
            (&[("a", -7)], 1),
            (&[("a", -7), ("b", -7)], 1),
            (&[("a", -7), ("b", -4)], 0),
            (&[("a", -11)], 0),
            (&[("a", -5), ("b", -6)], 0),
            (&[("a", -50)], 2),
            (&[("a", -11), ("undo:a", 11)], 2),
            (&[("gift", 11), ("undo:gift", -11)], 2),
        ] {
            assert_eq!(open_flaws(&[&two_doubles, later].concat()), open, "{later:?}");
        }
        assert_eq!(open_flaws(&[("earlier", -4), ("m", 4), ("m", 4)]), 1);
        assert_eq!(open_flaws(&[("m", 5), ("m", 4), ("a", -5)]), 0);
        assert_eq!(open_flaws(&[("m", 0), ("m", 0)]), 0);
        assert_eq!(open_flaws(&[("gift", 4), ("gift", 4), ("undo:gift", -8)]), 0);
    }
}
