//! Taking back levels that were announced and are no longer held.
//!
//! A mark does not say in which round, or with which reward, each level below it was announced. So the command that
//! asks for a revocation finds those on the level-up topic, and the player's owner decides which of them to revoke.

use std::ops::RangeInclusive;

use smol_str::SmolStr;

use super::{Balance, LAST_ROUND, Mark, Round};
use crate::curves::{Curve, Level};
use crate::primitives::{EventId, MiniId, PlayerId};

/// A person's request to revoke the levels that one mini no longer holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RevokeRequest {
    pub mini: MiniId,
    /// As the person saw it. Under any other mark the request is out of date, or has been carried out.
    pub mark: Mark,
    /// Of the mark's level and those below it, downwards. No other is revoked.
    pub level_ups: Vec<PastLevelUp>,
    pub id: EventId,
    pub reason: SmolStr,
}

/// What it takes to name a level-up and its reward again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PastLevelUp {
    pub round: Round,
    pub curve_version: u32,
}

/// A request, as far as it is carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revocation {
    pub player: PlayerId,
    pub request: Box<RevokeRequest>,
    /// The next round, and the highest level that the mini keeps.
    pub new_mark: Mark,
}

/// The levels that are announced and no longer held. Those that an import has paid stay, since they would never be
/// announced again.
pub fn revocable_levels(mark: Mark, balance: Balance, curve: &Curve) -> RangeInclusive<Level> {
    let kept = if mark.round < LAST_ROUND { curve.level(balance.xp).max(balance.paid_level) } else { mark.level };
    kept.saturating_add(1)..=mark.level
}

impl RevokeRequest {
    /// The mini's mark after the revocation, or `None` if there is nothing to revoke.
    pub(super) fn new_mark(&self, mark: Mark, balance: Balance, curve: &Curve) -> Option<Mark> {
        let revoked = revocable_levels(mark, balance, curve).count().min(self.level_ups.len()) as Level;
        (mark == self.mark && revoked > 0).then(|| Mark { round: mark.round + 1, level: mark.level - revoked })
    }
}

impl Revocation {
    /// Each level that is taken back with its level-up, the highest first.
    pub fn levels(&self) -> impl Iterator<Item = (Level, PastLevelUp)> {
        (self.new_mark.level + 1..=self.request.mark.level).rev().zip(self.request.level_ups.iter().copied())
    }
}
