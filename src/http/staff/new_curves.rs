//! The request that changes curves, and the edit that its sheets come to.

use schemars::JsonSchema;
use serde::Deserialize;

use super::request::Sheet;
use crate::console::curves::editor;
use crate::curves::{CurveEdit, CurveSet, Curves, Rules};
use crate::http::error::Failure;
use crate::ops::curve::{ChangeError, change_numbered};
use crate::primitives::{CurveName, Time};
use crate::sheet;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCurves {
    /// The version that the change was made from. If the curves or rules that it sets have changed since, nothing is changed.
    pub based_on: u32,
    /// If they have changed, keep both changes, and refuse only if both have changed one cell.
    #[serde(default)]
    pub merge: bool,
    /// With `merge`, win such cells, as long as this version is the one in force.
    pub overwrite_version: Option<u32>,
    /// With the columns level and xp_to_next or total_xp, and optionally curve, reward and repeat.
    pub curves: Option<Sheet>,
    /// The curve of a sheet that has no column curve, or the only one to take from a sheet that has.
    name: Option<CurveName>,
    /// Curves to remove, which no rule may use.
    #[serde(default)]
    pub remove: Vec<CurveName>,
    /// With the columns mini and curve, and optionally from and until. It replaces the whole assignment.
    pub minis: Option<Sheet>,
    /// With the same columns. It replaces only the rules of the curves in `curves`. An empty text leaves them none.
    minis_of_curves: Option<Sheet>,
    /// The id of a change that is or was scheduled. The rest of this request is put on top of it.
    starts_from: Option<u32>,
    /// Schedules the change for this time.
    pub at: Option<Time>,
    /// The id of a scheduled change whose place this one takes.
    pub replaces: Option<u32>,
    /// Refuse if it would announce more level-ups than this.
    pub max_level_ups: Option<u64>,
    #[serde(default)]
    pub note: String,
    /// Grant the XP that stops anyone from losing a level.
    #[serde(default)]
    pub keep_levels: bool,
    /// Say what it would do to the players, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

impl NewCurves {
    /// The earliest version that a sheet of a merge says it was downloaded from.
    pub fn downloaded_version(&self, deployment: &str) -> Option<u32> {
        let origin = |file: &Sheet| sheet::downloaded_from(&file.bytes().ok()?, file.tab.as_deref());
        let origins = self.curves.iter().chain(&self.minis).filter(|_| self.merge).filter_map(origin);
        origins.filter_map(|origin| editor::version_in(&origin, deployment)).min()
    }

    /// `base` holds the curves that the request was made from.
    pub fn edit(&self, curves: &Curves, base: &CurveSet, mut warn: impl FnMut(&str)) -> Result<CurveEdit, Failure> {
        let earlier = self.starts_from.map(|id| change_numbered(curves, id)).transpose()?;
        let mut edit = earlier.map(|earlier| earlier.change.edit.clone()).unwrap_or_default();
        let shown = &base.edited(&edit).map_err(ChangeError::from)?;
        let read = |file: &Sheet| {
            Ok::<_, Failure>(sheet::curves(&file.bytes()?, file.tab.as_deref(), self.name.as_ref(), shown, &mut warn)?)
        };
        let sent = self.curves.as_ref().map(read).transpose()?.unwrap_or_default();
        let names = || shown.curves().keys().chain(sent.keys());
        if let Some(file) = &self.minis {
            edit.rules = Some(sheet::rules(&file.bytes()?, names(), &mut warn)?.into());
        }
        if let Some(file) = &self.minis_of_curves {
            let bytes = file.bytes()?;
            let theirs = if bytes.is_empty() { Rules::default() } else { sheet::rules(&bytes, names(), &mut warn)? };
            let before = edit.rules.as_deref().unwrap_or(shown.rules());
            let others = before.iter().filter(|(_, rule)| !sent.contains_key(&rule.curve));
            let rules = Rules::from_iter(others.chain(theirs.iter()).map(|(minis, rule)| (minis, rule.clone())));
            edit.rules = Some(rules.into());
        }
        edit.curves.extend(sent);
        edit.curves.extend(self.remove.iter().map(|name| (shown.spelling_of(name).unwrap_or(name).clone(), None)));
        // What the author left as it was is not theirs to put back.
        if self.merge { Ok(base.edit_to(&base.edited(&edit).map_err(ChangeError::from)?)) } else { Ok(edit) }
    }
}
