//! The last step of a batch: which levels were reached, and which event won each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::{
    Admission, Admitted, Award, Balance, Cause, Change, Climb, Event, Fate, Marks, Origin, Player, Row, Work, Write,
};
use crate::curves::{Curve, CurveVersion};
use crate::primitives::{CurveName, Day, MiniId, PlayerId, Time};

/// What a player's levels are held against.
#[derive(Clone, Copy, Debug)]
pub struct Judge<'a> {
    pub curves: &'a CurveVersion,
    /// Not every player has been judged under this version yet.
    pub curve_is_new: bool,
    /// The item that stored an entry may have gone to a former home or been lost by Kafka, and so may never come.
    pub has_moved: bool,
    /// There has been a move, a repartition or such a loss, so two owners may have stored a player's entries in different orders.
    pub was_rearranged: bool,
    /// Another datacenter may have written a row, which can arrive before the entries that its totals stand on.
    pub has_standby: bool,
    pub now: Time,
}

/// All that a batch does to one player.
#[derive(Debug)]
pub struct Judged {
    /// With their marks raised.
    pub player: Player,
    pub write: Write,
    /// One for each item.
    pub fates: Vec<Fate>,
    pub climbs: Vec<Climb>,
    /// To be stored once the climbs are committed.
    pub raised: Marks,
}

type Totals = BTreeMap<MiniId, Balance>;

impl Admitted<'_> {
    /// The spans whose rows [`Self::judge`] needs. There are hardly ever any.
    ///
    /// A duplicate may be an entry that a predecessor stored and never committed. The totals already
    /// hold it and those after it, so only its row can say what it won. That is worth a read if its
    /// mini may be owed a level.
    pub fn rows_to_read(&self, judge: &Judge<'_>) -> Vec<Range<Time>> {
        let new = || self.awards().filter(|(index, ..)| *index >= self.share.committed);
        let mut duplicates = new().filter(|(.., admission)| *admission == Admission::Duplicate).peekable();
        if duplicates.peek().is_none() {
            return Vec::new();
        }
        // With what this batch took back restored, no total in it was higher than these.
        let mut highest = self.player.totals().minis;
        new().for_each(|(_, _, award, admission)| take(&mut highest, award, admission.gain(award).min(0)));
        highest.retain(|mini, balance| {
            judge.curves.set.of(mini).level(balance.xp) > self.player.marks.settled(mini, *balance)
        });

        let mut spans = BTreeMap::<Day, Range<Time>>::new();
        for (_, Event { time, .. }, ..) in duplicates.filter(|(_, _, award, _)| highest.contains_key(&award.mini)) {
            let span = spans.entry(time.day()).or_insert(*time..*time);
            *span = span.start.min(*time)..span.end.max(time.next());
        }
        spans.into_values().collect()
    }

    /// Goes through the items in order, from the totals as they stood before the first. With no
    /// `judge`, as during a gap, nothing is announced. `rows` are in the order of their times.
    pub fn judge(self, id: &PlayerId, judge: Option<Judge<'_>>, rows: &[Row]) -> Judged {
        let mut totals = self.player.totals().minis;
        self.awards().for_each(|(_, _, award, admission)| take(&mut totals, award, admission.gain(award)));
        let Self { mut player, share, fates, mut write, .. } = self;

        // Before anything is judged, because they are true whichever item brought them.
        let mut raised = Marks::default();
        for item in &share.items {
            if let Work::Repair { announced, .. } = &item.work {
                raised.raise_all(announced);
            }
        }
        player.marks.raise_all(&raised);
        // A write replaces a mark that was restored, even a higher one.
        for (mini, level) in &mut raised.0 {
            *level = player.marks.0[mini];
        }

        let mut climber = Climber { id, marks: &mut player.marks, raised, climbs: Vec::new() };
        let mut out_of_order = BTreeSet::new();
        for (index, (item, fate)) in share.items.iter().zip(&fates).enumerate() {
            let judge = judge.as_ref().filter(|_| index >= share.committed);
            match (&item.work, judge) {
                (Work::Append(event, origin), _) => {
                    let mut changes = Vec::with_capacity(fate.admissions.len());
                    for (award, admission) in event.awards.iter().zip(&fate.admissions) {
                        let balance = totals.entry(award.mini.clone()).or_default();
                        let change =
                            Change { before: balance.xp, after: balance.xp.saturating_add(admission.gain(award)) };
                        balance.xp = change.after;
                        let is_duplicate = *admission == Admission::Duplicate;
                        let stored = || stored_change(rows, (event, origin, award), change, judge?);
                        let won = if is_duplicate { stored() } else { Some(change) };
                        if let (Some(judge), Some(won)) = (judge, won) {
                            climber.event(judge, &award.mini, balance.paid_level, won, event);
                            let has_own_row = || copies_of(event, rows).any(|copy| is_row_of(copy, event, origin));
                            if is_duplicate && judge.was_rearranged && (share.is_resent || !has_own_row()) {
                                out_of_order.insert(&award.mini);
                            }
                        }
                        // In a gap or a refill the totals are incomplete, and must not mislead a successor.
                        changes.extend(judge.map(|_| won.unwrap_or(change)));
                    }
                    if fate.admissions.iter().any(|admission| *admission != Admission::Duplicate) {
                        write.rows.push(Row { event: event.clone(), origin: origin.clone(), late: fate.late, changes });
                    }
                }
                (Work::Repair { .. } | Work::Walk, Some(judge)) => {
                    totals.iter().for_each(|(mini, balance)| climber.owed(judge, Levelled::new(judge, mini), *balance));
                }
                _ => {}
            }
        }
        // A former owner's row lacks what the present one applied first, so no row may reach the total's level.
        if let Some(judge) = &judge {
            for (mini, balance) in totals.iter().filter(|(mini, _)| out_of_order.contains(mini)) {
                climber.owed(judge, Levelled::new(judge, mini), *balance);
            }
        }
        let Climber { climbs, raised, .. } = climber;
        Judged { player, write, fates, climbs, raised }
    }

    /// Each award that was admitted, with the index of its item.
    fn awards(&self) -> impl Iterator<Item = (usize, &Event, &Award, Admission)> {
        let items = self.share.items.iter().zip(&self.fates).enumerate();
        let events = items.filter_map(|(index, (item, fate))| Some((index, item.work.event()?, fate)));
        events.flat_map(|(index, event, fate)| {
            event.awards.iter().zip(&fate.admissions).map(move |(award, admission)| (index, event, award, *admission))
        })
    }
}

