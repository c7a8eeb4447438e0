//! A player as their owner knows them, and what a batch of items does to them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::sum::map_bytes;
use super::{
    Admission, Book, Cause, Day, Event, Item, Judge, Marks, Period, Rollup, Row, StoreId, Sum, SumTree, Time, Work,
};

/// What one read of the store gives of a player. A player's first write includes a rollup, however
/// empty, so a player with no head has no rows that matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub rollup: Rollup,
    pub marks: Marks,
}

/// A total is the rollup plus the *tail*: the books from the cutoff on. No entry is in both.
#[derive(Debug, Default)]
pub struct Player {
    rollup: Rollup,
    /// The whole tail, and the days before the cutoff that the last batch summed.
    books: BTreeMap<Day, Box<Book>>,
    pub marks: Marks,
}

/// The days that a batch must sum, and what must be read for that.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// The cutoff after the batch, or `None` if the rollup stands as it is.
    cutoff: Option<Day>,
    store: StoreId,
    days: BTreeSet<Day>,
    /// Spans of whole days whose ledger rows must be loaded.
    pub unread: Vec<Range<Time>>,
    /// Periods whose children's sums must be loaded.
    pub branches: BTreeSet<Period>,
}

/// What the store must hold before the batch is committed, in the order in which it may land.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Write {
    pub rows: Vec<Row>,
    pub sums: Vec<(Period, Sum)>,
    pub rollup: Option<Rollup>,
}

/// What became of some entries. A late entry is fresh or a conflict too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub fresh: u64,
    pub duplicates: u64,
    pub conflicts: u64,
    pub late: u64,
}

/// What became of one item's awards, and whether they lay behind the cutoff.
#[derive(Debug, Default)]
pub struct Admitted {
    admissions: Vec<Admission>,
    late: bool,
}

impl Player {
    pub fn new(head: Head, tail: &[Event]) -> Self {
        let mut player = Self { rollup: head.rollup, books: BTreeMap::new(), marks: head.marks };
        player.add_stored(tail);
        player
    }

    /// Takes in events that are in the ledger already.
    pub fn add_stored(&mut self, events: &[Event]) {
        for event in events {
            self.books.entry(event.time.day()).or_default().admit(event);
        }
    }

    pub fn totals(&self) -> Sum {
        let tail = self.books.range(self.rollup.cutoff..).map(|(_, book)| book.sum());
        tail.chain([&self.rollup.sum]).sum()
    }

    /// A day is summed when it leaves the tail, and again for every item behind the cutoff. That
    /// includes a duplicate: whoever appended the first copy may have died before summing it.
    ///
    /// A player's first write to a store includes a rollup. Otherwise one that a zombie made for an
    /// earlier store could move the cutoff past days that were never summed in this one.
    pub fn plan(&self, items: &[Item], store: StoreId) -> Plan {
        let old = self.rollup.cutoff;
        let cutoff = items.iter().map(|item| item.cutoff).fold(old, Day::max);
        let mut days: BTreeSet<Day> = self.books.range(old..cutoff).map(|(day, _)| *day).collect();
        let mut repair = false;
        for item in items {
            match &item.work {
                Work::Append(event, _) => days.extend([event.time.day()]),
                Work::Repair { days: asked, .. } => {
                    days.extend(asked);
                    repair = true;
                }
                Work::RollUp | Work::Walk => {}
            }
        }
        days.retain(|day| *day < cutoff);
        let rolls = repair || cutoff > old || store > self.rollup.store || !days.is_empty();
        // Behind a rollup that covers nothing there are no sums to read.
        let has_sums = repair || self.rollup.sum.entries > 0;
        Plan {
            cutoff: rolls.then_some(cutoff),
            // The ids are ordered by the clocks that made them. If those lied, the rollup must still count.
            store: store.max(self.rollup.store),
            unread: Day::spans(days.range(..old).filter(|day| !self.books.contains_key(day)).copied()),
            branches: SumTree::branches(days.iter().copied().chain([cutoff]).filter(|_| rolls && has_sums)),
            days,
        }
    }

