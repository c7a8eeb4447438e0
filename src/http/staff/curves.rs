//! Changes of curves, each of which names the version that it was based on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Nothing, Sheet, bad, check_length};
use crate::console::curves as page;
use crate::control::curves;
use crate::curves::{CurveEdit, Curves};
use crate::http::error::{ApiError, Failure};
use crate::http::staff_api::{Call, Mode};
use crate::ops::Deployment;
use crate::ops::curve::cancel::WhichChange;
use crate::ops::curve::change::{ChangeRequest, ChangeTarget, IfOverwritten, MAX_NOTE_BYTES, ShowEffect};
use crate::ops::curve::effect::CurveEffect;
use crate::ops::curve::keep_levels::Kept;
use crate::ops::curve::view::{CurvesView, EditView, PastVersion};
use crate::ops::curve::{IfChanged, cancel, change, version_numbered};
use crate::ports::{Log, Store};
use crate::primitives::{CurveName, EventId, Time};
use crate::sheet;

#[derive(Serialize, JsonSchema)]
pub struct Versions {
    pub versions: Vec<PastVersion>,
}

impl Versions {
    pub fn of(curves: &Curves) -> Self {
        let past = |version| PastVersion { edit: EditView::of(curves, version), version: version.into() };
        Self { versions: curves.versions().iter().map(past).collect() }
    }
}

pub async fn versions<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Versions, Failure> {
    Ok(Versions::of(&call.store()?.curves().await?))
}

