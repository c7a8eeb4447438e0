//! The curves, as commands and routes give them out.

use serde::Serialize;
use smol_str::SmolStr;

use crate::ledger::{Curve, CurveEdit, CurveName, CurveVersion, Curves, Level, MiniPattern, Rules, Time};

#[derive(Debug, Serialize)]
pub struct VersionView {
    pub version: u32,
    pub author: String,
    pub note: String,
    pub applied_at: Time,
}

/// One curve of a version.
#[derive(Debug, Serialize)]
pub struct CurveView {
    #[serde(flatten)]
    pub version: VersionView,
    #[serde(flatten)]
    pub curve: Steps,
}

/// All of a version.
#[derive(Debug, Serialize)]
pub struct CurvesView {
    #[serde(flatten)]
    pub version: VersionView,
    pub curves: Vec<Steps>,
    pub minis: Vec<RuleView>,
    pub scheduled: Option<ScheduledView>,
}

#[derive(Debug, Serialize)]
pub struct Steps {
    pub name: CurveName,
    pub top_level: Level,
    /// Without the top level, which has no step.
    pub levels: Vec<LevelView>,
    pub top_reward: SmolStr,
}

#[derive(Debug, Serialize)]
pub struct LevelView {
    pub level: Level,
    pub xp_to_next: i64,
    /// The total at which the level starts.
    pub total_xp: i64,
    pub reward: SmolStr,
}

#[derive(Debug, Serialize)]
pub struct RuleView {
    pub mini: MiniPattern,
    pub curve: CurveName,
}

/// What a change touches.
#[derive(Debug, Serialize)]
pub struct EditView {
    pub changed_curves: Vec<CurveName>,
    pub changed_minis: bool,
}

#[derive(Debug, Serialize)]
pub struct ScheduledView {
    pub at: Time,
    pub author: String,
    pub note: String,
    pub keep_levels: bool,
    #[serde(flatten)]
    pub edit: EditView,
}

impl From<&CurveVersion> for VersionView {
    fn from(CurveVersion { version, author, note, applied_at, .. }: &CurveVersion) -> Self {
        Self { version: *version, author: author.clone(), note: note.clone(), applied_at: *applied_at }
    }
}

impl CurveView {
    pub fn of(version: &CurveVersion, name: &CurveName) -> Option<Self> {
        Some(Self { version: version.into(), curve: Steps::of(name, version.set.curves().get(name)?) })
    }
}

impl CurvesView {
    pub fn of(version: &CurveVersion, scheduled: Option<ScheduledView>) -> Self {
        let curves = version.set.curves().iter().map(|(name, curve)| Steps::of(name, curve)).collect();
        Self { version: version.into(), curves, minis: RuleView::all(version.set.rules()), scheduled }
    }
}

impl Steps {
    fn of(name: &CurveName, curve: &Curve) -> Self {
        let level = |(level, xp_to_next): (Level, i64)| LevelView {
            level,
            xp_to_next,
            total_xp: curve.start_of(level),
            reward: curve.reward(level).into(),
        };
        let (top_level, levels) = (curve.top_level(), (1..).zip(curve.steps()).map(level).collect());
        Self { name: name.clone(), top_level, levels, top_reward: curve.reward(top_level).into() }
    }
}

impl RuleView {
    pub fn all(rules: &Rules) -> Vec<Self> {
        rules.iter().map(|(mini, curve)| Self { mini, curve: curve.clone() }).collect()
    }
}

impl From<&CurveEdit> for EditView {
    fn from(edit: &CurveEdit) -> Self {
        Self { changed_curves: edit.curves.keys().cloned().collect(), changed_minis: edit.rules.is_some() }
    }
}

impl ScheduledView {
    pub fn of(curves: &Curves) -> Option<Self> {
        let (scheduled, change) = curves.scheduled().map(|scheduled| (scheduled, &scheduled.change))?;
        let (author, note, edit) = (change.author.clone(), change.note.clone(), (&change.edit).into());
        Some(Self { at: change.applied_at, author, note, keep_levels: scheduled.keep_levels, edit })
    }
}
