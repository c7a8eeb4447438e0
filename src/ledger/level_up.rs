//! Levels that are announced, and their ids.

use std::ops::RangeInclusive;
use std::sync::Arc;

use uuid::{Uuid, uuid};

use super::{Kind, Mark, Revocation, Round};
use crate::curves::{Curve, Level};
use crate::primitives::{CurveName, EventId, MiniId, PlayerId, Time};

const ID_NAMESPACE: Uuid = uuid!("6f1d3c0a-8f5b-4f0e-9a57-2c4b7e9d1a63");

/// What subscribers are to be told of one mini.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Climb(Climb),
    Revocation(Revocation),
}

/// Consecutive levels that one mini reached for one cause. Each becomes a level-up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Climb {
    pub player: PlayerId,
    pub mini: MiniId,
    pub round: Round,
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
    /// No event is known to have won it: the level was held back by a pause or a gap, or `verify --repair` found it missing.
    Owed,
}

/// The same level of the same round always has the same id, so a subscriber can drop a repeat.
pub fn level_up_id(player: &PlayerId, mini: &MiniId, reached: Mark) -> Uuid {
    Uuid::new_v5(&ID_NAMESPACE, id_name(player, mini, reached).as_bytes())
}

/// `revoked` has the level that is taken back, and the round that starts with that.
pub fn revocation_id(player: &PlayerId, mini: &MiniId, revoked: Mark) -> Uuid {
    Uuid::new_v5(&ID_NAMESPACE, format!("revoked:{}", id_name(player, mini, revoked)).as_bytes())
}

/// The lengths keep ("ab", "c") apart from ("a", "bc").
fn id_name(player: &PlayerId, mini: &MiniId, Mark { round, level }: Mark) -> String {
    let player = player.as_str();
    let mini = mini.as_str();
    let name = format!("{}:{player}:{}:{mini}:{level}", player.len(), mini.len());
    if round == 0 { name } else { format!("{name}:{round}") }
}
