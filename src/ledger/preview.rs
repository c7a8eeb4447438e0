//! What a change of curve would do to players.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Curve, Level, Marks, Sum};

/// Counts of minis, except where a field says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Preview {
    pub players: u64,
    pub minis: u64,
    pub gain: u64,
    pub keep: u64,
    pub lose: u64,
    /// Levels that would be announced.
    pub level_ups: u64,
    /// The XP that would stop anyone from losing a level.
    pub keep_levels_xp: i64,
    pub levels: BTreeMap<Level, Spread>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Spread {
    pub before: u64,
    pub after: u64,
}

impl Preview {
    pub fn add_player(&mut self, totals: &Sum, marks: &Marks, old: &Curve, new: &Curve) {
        self.players += 1;
        for (mini, balance) in &totals.minis {
            let (before, after) = (old.level(balance.xp), new.level(balance.xp));
            self.minis += 1;
            match after.cmp(&before) {
                Ordering::Greater => self.gain += 1,
                Ordering::Equal => self.keep += 1,
                Ordering::Less => self.lose += 1,
            }
            self.level_ups += u64::from(after.saturating_sub(marks.settled(mini, *balance)));
            let keep = xp_to_keep_level(balance.xp, old, new).unwrap_or(0);
            self.keep_levels_xp = self.keep_levels_xp.saturating_add(keep);
            self.levels.entry(before).or_default().before += 1;
            self.levels.entry(after).or_default().after += 1;
        }
    }

    /// The estimate for a whole game of which this saw the given share.
    pub fn scaled_from(mut self, share: f64) -> Self {
        let scale = |count: &mut u64| *count = (*count as f64 / share).round() as u64;
        let spreads = self.levels.values_mut().flat_map(|spread| [&mut spread.before, &mut spread.after]);
        spreads.for_each(scale);
        let Self { players, minis, gain, keep, lose, level_ups, .. } = &mut self;
        [players, minis, gain, keep, lose, level_ups].into_iter().for_each(scale);
        self.keep_levels_xp = (self.keep_levels_xp as f64 / share).round() as i64;
        self
    }
}

/// The least XP that holds a mini at its old level, or at the top of a curve that ends below it.
pub fn xp_to_keep_level(total: i64, old: &Curve, new: &Curve) -> Option<i64> {
    Some(new.start_of(old.level(total)) - total.max(0)).filter(|xp| *xp > 0)
}
