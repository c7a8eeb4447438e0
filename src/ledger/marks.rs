//! Marks, which remember what has been announced.

use std::collections::BTreeMap;

use super::Balance;
use crate::curves::Level;
use crate::primitives::MiniId;

/// How often a mini's levels have been revoked.
pub type Round = u32;

/// A mark must fit in 31 bits of the store.
pub const LAST_ROUND: Round = (1 << 15) - 1;

/// The highest level of a mini that is announced and not revoked. Marks compare by round first, so a revocation, which
/// lowers the level, still raises the mark. Of two marks the greater is therefore always the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub round: Round,
    pub level: Level,
}

impl Mark {
    /// Of a mini whose levels have never been revoked.
    pub const fn in_first_round(level: Level) -> Self {
        Self { round: 0, level }
    }
}

impl Default for Mark {
    /// Every mini starts at level 1.
    fn default() -> Self {
        Self::in_first_round(1)
    }
}

/// A player's marks. They only rise, so a level that is lost and regained is not announced again unless it was revoked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks(pub BTreeMap<MiniId, Mark>);

impl Marks {
    pub fn of(&self, mini: &MiniId) -> Mark {
        self.0.get(mini).copied().unwrap_or_default()
    }

    pub fn raise(&mut self, mini: &MiniId, to: Mark) {
        let mark = self.0.entry(mini.clone()).or_insert(to);
        *mark = to.max(*mark);
    }

    pub fn raise_all(&mut self, other: &Self) {
        other.0.iter().for_each(|(mini, mark)| self.raise(mini, *mark));
    }

    /// The highest level that was announced and not revoked, or that an import had paid.
    pub fn highest_announced_or_paid(&self, mini: &MiniId, balance: Balance) -> Level {
        self.of(mini).level.max(balance.paid_level)
    }
}