    /// Admits the items' entries and rolls up. The plan's days must have been added, and `tree`
    /// must hold its branches.
    pub fn apply(&mut self, items: &[Item], plan: &Plan, mut tree: SumTree) -> (Write, Vec<Admitted>) {
        let mut write = Write::default();
        let mut cutoff_so_far = self.rollup.cutoff;
        let mut outcomes = Vec::with_capacity(items.len());
        for item in items {
            cutoff_so_far = cutoff_so_far.max(item.cutoff);
            let mut outcome = Admitted::default();
            if let Work::Append(event, origin) = &item.work {
                let day = event.time.day();
                outcome.admissions = self.books.entry(day).or_default().admit(event);
                outcome.late = day < cutoff_so_far;
                if outcome.admissions.iter().any(|admission| *admission != Admission::Duplicate) {
                    write.rows.push(Row { event: event.clone(), origin: origin.clone(), late: outcome.late });
                }
            }
            outcomes.push(outcome);
        }
        if let Some(cutoff) = plan.cutoff {
            let day_sum = |day: &Day| Some((*day, self.books.get(day)?.sum().clone()));
            write.sums = tree.set_days(plan.days.iter().filter_map(day_sum));
            let rollup = Rollup { store: plan.store, cutoff, sum: tree.before(cutoff) };
            write.rollup = (rollup != self.rollup).then(|| rollup.clone());
            self.rollup = rollup;
        }
        // Late entries come in runs, so the days just summed are kept for one more batch.
        self.books.retain(|day, _| *day >= self.rollup.cutoff || plan.days.contains(day));
        (write, outcomes)
    }

    /// Finds the levels that the last items applied have reached, and raises the marks in memory.
    /// It works back from the totals as they now stand, so each level names the event that won it.
    pub fn judge(&mut self, items: &[Item], outcomes: &[Admitted], judge: &mut Judge<'_>) {
        let mut totals = self.totals().minis;
        for (item, outcome) in items.iter().zip(outcomes) {
            match &item.work {
                Work::Append(event, _) => {
                    for (award, admission) in event.awards.iter().zip(&outcome.admissions) {
                        let balance = totals.entry(award.mini.clone()).or_default();
                        balance.xp = balance.xp.saturating_sub(admission.gain(award));
                    }
                }
                Work::Repair { announced, .. } => self.marks.raise_all(announced),
                Work::RollUp | Work::Walk => {}
            }
        }
        for (item, outcome) in items.iter().zip(outcomes) {
            let cause = match &item.work {
                Work::Append(event, _) => {
                    for (award, admission) in event.awards.iter().zip(&outcome.admissions) {
                        let balance = totals.entry(award.mini.clone()).or_default();
                        let before = *balance;
                        balance.xp = balance.xp.saturating_add(admission.gain(award));
                        judge.event(&mut self.marks, &award.mini, before, *balance, event);
                    }
                    continue;
                }
                Work::RollUp => continue,
                Work::Repair { .. } => Cause::Repair,
                Work::Walk => Cause::CurveChange,
            };
            totals.iter().for_each(|(mini, balance)| judge.review(&mut self.marks, mini, *balance, cause.clone()));
        }
    }

    /// An estimate of the memory held.
    pub fn bytes(&self) -> usize {
        const FIXED: usize = 384;
        let books = self.books.values().map(|book| book.bytes());
        books.chain([FIXED, self.rollup.sum.bytes(), map_bytes(&self.marks.0)]).sum()
    }
}

impl Write {
    /// An estimate of the size as stored.
    pub fn bytes(&self) -> usize {
        const ROW: usize = 80;
        const AMOUNT: usize = 16;
        let row = |Row { event, origin, .. }: &Row| {
            let texts = [event.id.as_str(), &origin.datacenter, &origin.mode, &origin.reason, &origin.author];
            let awards = event.awards.iter().map(|award| award.mini.as_str().len() + AMOUNT);
            texts.map(str::len).into_iter().chain(awards).sum::<usize>()
        };
        let sum = |sum: &Sum| sum.minis.keys().map(|mini| mini.as_str().len() + AMOUNT).sum::<usize>();
        let sums = self.sums.iter().map(|(_, sum)| sum).chain(self.rollup.iter().map(|rollup| &rollup.sum));
        self.rows.iter().map(row).chain(sums.map(sum)).map(|bytes| bytes + ROW).sum()
    }
}

impl Tally {
    pub fn add(&mut self, outcome: &Admitted) {
        for admission in &outcome.admissions {
            match admission {
                Admission::Fresh => self.fresh += 1,
                Admission::Duplicate => self.duplicates += 1,
                Admission::Conflict { .. } => self.conflicts += 1,
            }
            self.late += u64::from(outcome.late && *admission != Admission::Duplicate);
        }
    }
}