pub async fn version<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<CurvesView, Failure> {
    let curves = call.store()?.curves().await?;
    let missing = || ApiError::NotFound(format!("there is no version {}", call.id));
    Ok(CurvesView::of(call.id.parse().ok().and_then(|number| curves.version(number)).ok_or_else(missing)?, Vec::new()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCurves {
    /// The version that the change was made from. If the curves or rules that it sets have changed since, nothing is changed.
    based_on: u32,
    /// If they have changed, keep both changes, and refuse only if both have changed one cell.
    #[serde(default)]
    merge: bool,
    /// With `merge`, win such cells, as long as this version is the one in force.
    overwrite_version: Option<u32>,
    /// With the columns level and xp_to_next or total_xp, and optionally curve, reward and repeat.
    curves: Option<Sheet>,
    /// The curve of a sheet that has no column curve, or the only one to take from a sheet that has.
    name: Option<CurveName>,
    /// Curves to remove, which no rule may use.
    #[serde(default)]
    remove: Vec<CurveName>,
    /// With the columns mini and curve, and optionally from and until. It replaces the whole assignment.
    minis: Option<Sheet>,
    /// Schedules the change for this time.
    at: Option<Time>,
    /// The id of a scheduled change whose place this one takes.
    replaces: Option<u32>,
    /// Refuse if it would announce more level-ups than this.
    max_level_ups: Option<u64>,
    #[serde(default)]
    note: String,
    /// Grant the XP that stops anyone from losing a level.
    #[serde(default)]
    keep_levels: bool,
    /// Say what it would do to the players, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    based_on: u32,
    /// The version to bring back.
    to: u32,
    note: Option<String>,
    #[serde(default)]
    keep_levels: bool,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CurveChange")]
pub struct ChangeReply {
    /// The one in force, which after a dry run or a scheduling is still the old one.
    version: u32,
    changed: bool,
    scheduled_for: Option<Time>,
    keep_levels: Option<Kept>,
    /// Of a dry run that would change something.
    effect: Option<CurveEffect>,
    /// Those that kept levels through the versions that a rollback takes back.
    grants_that_stay: Vec<EventId>,
    /// Levels that were announced and are not held after a rollback, or would not be after a dry run. It may be an estimate.
    levels_to_revoke: u64,
    warnings: Vec<String>,
}

pub async fn apply<L: Log, S: Store>(call: &Call<L, S>, asked: NewCurves) -> Result<Answer<ChangeReply>, Failure> {
    let NewCurves {
        based_on,
        merge,
        overwrite_version,
        curves: steps,
        name,
        remove,
        minis,
        at,
        replaces,
        max_level_ups,
        note,
        keep_levels,
        dry_run,
    } = asked;
    if steps.is_none() && minis.is_none() && remove.is_empty() {
        return Err(bad("there is no sheet, of curves or of minis"));
    }
    let mode = Mode::of(dry_run);
    let deployment = call.begin_change(mode).await?;
    let curves = curves::read(&deployment.home).await?;
    let mut edit = CurveEdit::default();
    let mut warnings = Vec::new();
    let base = &curves.as_scheduled_for(&version_numbered(&curves, based_on)?.set, at, replaces);
    let mut warn = |text: &str| warnings.push(text.to_owned());
    if let Some(file) = steps {
        edit.curves = sheet::curves(&file.bytes()?, file.tab.as_deref(), name.as_ref(), base, &mut warn)?;
    }
    if let Some(file) = minis {
        edit.rules =
            Some(sheet::rules(&file.bytes()?, base.curves().keys().chain(edit.curves.keys()), &mut warn)?.into());
    }
    edit.curves.extend(remove.iter().map(|name| (base.spelling_of(name).unwrap_or(name).clone(), None)));
    let request = ChangeRequest {
        based_on,
        target: ChangeTarget::Edit(edit),
        at,
        replaces,
        if_changed: if merge {
            overwrite_version.map_or(IfChanged::Merge, IfChanged::MergeOver)
        } else {
            IfChanged::Refuse
        },
        max_level_ups,
        keep_levels,
        note: Some(note),
        if_overwritten: IfOverwritten::Refuse,
        show_effect: show_effect(mode),
    };
    answer(call, &deployment, request, mode, warnings).await
}

pub async fn roll_back<L: Log, S: Store>(call: &Call<L, S>, asked: Rollback) -> Result<Answer<ChangeReply>, Failure> {
    let Rollback { based_on, to, note, keep_levels, dry_run } = asked;
    let mode = Mode::of(dry_run);
    let deployment = call.begin_change(mode).await?;
    let request = ChangeRequest {
        based_on,
        target: ChangeTarget::Rollback(Some(to)),
        at: None,
        replaces: None,
        if_changed: IfChanged::Refuse,
        max_level_ups: None,
        keep_levels,
        note,
        if_overwritten: IfOverwritten::Refuse,
        show_effect: show_effect(mode),
    };
    answer(call, &deployment, request, mode, Vec::new()).await
}

fn show_effect(mode: Mode) -> ShowEffect {
    match mode {
        Mode::DryRun => ShowEffect::Yes,
        Mode::Execute => ShowEffect::No,
    }
}

/// `warnings` are about the sheets of the request.
async fn answer<L: Log, S: Store>(
    call: &Call<L, S>,
    deployment: &Deployment<L, S>,
    request: ChangeRequest,
    mode: Mode,
    warnings: Vec<String>,
) -> Result<Answer<ChangeReply>, Failure> {
    check_length("note", request.note.as_deref().unwrap_or_default(), MAX_NOTE_BYTES)?;
    let progress = &call.progress();
    let plan = change::plan(deployment, request, progress).await?;
    let levels_to_revoke = plan.levels_to_revoke();
    if mode == Mode::DryRun {
        let html = page::proposal(&plan, &warnings);
        let reply = ChangeReply {
            version: plan.current.version,
            changed: false,
            scheduled_for: None,
            keep_levels: None,
            effect: plan.effect,
            grants_that_stay: plan.grants_that_stay,
            levels_to_revoke,
            warnings,
        };
        return Ok(Answer::new(html, reply));
    }
    let done = change::execute(deployment, &plan, &call.author(), progress).await?;
    let reply = ChangeReply {
        version: done.version,
        changed: done.changed,
        scheduled_for: plan.at,
        keep_levels: done.kept_levels(),
        effect: None,
        grants_that_stay: plan.grants_that_stay,
        levels_to_revoke,
        warnings,
    };
    Ok(Answer::new(page::changed(&done, plan.at, levels_to_revoke), reply))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    /// The change that is meant. Give this, `at`, or both.
    id: Option<u32>,
    /// The time of the change that is meant. One for another time is left as it is.
    at: Option<Time>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Cancelled {
    cancelled: bool,
}

pub async fn cancel<L: Log, S: Store>(
    call: &Call<L, S>,
    Cancellation { id, at, dry_run }: Cancellation,
) -> Result<Answer<Cancelled>, Failure> {
    if id.is_none() && at.is_none() {
        return Err(bad("give the id or the time of the change to cancel"));
    }
    let deployment = call.begin_change(Mode::of(dry_run)).await?;
    let plan = cancel::plan(&deployment, WhichChange { id, due_at: at }).await?;
    if dry_run {
        return Ok(Answer::new(page::cancellation(plan.scheduled.as_ref()), Cancelled { cancelled: false }));
    }
    cancel::execute(&deployment, &plan, &call.author()).await?;
    let cancelled = plan.scheduled.is_some();
    Ok(Answer::new(page::cancelled(cancelled), Cancelled { cancelled }))
}
