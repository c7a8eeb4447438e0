//! The last step of a batch: which levels were reached, and which event won each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::climber::Climber;
use super::duplicate::Duplicate;
use super::{
    Admission, Admitted, Award, Balance, Cause, Change, EarlierInput, Event, Fate, Kind, Marks, News, Origin, Player,
    Row, Share, StoredTotals, Work, Write,
};
use crate::curves::CurveVersion;
use crate::primitives::{Day, MiniId, PlayerId, Time};

/// All that finding levels needs, besides the player.
#[derive(Clone, Copy, Debug)]
pub struct Judge<'a> {
    pub curves: &'a CurveVersion,
    /// Not every player has been judged under this version yet, so a level that no event crossed is due to the curve.
    pub curve_is_new: bool,
    /// A person has stopped the level-ups. Totals are whole, so levels can still be revoked.
    pub is_paused: bool,
    pub earlier_input: EarlierInput,
    pub stored_totals: StoredTotals,
    pub now: Time,
}

/// All that a batch does to one player.
#[derive(Debug)]
pub struct Judged {
    /// With their marks raised.
    pub player: Player,
    /// To be stored before the batch is committed.
    pub write: Write,
    /// One for each item.
    pub fates: Vec<Fate>,
    /// To be published in the transaction that commits the batch.
    pub news: Vec<News>,
    /// To be stored after that commit.
    pub raised: Marks,
}

impl Admitted<'_> {
    /// The spans of time whose stored rows [`Self::judge`] needs. There are hardly ever any: only a duplicate needs
    /// its row (see `duplicate.rs`), and only if its mini may have a level that is not announced yet.
    pub fn rows_to_read(&self, judge: &Judge<'_>) -> Vec<Range<Time>> {
        let uncommitted = || self.awards_from_item(self.share.committed_items);
        let mut duplicates = uncommitted().filter(|(.., admission)| *admission == Admission::Duplicate).peekable();
        if duplicates.peek().is_none() {
            return Vec::new();
        }

        // The final totals, plus whatever the batch took back. No total in the course of the batch was higher.
        let mut peaks = Totals(self.player.totals().minis);
        for (_, award, admission) in uncommitted() {
            peaks.subtract(&award.mini, admission.gain(award).min(0));
        }
        let Totals(mut may_be_owed) = peaks;
        may_be_owed.retain(|mini, peak| {
            judge.curves.set.of(mini).level(peak.xp) > self.player.marks.highest_announced_or_paid(mini, *peak)
        });

        let mut spans = BTreeMap::<Day, Range<Time>>::new();
        for (event, ..) in duplicates.filter(|(_, award, _)| may_be_owed.contains_key(&award.mini)) {
            let span = spans.entry(event.time.day()).or_insert(event.time..event.time);
            span.start = span.start.min(event.time);
            span.end = span.end.max(event.time.next());
        }
        spans.into_values().collect()
    }

    /// Starts from the totals as they stood before the batch, adds one item after another, and notes each level that
    /// a total reaches above its mark. With no `judge`, as during a gap, the rows are made and nothing is announced.
    ///
    /// `stored_rows` are what [`Self::rows_to_read`] asked for, in the order of their times.
    pub fn judge(self, id: &PlayerId, judge: Option<Judge<'_>>, stored_rows: &[Row]) -> Judged {
        let mut totals = self.totals_before_the_batch();
        let Self { mut player, share, fates, mut write, .. } = self;
        let mut raised = raise_marks_silently(&mut player.marks, share);
        let mut news = Vec::new();
        let mut items = share.items.iter().zip(&fates);

        // In a refill or a gap the totals are incomplete. These rows are stored without them, so that they cannot
        // mislead a later owner.
        let unjudged = if judge.is_some() { share.committed_items } else { share.items.len() };
        for (item, fate) in items.by_ref().take(unjudged) {
            if let Work::Append(event, origin) = &item.work {
                totals.add_event(event, fate);
                write.rows.extend(new_rows(event, origin, fate, Vec::new()));
            }
        }

        if let Some(judge) = judge {
            let climber = Climber {
                player: id,
                curves: judge.curves,
                is_paused: judge.is_paused,
                owed_cause: if judge.curve_is_new { Cause::CurveChange } else { Cause::Owed },
                owed_at: if judge.curve_is_new { judge.curves.applied_at } else { judge.now },
                marks: &mut player.marks,
                raised: &mut raised,
                news: &mut news,
            };
            let mut pass = JudgingPass { judge, share, stored_rows, totals, climber, reordered: BTreeSet::new() };
            for (item, fate) in items {
                match &item.work {
                    Work::Append(event, origin) => {
                        let changes = pass.add_event(event, origin, fate);
                        write.rows.extend(new_rows(event, origin, fate, changes));
                    }
                    Work::Repair { .. } | Work::Walk => pass.note_all_owed_levels(),
                    Work::Revoke(request) => pass.climber.revoke(request, pass.totals.of(&request.mini)),
                    Work::RollUp | Work::Erase => {}
                }
            }
            pass.note_owed_levels_of_reordered();
        }
        Judged { player, write, fates, news, raised }
    }

    fn totals_before_the_batch(&self) -> Totals {
        let mut totals = Totals(self.player.totals().minis);
        for (_, award, admission) in self.awards_from_item(0) {
            totals.subtract(&award.mini, admission.gain(award));
        }
        totals
    }

    /// Each award that was not refused, from the item with this index on.
    fn awards_from_item(&self, first: usize) -> impl Iterator<Item = (&Event, &Award, Admission)> {
        let items = self.share.items.iter().zip(&self.fates).skip(first);
        let events = items.filter_map(|(item, fate)| Some((item.work.event()?, fate)));
        events.flat_map(|(event, fate)| {
            event.awards.iter().zip(&fate.admissions).map(move |(award, admission)| (event, award, *admission))
        })
    }
}

