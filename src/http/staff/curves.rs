//! Changes of curves, each of which names the version that it was based on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Nothing, Sheet, bad, check_length};
use crate::console::curves as page;
use crate::console::curves::Proposal;
use crate::control::curves;
use crate::curves::{CurveEdit, Curves};
use crate::http::error::{ApiError, Failure};
use crate::http::staff_api::Call;
use crate::ops::activity::AuditEntry;
use crate::ops::curve::keep_levels::Kept;
use crate::ops::curve::report::Report;
use crate::ops::curve::view::{CurvesView, EditView, PastVersion, ScheduledView};
use crate::ops::curve::{Change, Changed, MAX_NOTE_BYTES, SAMPLE, keep_levels, numbered, schedule};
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
    Ok(CurvesView::of(call.id.parse().ok().and_then(|number| curves.version(number)).ok_or_else(missing)?, None))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCurves {
    /// The version that the change was made from. If another is in force by now, nothing is changed.
    based_on: u32,
    /// With the columns level and xp_to_next or total_xp, and optionally curve and reward.
    curves: Option<Sheet>,
    /// The curve of a sheet that has no column curve, or the only one to take from a sheet that has.
    name: Option<CurveName>,
    /// With the columns mini and curve. It replaces the whole assignment.
    minis: Option<Sheet>,
    /// Schedules the change for this time.
    at: Option<Time>,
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

#[derive(Default, Serialize, JsonSchema)]
pub struct CurveChange {
    /// The one in force, which after a dry run or a scheduling is still the old one.
    version: u32,
    changed: bool,
    scheduled_for: Option<Time>,
    keep_levels: Option<Kept>,
    /// Of a dry run that would change something.
    effect: Option<Report>,
    /// Those that kept levels through the versions that a rollback takes back.
    grants_that_stay: Vec<EventId>,
    warnings: Vec<String>,
}

/// What a change and a rollback have in common.
struct Asked {
    based_on: u32,
    edit: CurveEdit,
    at: Option<Time>,
    note: String,
    keep_levels: bool,
    dry_run: bool,
    rolls_back_to: Option<u32>,
}

pub async fn apply<L: Log, S: Store>(call: &Call<L, S>, asked: NewCurves) -> Result<Answer<CurveChange>, Failure> {
    let NewCurves { based_on, curves: steps, name, minis, at, note, keep_levels, dry_run } = asked;
    if steps.is_none() && minis.is_none() {
        return Err(bad("there is no sheet, of curves or of minis"));
    }
    call.carry_on_unless(dry_run);
    let curves = curves::read(call.home()).await?;
    let mut edit = CurveEdit::default();
    let mut warnings = Vec::new();
    let base = &numbered(&curves, based_on)?.set;
    let mut warn = |text: &str| warnings.push(text.to_owned());
    if let Some(file) = steps {
        edit.curves = sheet::curves(&file.bytes()?, file.tab.as_deref(), name.as_ref(), base, &mut warn)?;
    }
    if let Some(file) = minis {
        edit.rules =
            Some(sheet::rules(&file.bytes()?, base.curves().keys().chain(edit.curves.keys()), &mut warn)?.into());
    }
    let asked = Asked { based_on, edit, at, note, keep_levels, dry_run, rolls_back_to: None };
    change(call, asked, CurveChange { warnings, ..CurveChange::default() }).await
}

pub async fn roll_back<L: Log, S: Store>(call: &Call<L, S>, asked: Rollback) -> Result<Answer<CurveChange>, Failure> {
    let Rollback { based_on, to, note, keep_levels, dry_run } = asked;
    call.carry_on_unless(dry_run);
    let curves = curves::read(call.home()).await?;
    let edit = numbered(&curves, based_on)?.set.edit_to(&numbered(&curves, to)?.set);
    let note = note.unwrap_or(format!("rollback to version {to}"));
    let grants_that_stay = keep_levels::sent_after(call.home(), &curves, to).await?;
    let asked = Asked { based_on, edit, at: None, note, keep_levels, dry_run, rolls_back_to: Some(to) };
    change(call, asked, CurveChange { grants_that_stay, ..CurveChange::default() }).await
}

/// `reply` is what is known so far.
async fn change<L: Log, S: Store>(
    call: &Call<L, S>,
    asked: Asked,
    mut reply: CurveChange,
) -> Result<Answer<CurveChange>, Failure> {
    let Asked { based_on, edit, at, note, keep_levels, dry_run, rolls_back_to } = asked;
    check_length("note", &note, MAX_NOTE_BYTES)?;
    let (home, store) = call.begin(dry_run).await?;
    let progress = &call.progress();
    let change = Change {
        home: &home,
        store,
        grants: &call.api.servers.grants,
        keep_levels,
        at,
        based_on: Some(based_on),
        progress,
    };
    let mut prepared = change.prepare(edit, if dry_run { SAMPLE } else { 0 }).await?;
    if dry_run {
        let effect = prepared.take_report();
        let version = prepared.current.version;
        reply.warnings.extend(prepared.format_warning().map(String::from));
        let CurveChange { grants_that_stay, warnings, .. } = &reply;
        let old = &prepared.current.set;
        let new = &prepared.new;
        let owes_a_grant = prepared.owes_a_grant();
        let html =
            Proposal { report: effect.as_ref(), old, new, at, keep_levels, owes_a_grant, grants_that_stay, warnings }
                .render();
        return Ok(Answer::new(html, CurveChange { version, effect, ..reply }));
    }
    let audit_entry = prepared.audit_entry().back_to(rolls_back_to);
    let done = call.record(audit_entry, prepared.apply(call.person.name.clone(), note), Changed::did_anything).await?;
    let reply = CurveChange {
        version: done.version,
        changed: done.changed,
        scheduled_for: at,
        keep_levels: done.kept_levels(),
        ..reply
    };
    Ok(Answer::new(page::changed(&done, at), reply))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    /// The time of the change that is meant. One for another time is left as it is.
    at: Time,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Cancelled {
    cancelled: bool,
}

pub async fn cancel<L: Log, S: Store>(
    call: &Call<L, S>,
    Cancellation { at, dry_run }: Cancellation,
) -> Result<Answer<Cancelled>, Failure> {
    let (home, store) = call.begin(dry_run).await?;
    if dry_run {
        let scheduled = ScheduledView::of(&curves::read(&home).await?);
        return Ok(Answer::new(page::cancellation(scheduled.as_ref()), Cancelled { cancelled: false }));
    }
    let withdrawn =
        call.record(AuditEntry::cancellation(), schedule::cancel(&home, store, Some(at)), Option::is_some).await?;
    Ok(Answer::new(page::cancelled(withdrawn.is_some()), Cancelled { cancelled: withdrawn.is_some() }))
}
