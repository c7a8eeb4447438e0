//! Changes of curves, each of which names the version that it was based on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::new_curves::NewCurves;
use super::{Answer, Nothing, Sheet, bad, check_length};
use crate::console::curves::{editor, reports};
use crate::control::curves;
use crate::http::error::{ApiError, Failure};
use crate::http::staff_api::{Call, Mode};
use crate::ops::Deployment;
use crate::ops::curve::cancel::WhichChange;
use crate::ops::curve::change::{ChangeRequest, ChangeTarget, IfOverwritten, MAX_NOTE_BYTES, ShowEffect};
use crate::ops::curve::effect::CurveEffect;
use crate::ops::curve::keep_levels::Kept;
use crate::ops::curve::view::{CurvesView, EditView, PastVersion, StepsView};
use crate::ops::curve::{ChangeError, IfChanged, cancel, change, version_numbered};
use crate::ops::read::in_force;
use crate::ports::{Log, Store};
use crate::primitives::{CurveName, EventId, Time};
use crate::sheet;

#[derive(Serialize, JsonSchema)]
pub struct Versions {
    pub versions: Vec<PastVersion>,
}

pub async fn versions<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Versions, Failure> {
    let curves = call.store()?.curves().await?;
    let past = |version| PastVersion { edit: EditView::of(&curves, version), version: version.into() };
    Ok(Versions { versions: curves.versions().iter().map(past).collect() })
}

pub async fn version<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<CurvesView, Failure> {
    let curves = call.store()?.curves().await?;
    let missing = || ApiError::NotFound(format!("there is no version {}", call.id));
    Ok(CurvesView::of(call.id.parse().ok().and_then(|number| curves.version(number)).ok_or_else(missing)?, Vec::new()))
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
    if asked.curves.is_none() && asked.minis.is_none() && asked.remove.is_empty() {
        return Err(bad("there is no sheet, of curves or of minis"));
    }
    let mode = Mode::of(asked.dry_run);
    let deployment = call.begin_change(mode).await?;
    let curves = curves::read(&deployment.home).await?;
    let mut warnings = Vec::new();
    let mut based_on = asked.based_on;
    if let Some(version) = asked.downloaded_version(&call.api.users.deployment).filter(|version| *version < based_on) {
        warnings.push(format!(
            "the sheet was downloaded from version {version}, so later changes to its other cells are kept"
        ));
        based_on = version;
    }
    let base = curves.as_scheduled_for(&version_numbered(&curves, based_on)?.set, asked.at, asked.replaces);
    let request = ChangeRequest {
        based_on,
        target: ChangeTarget::Edit(asked.edit(&curves, &base, |text| warnings.push(text.to_owned()))?),
        at: asked.at,
        replaces: asked.replaces,
        if_changed: match asked.merge {
            true => asked.overwrite_version.map_or(IfChanged::Merge, IfChanged::MergeOver),
            false => IfChanged::Refuse,
        },
        max_level_ups: asked.max_level_ups,
        keep_levels: asked.keep_levels,
        note: Some(asked.note),
        if_overwritten: IfOverwritten::Refuse,
        show_effect: show_effect(mode),
    };
    answer(call, &deployment, request, mode, warnings).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CurveSheet {
    sheet: Sheet,
    /// The curve of a sheet that has no column curve, or the one to take from a sheet that has.
    name: CurveName,
}

pub async fn read_sheet<L: Log, S: Store>(
    call: &Call<L, S>,
    CurveSheet { sheet: file, name }: CurveSheet,
) -> Result<Answer<StepsView>, Failure> {
    let curves = call.store()?.curves().await?;
    let read = sheet::curves(&file.bytes()?, file.tab.as_deref(), Some(&name), &in_force(&curves, None)?.set, |_| ())?;
    let curve = read.into_values().flatten().next().ok_or_else(|| bad("the sheet has no curve"))?;
    Ok(Answer::new(editor::shape(&curve), StepsView::of(&name, &curve)))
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

fn with_clashes(error: ChangeError) -> Failure {
    let ChangeError::Clashes { version, author, clashes } = &error else { return error.into() };
    let side_by_side = reports::clashes(clashes, *version, author);
    Failure::from(error).with_detail(side_by_side)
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
    let plan = change::plan(deployment, request, progress).await.map_err(with_clashes)?;
    let levels_to_revoke = plan.levels_to_revoke();
    if mode == Mode::DryRun {
        let html = reports::proposal(&plan, &warnings);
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
    Ok(Answer::new(reports::changed(&done, plan.at, levels_to_revoke), reply))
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
        return Ok(Answer::new(reports::cancellation(plan.scheduled.as_ref()), Cancelled { cancelled: false }));
    }
    cancel::execute(&deployment, &plan, &call.author()).await?;
    let cancelled = plan.scheduled.is_some();
    Ok(Answer::new(reports::cancelled(plan.scheduled.as_ref()), Cancelled { cancelled }))
}
