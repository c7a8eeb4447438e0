//! Changes of curves and of their assignment, at once and on a schedule.

use std::sync::Arc;

use futures::TryFutureExt;
use xpledger::control::curves;
use xpledger::curves::{Curve, CurveEdit, Rule, Rules, Season};
use xpledger::ops::read::in_force;
use xpledger::ports::{Fault, Result};
use xpledger::primitives::{CurveName, Time};

use super::{CURVES, Schedule};
use crate::world::{SEASON_MS, SEASONAL_MINI};

const ASSIGNMENTS: [&[(&str, &str)]; 4] = [
    &[],
    &[("pilot", "rare")],
    &[("g*", "rare"), ("gx*", "default")],
    &[("*", "rare"), ("p*", "default"), ("pil*", "rare"), ("gnoll", "default")],
];

/// Whether a change must come with `--keep-levels`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Levels {
    Kept,
    MayFall,
}

/// A designer who is told that their change does not fit the others leaves it at that.
fn unless_refused<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Err(Fault::Fatal(why)) if why.starts_with("nothing was") || why.contains("just taken effect") => Ok(()),
        outcome => outcome.map(drop),
    }
}

impl Schedule {
    fn edit(&mut self) -> CurveEdit {
        let steps = if self.dice.u8(0..12) == 0 { &[] } else { self.pick(&CURVES) };
        let curve = Curve::new(steps).unwrap().with_repeat(steps.last() > Some(&7) && self.dice.bool());
        let kind = self.dice.u8(0..4);
        if kind <= 1 {
            return curve.into();
        }
        let rare: CurveName = "rare".parse().unwrap();
        let prize = self.pick(&["hat", "cape"]);
        let curve = curve.with_rewards([(2, prize.into()), (4, "crown".into())]);
        let assignment = self.pick(&ASSIGNMENTS);
        CurveEdit {
            curves: [(rare, Some(curve.into()))].into(),
            rules: (self.dice.u8(0..4) > 0).then(|| self.rules(assignment)),
        }
    }

    fn rules(&self, assignment: &[(&str, &str)]) -> Arc<Rules> {
        let rule =
            |&(minis, curve): &(&str, &str)| (minis.parse().unwrap(), curve.parse::<CurveName>().unwrap().into());
        let season =
            Season { from: Some(Time::from_millis(SEASON_MS.start)), until: Some(Time::from_millis(SEASON_MS.end)) };
        let seasonal = (SEASONAL_MINI.parse().unwrap(), Rule { curve: CurveName::DEFAULT, season });
        Arc::new(assignment.iter().map(rule).chain(self.has_seasons.then_some(seasonal)).collect())
    }

    /// Before anything is played, so that the model need not know which version judged a match.
    pub async fn start_a_season(&mut self) {
        self.has_seasons = true;
        let edit = CurveEdit { rules: Some(self.rules(&[])), ..CurveEdit::default() };
        self.command("a season starts".into(), move |process| {
            process.change_curves(edit.clone(), false, None).map_ok(drop)
        });
        self.finish_commands().await;
    }

    pub fn change_curves(&mut self, levels: Levels) {
        let edit = self.edit();
        let after_ms = self.pick(&[None, None, Some(300), Some(1500)]);
        // Under load only a scheduled change keeps levels: the command itself would wait for a rest.
        let keep_levels = levels == Levels::Kept || (after_ms.is_some() && self.dice.u8(0..4) == 0);
        self.command(format!("{edit:?} after {after_ms:?} ms, keep levels: {keep_levels}"), move |process| {
            let edit = edit.clone();
            async move { unless_refused(process.change_curves(edit, keep_levels, after_ms).await) }
        });
    }

    pub fn change_curves_now(&mut self) {
        let edit = self.edit();
        self.command(format!("{edit:?}"), move |process| {
            let edit = edit.clone();
            async move { unless_refused(process.change_curves(edit, false, None).await) }
        });
    }

    pub fn cancel_or_roll_back(&mut self) {
        if self.dice.bool() {
            return self.command("curve cancel".into(), |process| async move {
                unless_refused(process.cancel_curves().await)
            });
        }
        let version = self.dice.u32(1..=3) + u32::from(self.has_seasons);
        self.command(format!("curve rollback {version}"), move |process| async move {
            let curves = curves::read(&process.home).await?;
            let Some(earlier) = curves.version(version) else { return Ok(()) };
            let edit = in_force(&curves, None)?.set.edit_to(&earlier.set);
            unless_refused(process.change_curves(edit, false, None).await)
        });
    }
}
