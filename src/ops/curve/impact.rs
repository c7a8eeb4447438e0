//! What a change of curve would do to players.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::curves::{Curve, CurveSet, Level};
use crate::ledger::{Balance, Marks, Sum, revocable_levels};
use crate::primitives::{CurveName, MiniId, MiniPattern};

const MOST_UNNAMED_MINIS: usize = 100;

/// Whether a change comes with the grant that keeps levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Levels {
    Kept,
    MayFall,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preview {
    levels: Levels,
    pub players: u64,
    pub all: Impact,
    /// Each curve of the new set, with the minis that would be on it.
    pub curves: BTreeMap<CurveName, Impact>,
    /// Rules of the new set that have assigned none of the minis seen.
    pub unmatched: BTreeSet<MiniPattern>,
    /// The first hundred of the minis seen that no rule of the new set names.
    pub unnamed: BTreeSet<MiniId>,
}

/// Counts of minis, except where a field says otherwise. If levels are kept, they are as the grant leaves them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Impact {
    pub minis: u64,
    /// From another curve.
    pub moved: u64,
    pub gain: u64,
    pub keep: u64,
    pub lose: u64,
    /// Levels that would be announced.
    pub level_ups: u64,
    /// Levels that have been announced, and would not be held.
    pub levels_to_revoke: u64,
    /// Those that get XP from the grant that keeps levels, if there is one.
    pub kept_by_grant: u64,
    /// The XP that would stop anyone from losing a level.
    pub keep_levels_xp: i64,
    pub levels: BTreeMap<Level, Spread>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Spread {
    pub before: u64,
    pub after: u64,
}

impl Preview {
    pub fn of(new: &CurveSet, levels: Levels) -> Self {
        let curves = new.curves().keys().map(|name| (name.clone(), Impact::default())).collect();
        let unmatched = new.rules().iter().map(|(minis, _)| minis).collect();
        Self { levels, players: 0, all: Impact::default(), curves, unmatched, unnamed: BTreeSet::new() }
    }

    pub fn add_player(&mut self, totals: &Sum, marks: &Marks, old: &CurveSet, new: &CurveSet) {
        self.players += 1;
        for (mini, balance) in &totals.minis {
            for impact in [&mut self.all, self.curves.entry(new.named_of(mini).0.clone()).or_default()] {
                impact.add(mini, *balance, marks, [old, new], self.levels);
            }
            match new.rules().deciding(mini) {
                Some(rule) => self.unmatched.remove(&rule),
                None => self.unnamed.insert(mini.clone()),
            };
            if self.unnamed.len() > MOST_UNNAMED_MINIS {
                self.unnamed.pop_last();
            }
        }
    }

    /// The estimate for a whole game of which this saw the given share.
    pub fn scaled_from(mut self, share: f64) -> Self {
        let scale = |count: &mut u64| *count = (*count as f64 / share).round() as u64;
        scale(&mut self.players);
        for impact in self.curves.values_mut().chain([&mut self.all]) {
            let Impact {
                minis,
                moved,
                gain,
                keep,
                lose,
                level_ups,
                levels_to_revoke,
                kept_by_grant,
                keep_levels_xp,
                levels,
            } = impact;
            let spreads = levels.values_mut().flat_map(|spread| [&mut spread.before, &mut spread.after]);
            spreads.chain([minis, moved, gain, keep, lose, level_ups, levels_to_revoke, kept_by_grant]).for_each(scale);
            *keep_levels_xp = (*keep_levels_xp as f64 / share).round() as i64;
        }
        self
    }
}

impl Impact {
    fn add(&mut self, mini: &MiniId, balance: Balance, marks: &Marks, [old, new]: [&CurveSet; 2], levels: Levels) {
        let (old_name, old) = old.named_of(mini);
        let (new_name, new) = new.named_of(mini);
        let before = old.level(balance.xp);
        let to_keep_level = xp_to_keep_level(balance.xp, old, new);
        let granted = to_keep_level.filter(|_| levels == Levels::Kept);
        let balance = Balance { xp: balance.xp.saturating_add(granted.unwrap_or(0)), ..balance };
        let after = new.level(balance.xp);
        self.kept_by_grant += u64::from(granted.is_some());
        self.levels_to_revoke += revocable_levels(marks.of(mini), balance, new).count() as u64;
        self.minis += 1;
        self.moved += u64::from(old_name != new_name);
        match after.cmp(&before) {
            Ordering::Greater => self.gain += 1,
            Ordering::Equal => self.keep += 1,
            Ordering::Less => self.lose += 1,
        }
        self.level_ups += u64::from(after.saturating_sub(marks.highest_announced_or_paid(mini, balance)));
        self.keep_levels_xp = self.keep_levels_xp.saturating_add(to_keep_level.unwrap_or(0));
        self.levels.entry(before).or_default().before += 1;
        self.levels.entry(after).or_default().after += 1;
    }
}

/// The least XP that holds a mini at its old level, or at the top of a curve that ends below it.
pub fn xp_to_keep_level(total: i64, old: &Curve, new: &Curve) -> Option<i64> {
    Some(new.start_of(old.level(total)) - total.max(0)).filter(|xp| *xp > 0)
}
