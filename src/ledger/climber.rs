//! Compares a player's totals with their marks, and notes each level above a mark, and each that is revoked.

use std::sync::Arc;

use super::{Balance, Cause, Change, Climb, Event, Mark, Marks, News, Revocation, RevokeRequest};
use crate::curves::{Curve, CurveVersion, Level};
use crate::primitives::{CurveName, MiniId, PlayerId, Time};

pub(super) struct Climber<'a> {
    pub player: &'a PlayerId,
    pub curves: &'a CurveVersion,
    /// No level is announced. Levels can still be revoked.
    pub is_paused: bool,
    /// The cause and the time to give for a level that no event of the batch crossed.
    pub owed_cause: Cause,
    pub owed_at: Time,
    /// All the player's marks.
    pub marks: &'a mut Marks,
    /// Those that the batch has raised.
    pub raised: &'a mut Marks,
    pub news: &'a mut Vec<News>,
}

/// A mini with its curve, which among many rules is worth looking up only once.
#[derive(Clone, Copy)]
struct MiniOnCurve<'a> {
    mini: &'a MiniId,
    curve_name: &'a CurveName,
    curve: &'a Arc<Curve>,
}

impl<'a> Climber<'a> {
    /// Announces the levels that the event crossed, in its name. Any unannounced level below those was reached before
    /// the event, and is announced first, as owed.
    pub fn note_levels_of_event(&mut self, event: &Event, mini: &MiniId, change: Change, paid_level: Level) {
        let mini = self.with_curve(mini);
        self.climb(mini, Balance { xp: change.before.min(change.after), paid_level }, None);
        self.climb(mini, Balance { xp: change.after, paid_level }, Some(event));
    }

    /// Announces every level that the balance gives and the mark lacks, in the name of no event.
    pub fn note_owed_levels(&mut self, mini: &MiniId, balance: Balance) {
        self.climb(self.with_curve(mini), balance, None);
    }

    pub fn revoke(&mut self, request: &RevokeRequest, balance: Balance) {
        let mini = &request.mini;
        let Some(new_mark) = request.new_mark(self.marks.of(mini), balance, self.curves.set.of(mini)) else { return };
        self.raise(mini, new_mark);
        let request = Box::new(request.clone());
        self.news.push(News::Revocation(Revocation { player: self.player.clone(), request, new_mark }));
    }

    fn raise(&mut self, mini: &MiniId, mark: Mark) {
        self.marks.raise(mini, mark);
        self.raised.raise(mini, mark);
    }

    fn with_curve<'m>(&self, mini: &'m MiniId) -> MiniOnCurve<'m>
    where
        'a: 'm,
    {
        let (curve_name, curve) = self.curves.set.named_of(mini);
        MiniOnCurve { mini, curve_name, curve }
    }

    fn climb(
        &mut self,
        MiniOnCurve { mini, curve_name, curve }: MiniOnCurve<'_>,
        balance: Balance,
        by: Option<&Event>,
    ) {
        let rewarded = self.marks.highest_announced_or_paid(mini, balance);
        let level = curve.level(balance.xp);
        if level <= rewarded || self.is_paused {
            return;
        }
        let round = self.marks.of(mini).round;
        self.raise(mini, Mark { round, level });
        self.news.push(News::Climb(Climb {
            player: self.player.clone(),
            mini: mini.clone(),
            round,
            levels: rewarded + 1..=level,
            total_xp: balance.xp,
            curve_version: self.curves.version,
            curve_name: curve_name.clone(),
            curve: curve.clone(),
            cause: by.map_or_else(|| self.owed_cause.clone(), |event| Cause::Event(event.kind, event.id.clone())),
            event_time: by.map_or(self.owed_at, |event| event.time),
        }));
    }
}