fn take(totals: &mut Totals, award: &Award, xp: i64) {
    let balance = totals.entry(award.mini.clone()).or_default();
    balance.xp = balance.xp.saturating_sub(xp);
}

/// What a duplicate did when it was stored. `None` if another item stored it, and so won its levels:
/// each sending of a message has its own time of arrival. Without a row to say, it is `unchanged`.
///
/// After a move any sending takes those levels. Where regions share a store, the total must still cover them.
fn stored_change(
    rows: &[Row],
    (event, origin, award): (&Event, &Origin, &Award),
    unchanged: Change,
    Judge { has_moved, has_standby, .. }: &Judge<'_>,
) -> Option<Change> {
    let copies = copies_of(event, rows).filter(|row| row.event.awards.contains(award));
    let Some(first) = copies.clone().next() else { return Some(unchanged) };
    let is_this_item = |row: &&Row| is_row_of(row, event, origin);
    let change =
        |row: &Row| row.event.awards.iter().zip(&row.changes).find(|(its, _)| *its == award).map(|(_, it)| *it);
    let is_covered = |change: &Change| change.after <= unchanged.after;
    match copies.into_iter().find(is_this_item) {
        Some(row) => Some(change(row).filter(|change| !has_standby || is_covered(change)).unwrap_or(unchanged)),
        None => change(first).filter(|change| *has_moved && is_covered(change)),
    }
}

fn copies_of<'a>(event: &'a Event, rows: &'a [Row]) -> impl Iterator<Item = &'a Row> + Clone {
    let at_that_time = rows[rows.partition_point(|row| row.event.time < event.time)..].iter();
    at_that_time
        .take_while(|row| row.event.time == event.time)
        .filter(|row| (row.event.kind, &row.event.id) == (event.kind, &event.id))
}

/// Whether this sending of the event stored the copy.
fn is_row_of(copy: &Row, event: &Event, origin: &Origin) -> bool {
    copy.origin.arrived_at == origin.arrived_at && copy.event.awards.iter().all(|award| event.awards.contains(award))
}

/// A mini with its curve, which among many rules is worth looking up only once.
#[derive(Clone, Copy)]
struct Levelled<'a> {
    mini: &'a MiniId,
    curve_name: &'a CurveName,
    curve: &'a Arc<Curve>,
}

impl<'a> Levelled<'a> {
    fn new(judge: &Judge<'a>, mini: &'a MiniId) -> Self {
        let (curve_name, curve) = judge.curves.set.named_of(mini);
        Self { mini, curve_name, curve }
    }
}

/// Raises one player's marks, and notes each climb.
struct Climber<'a> {
    id: &'a PlayerId,
    marks: &'a mut Marks,
    raised: Marks,
    climbs: Vec<Climb>,
}

impl Climber<'_> {
    /// An event is named only for the levels that it crossed. Any below them were owed before it.
    fn event(&mut self, judge: &Judge<'_>, mini: &MiniId, paid_level: u32, change: Change, event: &Event) {
        let mini = Levelled::new(judge, mini);
        self.owed(judge, mini, Balance { xp: change.before.min(change.after), paid_level });
        let why = || (Cause::Event(event.kind, event.id.clone()), event.time);
        self.climb(judge, mini, Balance { xp: change.after, paid_level }, why);
    }

    fn owed(&mut self, judge: &Judge<'_>, mini: Levelled<'_>, balance: Balance) {
        let why = || {
            if judge.curve_is_new { (Cause::CurveChange, judge.curves.applied_at) } else { (Cause::Owed, judge.now) }
        };
        self.climb(judge, mini, balance, why);
    }

    fn climb(
        &mut self,
        judge: &Judge<'_>,
        Levelled { mini, curve_name, curve }: Levelled<'_>,
        balance: Balance,
        why: impl FnOnce() -> (Cause, Time),
    ) {
        let settled = self.marks.settled(mini, balance);
        let level = curve.level(balance.xp);
        if level > settled {
            self.marks.raise(mini, level);
            self.raised.raise(mini, level);
            let (cause, event_time) = why();
            self.climbs.push(Climb {
                player: self.id.clone(),
                mini: mini.clone(),
                levels: settled + 1..=level,
                total_xp: balance.xp,
                curve_version: judge.curves.version,
                curve_name: curve_name.clone(),
                curve: curve.clone(),
                cause,
                event_time,
            });
        }
    }
}
