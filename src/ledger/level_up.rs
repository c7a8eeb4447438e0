//! Which levels to announce.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use uuid::{Uuid, uuid};

use super::{Balance, Curve, CurveVersion, Event, EventId, Kind, MiniId, PlayerId, Time};

pub type Level = u32;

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

    /// The highest level that needs no announcement. Every mini starts at level 1.
    pub fn settled(&self, mini: &MiniId, balance: Balance) -> Level {
        self.0.get(mini).copied().unwrap_or(1).max(balance.paid_level)
    }
}

/// Consecutive levels that one mini reached at one stroke. Each becomes a level-up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Climb {
    pub player: PlayerId,
    pub mini: MiniId,
    pub levels: RangeInclusive<Level>,
    pub total_xp: i64,
    pub curve_version: u32,
    pub cause: Cause,
    pub event_time: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Event(Kind, EventId),
    CurveChange,
    Repair,
}

impl Climb {
    /// The level-up's id. The lengths keep ("ab", "c") apart from ("a", "bc").
    pub fn id(&self, level: Level) -> Uuid {
        const NAMESPACE: Uuid = uuid!("6f1d3c0a-8f5b-4f0e-9a57-2c4b7e9d1a63");
        let (player, mini) = (self.player.as_str(), self.mini.as_str());
        let name = format!("{}:{player}:{}:{mini}:{level}", player.len(), mini.len());
        Uuid::new_v5(&NAMESPACE, name.as_bytes())
    }
}

/// Holds one player's totals against the curve and their marks.
pub struct Judge<'a> {
    player: &'a PlayerId,
    current: &'a CurveVersion,
    /// The last curve under which every player's levels were announced.
    walked: &'a Curve,
    pub climbs: Vec<Climb>,
}

impl<'a> Judge<'a> {
    pub fn new(player: &'a PlayerId, current: &'a CurveVersion, walked: &'a Curve) -> Self {
        Self { player, current, walked, climbs: Vec::new() }
    }

    /// `event` took the mini from `before` to `after`.
    pub(super) fn event(&mut self, marks: &mut Marks, mini: &MiniId, before: Balance, after: Balance, event: &Event) {
        // A player who plays before the walk reaches them still owes these levels to the curve.
        let held = before.min(after);
        if self.current.change.curve.level(held.xp) > self.walked.level(held.xp) {
            self.review(marks, mini, held, Cause::CurveChange);
        }
        self.climb(marks, mini, after, || (Cause::Event(event.kind, event.id.clone()), event.time));
    }

    /// Announces whatever the mini is owed, with no event to name.
    pub(super) fn review(&mut self, marks: &mut Marks, mini: &MiniId, balance: Balance, cause: Cause) {
        let applied_at = self.current.change.applied_at;
        self.climb(marks, mini, balance, || (cause, applied_at));
    }

    fn climb(&mut self, marks: &mut Marks, mini: &MiniId, balance: Balance, why: impl FnOnce() -> (Cause, Time)) {
        let (settled, level) = (marks.settled(mini, balance), self.current.change.curve.level(balance.xp));
        if level > settled {
            marks.raise(mini, level);
            let (cause, event_time) = why();
            self.climbs.push(Climb {
                player: self.player.clone(),
                mini: mini.clone(),
                levels: settled + 1..=level,
                total_xp: balance.xp,
                curve_version: self.current.version,
                cause,
                event_time,
            });
        }
    }
}
