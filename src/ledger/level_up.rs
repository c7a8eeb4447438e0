//! Levels that are announced, and the marks that remember them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use uuid::{Uuid, uuid};

use super::{Balance, Kind};
use crate::curves::{Curve, Level};
use crate::primitives::{CurveName, EventId, MiniId, PlayerId, Time};

/// The highest level announced for each of a player's minis. A mark only rises, so a level that is
/// lost and regained is not announced again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks(pub BTreeMap<MiniId, Level>);

impl Marks {
    pub fn raise(&mut self, mini: &MiniId, level: Level) {
        let mark = self.0.entry(mini.clone()).or_default();
        *mark = level.max(*mark);
    }

    pub fn raise_all(&mut self, other: &Self) {
        other.0.iter().for_each(|(mini, level)| self.raise(mini, *level));
    }

    /// The highest level that was announced, or that an import had paid. Every mini starts at level 1.
    pub fn highest_announced_or_paid(&self, mini: &MiniId, balance: Balance) -> Level {
        self.0.get(mini).copied().unwrap_or(1).max(balance.paid_level)
    }
}

/// Consecutive levels that one mini reached for one cause. Each becomes a level-up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Climb {
    pub player: PlayerId,
    pub mini: MiniId,
    pub levels: RangeInclusive<Level>,
    pub total_xp: i64,
    pub curve_version: u32,
    pub curve_name: CurveName,
    /// The curve as of that version, which holds the levels' rewards.
    pub curve: Arc<Curve>,
    pub cause: Cause,
    pub event_time: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Event(Kind, EventId),
    CurveChange,
    /// No event is known to have won it: the level was held back during a gap, or `verify --repair` found it missing.
    Owed,
}

/// The same level always has the same id, so a subscriber can drop a repeat. The lengths keep
/// ("ab", "c") apart from ("a", "bc").
pub fn level_up_id(player: &PlayerId, mini: &MiniId, level: Level) -> Uuid {
    const NAMESPACE: Uuid = uuid!("6f1d3c0a-8f5b-4f0e-9a57-2c4b7e9d1a63");
    let player = player.as_str();
    let mini = mini.as_str();
    let name = format!("{}:{player}:{}:{mini}:{level}", player.len(), mini.len());
    Uuid::new_v5(&NAMESPACE, name.as_bytes())
}
