//! Sums of entries, and the tree of day, month and year sums that a rollup is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use uuid::Uuid;

use super::Award;
use crate::curves::Level;
use crate::primitives::{Day, MiniId, Period};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum {
    /// How many entries it covers, with a superseded one counted twice. This only grows, so of two versions of one sum
    /// the store keeps the one that covers more, whichever is written last.
    pub entries: i64,
    pub minis: BTreeMap<MiniId, Balance>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Balance {
    pub xp: i64,
    /// Kept with the XP, so that nobody can see an imported total without the levels paid for it.
    pub paid_level: Level,
}

impl Sum {
    /// A day with this many entries takes long to read. So every write to it includes its sum, even while it is in the
    /// tail, and a reader takes that instead.
    pub fn is_of_a_large_day(&self) -> bool {
        self.entries >= 1000
    }

    pub(super) fn add_entry(&mut self, award: &Award, gain: i64) {
        self.entries += 1;
        self.add_to(&award.mini, Balance { xp: gain, paid_level: award.paid_level });
    }

    pub fn add(&mut self, other: &Self) {
        self.entries = self.entries.saturating_add(other.entries);
        for (mini, balance) in &other.minis {
            self.add_to(mini, *balance);
        }
    }

    fn add_to(&mut self, mini: &MiniId, more: Balance) {
        let balance = self.minis.entry(mini.clone()).or_default();
        balance.xp = balance.xp.saturating_add(more.xp);
        balance.paid_level = balance.paid_level.max(more.paid_level);
    }

    /// An estimate of the memory held.
    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.minis)
    }
}

/// An estimate for a B-tree, whose smallest node has room for eleven.
pub(super) fn map_bytes<V>(map: &BTreeMap<MiniId, V>) -> usize {
    let slots = map.len().next_multiple_of(11) * size_of::<(MiniId, V)>();
    slots + map.keys().map(|mini| mini.as_str().len()).sum::<usize>()
}

impl<'a> std::iter::Sum<&'a Self> for Sum {
    fn sum<I: Iterator<Item = &'a Self>>(sums: I) -> Self {
        let mut total = Self::default();
        sums.for_each(|sum| total.add(sum));
        total
    }
}

/// A rollup of a greater generation replaces one of a lesser, whatever their cutoffs. The caller starts a new generation
/// whenever the ledger may have lost entries, because a zombie may still write a rollup that was made with them.
/// The rules only compare generations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RollupGeneration(pub Uuid);

/// The sum of every entry before a cutoff. Of two rollups the store keeps the one of the greater generation, then the
/// one with the later cutoff, then the one that covers more entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rollup {
    pub generation: RollupGeneration,
    pub cutoff: Day,
    pub sum: Sum,
}

/// Some of a player's day, month and year sums. A period with no entries has no sum, and a month or a year needs none
/// until the cutoff has passed its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SumTree(pub BTreeMap<Period, Sum>);

impl SumTree {
    /// The periods whose children must be loaded to set these days, or to roll up to one of them.
    pub fn branches(days: impl IntoIterator<Item = Day>) -> BTreeSet<Period> {
        days.into_iter().flat_map(|day| day.period().lineage().map(Period::parent)).collect()
    }

    /// Replaces day sums while the cutoff moves through `cutoffs`, and sums again the months and years that this
    /// changes or closes. Returns the sums that changed, lower tiers first.
    pub fn set_days(&mut self, days: impl IntoIterator<Item = (Day, Sum)>, cutoffs: Range<Day>) -> Vec<(Period, Sum)> {
        let mut changed = Vec::new();
        let mut above = BTreeSet::from_iter(cutoffs.start.period().parent().lineage());
        for (day, sum) in days {
            above.extend(day.period().parent().lineage());
            changed.extend(self.set(day.period(), sum));
        }
        // Months must be summed before years. As numbers they are all greater, so go from the greatest down.
        for period in above.into_iter().rev().filter(|period| period.is_before(cutoffs.end)) {
            let sum = self.sum_of_children(period);
            if sum.entries > 0 {
                changed.extend(self.set(period, sum));
            }
        }
        changed
    }

    fn sum_of_children(&self, period: Period) -> Sum {
        self.0.range(period.children()).map(|(_, sum)| sum).sum()
    }

    /// Returns the sum if it differs from the one that was there.
    fn set(&mut self, period: Period, sum: Sum) -> Option<(Period, Sum)> {
        self.0.insert(period, sum.clone()).is_none_or(|old| old != sum).then_some((period, sum))
    }

    /// Whether the days add up to their months, the months to their years, and all to the rollup. The tree must hold
    /// every sum of the player.
    pub fn adds_up_to(&self, rollup: &Rollup) -> bool {
        let above: BTreeSet<Period> = self.0.keys().flat_map(|period| period.parent().lineage()).collect();
        let months_and_years = self.0.keys().filter(|period| !period.is_a_day()).chain(&above);
        let mut closed = months_and_years.filter(|period| period.is_before(rollup.cutoff));
        closed.all(|period| self.0.get(period) == Some(&self.sum_of_children(*period)))
            && self.before(rollup.cutoff) == rollup.sum
    }

    /// The sum before a cutoff: whole years, then whole months, then the remaining days.
    pub fn before(&self, cutoff: Day) -> Sum {
        let earlier_siblings = |period: Period| self.0.range(period.parent().children().start..period);
        cutoff.period().lineage().flat_map(earlier_siblings).map(|(_, sum)| sum).sum()
    }
}
