//! The curves, as commands and routes give them out.

use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

use crate::curves::{Curve, CurveEdit, CurveVersion, Curves, Level, Rule, Rules, Scheduled, Season};
use crate::primitives::{CurveName, MiniPattern, Time};

#[derive(Debug, Serialize, JsonSchema)]
pub struct VersionView {
    pub version: u32,
    pub author: String,
    pub note: String,
    pub applied_at: Time,
}

/// One curve of a version.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Curve")]
pub struct CurveView {
    #[serde(flatten)]
    pub version: VersionView,
    #[serde(flatten)]
    pub curve: StepsView,
}

/// All of a version.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Curves")]
pub struct CurvesView {
    #[serde(flatten)]
    pub version: VersionView,
    pub curves: Vec<StepsView>,
    pub minis: Vec<RuleView>,
    /// The first of `scheduled_changes`.
    pub scheduled: Option<ScheduledView>,
    pub scheduled_changes: Vec<ScheduledView>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Steps")]
pub struct StepsView {
    pub name: CurveName,
    pub top_level: Level,
    /// Those that have a step of their own.
    pub levels: Vec<LevelView>,
    #[schemars(with = "String")]
    pub top_reward: SmolStr,
    /// The last of `levels` goes on up to the top level, with its step and its reward.
    pub repeats: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Level")]
pub struct LevelView {
    pub level: Level,
    pub xp_to_next: i64,
    /// The total at which the level starts.
    pub total_xp: i64,
    #[schemars(with = "String")]
    pub reward: SmolStr,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Rule")]
pub struct RuleView {
    pub mini: MiniPattern,
    pub curve: CurveName,
    /// Only matches that ended from this time count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Time>,
    /// Only matches that ended before this time count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// What a change touches.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EditView {
    pub changed_curves: Vec<CurveName>,
    pub changed_minis: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastVersion {
    #[serde(flatten)]
    pub version: VersionView,
    #[serde(flatten)]
    pub edit: EditView,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ScheduledChange")]
pub struct ScheduledView {
    pub id: u32,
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
        Some(Self { version: version.into(), curve: StepsView::of(name, version.set.curves().get(name)?) })
    }
}

impl CurvesView {
    pub fn of(version: &CurveVersion, scheduled_changes: Vec<ScheduledView>) -> Self {
        let curves = version.set.curves().iter().map(|(name, curve)| StepsView::of(name, curve)).collect();
        let scheduled = scheduled_changes.first().cloned();
        Self {
            version: version.into(),
            curves,
            minis: RuleView::all(version.set.rules()),
            scheduled,
            scheduled_changes,
        }
    }
}

impl StepsView {
    pub fn of(name: &CurveName, curve: &Curve) -> Self {
        let level = |(level, xp_to_next): (Level, i64)| LevelView {
            level,
            xp_to_next,
            total_xp: curve.start_of(level),
            reward: curve.reward(level).into(),
        };
        let top_level = curve.top_level();
        let levels = (1..).zip(curve.steps()).map(level).collect();
        Self {
            name: name.clone(),
            top_level,
            levels,
            top_reward: curve.reward(top_level).into(),
            repeats: curve.repeats(),
        }
    }
}

impl RuleView {
    pub fn all(rules: &Rules) -> Vec<Self> {
        let view = |(mini, Rule { curve, season: Season { from, until } }): (MiniPattern, &Rule)| Self {
            mini,
            curve: curve.clone(),
            from: *from,
            until: *until,
        };
        rules.iter().map(view).collect()
    }

    /// The cells of a sheet that has the [`Self::COLUMNS`]. They end with the rule for every other mini.
    pub fn rows(rules: &Rules) -> Vec<[String; 4]> {
        let or_empty = |time: Option<Time>| time.map(|time| time.to_string()).unwrap_or_default();
        let row =
            |rule: Self| [rule.mini.to_string(), rule.curve.to_string(), or_empty(rule.from), or_empty(rule.until)];
        let mut rows: Vec<[String; 4]> = Self::all(rules).into_iter().map(row).collect();
        if rows.iter().all(|[minis, ..]| minis != "*") {
            rows.push(["*".into(), CurveName::DEFAULT.to_string(), String::new(), String::new()]);
        }
        rows
    }

    pub const COLUMNS: [&str; 4] = ["mini", "curve", "from", "until"];
}

impl From<&CurveEdit> for EditView {
    fn from(edit: &CurveEdit) -> Self {
        Self { changed_curves: edit.curves.keys().cloned().collect(), changed_minis: edit.rules.is_some() }
    }
}

impl ScheduledView {
    /// In the order in which they are due.
    pub fn all(curves: &Curves) -> Vec<Self> {
        curves.scheduled().iter().map(Self::of).collect()
    }

    pub fn of(Scheduled { number, change, .. }: &Scheduled) -> Self {
        let author = change.author.clone();
        let note = change.note.clone();
        let edit = (&change.edit).into();
        Self { id: *number, at: change.applied_at, author, note, keep_levels: change.keep_levels, edit }
    }
}

impl EditView {
    /// What made this version of the one before.
    pub fn of(curves: &Curves, version: &CurveVersion) -> Self {
        let before = curves.version(version.version - 1);
        (&before.map_or_else(|| version.set.whole_edit(), |before| before.set.edit_to(&version.set))).into()
    }

    pub fn describe(&self) -> String {
        let parts =
            [some_of(self.changed_curves.iter()), if self.changed_minis { "the assignment" } else { "" }.into()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" and ")
    }
}

pub fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a CurveName>) -> String {
    const MAX_NAMES_LISTED: usize = 8;
    let more = names.len().saturating_sub(MAX_NAMES_LISTED);
    let listed: Vec<&str> = names.take(MAX_NAMES_LISTED).map(CurveName::as_str).collect();
    if more == 0 { listed.join(", ") } else { format!("{} and {more} more", listed.join(", ")) }
}