/// One pass over the items that may announce levels.
struct JudgingPass<'a> {
    judge: Judge<'a>,
    share: &'a Share,
    stored_rows: &'a [Row],
    /// As of the items so far.
    totals: Totals,
    climber: Climber<'a>,
    /// Minis that were judged by the row of an owner that may have applied their entries in another order.
    reordered: BTreeSet<&'a MiniId>,
}

impl<'a> JudgingPass<'a> {
    /// Announces what each of the event's awards wins, and returns the changes to keep in its row.
    fn add_event(&mut self, event: &'a Event, origin: &Origin, fate: &Fate) -> Vec<Change> {
        let Judge { earlier_input, stored_totals, is_paused, .. } = self.judge;
        // A row with no totals wins no level, even if its item is read again after the pause.
        if is_paused || event.kind == Kind::OutOfSeason {
            self.totals.add_event(event, fate);
            return Vec::new();
        }
        let mut changes = Vec::with_capacity(fate.admissions.len());
        for (award, admission) in event.awards.iter().zip(&fate.admissions) {
            let before = self.totals.add(&award.mini, admission.gain(award));
            let mut change = Change { before: before.xp, after: before.xp.saturating_add(admission.gain(award)) };
            if *admission == Admission::Duplicate {
                let duplicate = Duplicate { event, origin, rows: self.stored_rows };
                let Some(stored) = duplicate.change_to_announce(award, before.xp, earlier_input, stored_totals) else {
                    changes.push(change);
                    continue;
                };
                change = stored;
                if earlier_input != EarlierInput::Same && (self.share.is_resent || !duplicate.has_own_row()) {
                    self.reordered.insert(&award.mini);
                }
            }
            self.climber.note_levels_of_event(event, &award.mini, change, before.paid_level);
            changes.push(change);
        }
        changes
    }

    fn note_all_owed_levels(&mut self) {
        for (mini, balance) in &self.totals.0 {
            self.climber.note_owed_levels(mini, *balance);
        }
    }

    /// If two owners stored a mini's entries in different orders, each row's totals lack what the other owner stored.
    /// The total may then give a level that no row's totals cross, so that level is announced from the total.
    fn note_owed_levels_of_reordered(&mut self) {
        for mini in &self.reordered {
            self.climber.note_owed_levels(mini, self.totals.of(mini));
        }
    }
}

struct Totals(BTreeMap<MiniId, Balance>);

impl Totals {
    fn of(&self, mini: &MiniId) -> Balance {
        self.0.get(mini).copied().unwrap_or_default()
    }

    fn add_event(&mut self, event: &Event, fate: &Fate) {
        for (award, admission) in event.awards.iter().zip(&fate.admissions) {
            self.add(&award.mini, admission.gain(award));
        }
    }

    /// Returns the balance as it was before.
    fn add(&mut self, mini: &MiniId, xp: i64) -> Balance {
        let balance = self.0.entry(mini.clone()).or_default();
        let before = *balance;
        balance.xp = balance.xp.saturating_add(xp);
        before
    }

    fn subtract(&mut self, mini: &MiniId, xp: i64) {
        let balance = self.0.entry(mini.clone()).or_default();
        balance.xp = balance.xp.saturating_sub(xp);
    }
}

/// A repair brings the levels that it found on the level-up topic. They were announced whichever item brings the news,
/// so the marks rise before any item is judged. Returns the marks to store.
fn raise_marks_silently(marks: &mut Marks, share: &Share) -> Marks {
    let mut to_store = Marks::default();
    for item in &share.items {
        if let Work::Repair { announced, .. } = &item.work {
            to_store.raise_all(announced);
        }
    }
    marks.raise_all(&to_store);
    // A write replaces a mark that came from a backup, even a higher one. So never write less than the player has.
    for (mini, mark) in &mut to_store.0 {
        *mark = marks.of(mini);
    }
    to_store
}

/// The event's own row, unless it was refused or the ledger holds all of it already, and then the markers of what it
/// has superseded. An event that is superseded whole says so in its own row.
fn new_rows(event: &Event, origin: &Arc<Origin>, fate: &Fate, changes: Vec<Change>) -> impl Iterator<Item = Row> {
    let adds_an_entry = fate.admissions.iter().any(|admission| *admission != Admission::Duplicate);
    let is_own = move |marker: &Event| adds_an_entry && marker.time == event.time && marker.awards == event.awards;
    let own_row = adds_an_entry.then(|| {
        let event = Event { is_superseded: fate.superseded.iter().any(is_own), ..event.clone() };
        Row { event, origin: origin.clone(), late: fate.late, changes }
    });
    own_row.into_iter().chain(fate.superseded.iter().filter(move |marker| !is_own(marker)).cloned().map(Row::marker))
}
