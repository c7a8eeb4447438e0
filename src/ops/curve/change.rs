//! Changing the curves, now or at a set time, and rolling them back.
//!
//! Every change names the version that it was made from, so it overwrites nothing that its author has not seen. If
//! somebody else's change lands between the plan and its execution, this one is refused.

use super::effect::CurveEffect;
use super::error::{ChangeError, version_numbered};
use super::impact::Levels;
use super::keep_levels::{self, Keeper, Keeping, Kept};
use super::rebase::{IfChanged, rebase, stale};
use super::view::{EditView, ScheduledView};
use super::{publish, schedule};
use crate::control::curves;
use crate::curves::{CurveChange, CurveEdit, CurveRecord, CurveSet, CurveVersion, Curves, Scheduled};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::read::in_force;
use crate::ops::{Author, Deployment, OnProgress, grant};
use crate::ports::{Fault, Log, Store};
use crate::primitives::{EventId, Time};

/// The effect of a change is estimated from this many players, so that a rollback is quick in a game of any size.
const SAMPLE: usize = 20_000;
pub const MAX_NOTE_BYTES: usize = 1024;

pub struct ChangeRequest {
    /// The version that its author saw.
    pub based_on: u32,
    pub target: ChangeTarget,
    /// `None` is now.
    pub at: Option<Time>,
    /// The id of a scheduled change whose place it takes.
    pub replaces: Option<u32>,
    pub if_changed: IfChanged,
    /// It is refused if it would announce more. That reads every player.
    pub max_level_ups: Option<u64>,
    /// Also grant the XP that stops anyone from losing a level.
    pub keep_levels: bool,
    /// A rollback without one names its version.
    pub note: Option<String>,
    pub if_overwritten: IfOverwritten,
    pub show_effect: ShowEffect,
}

pub enum ChangeTarget {
    Edit(CurveEdit),
    /// Every curve and rule of this version or, with none, of the one before `based_on`.
    Rollback(Option<u32>),
}

/// What becomes of a change that a scheduled change would later overwrite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfOverwritten {
    Refuse,
    /// For a front end that shows [`ChangePlan::overwritten_by`] to the person first.
    Allow,
}

/// Whether the plan reads players to say what the change would do. One that keeps levels reads them all either way,
/// because the grant must not be too large.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShowEffect {
    Yes,
    No,
}

/// A change that has passed its checks.
pub struct ChangePlan {
    /// For a scheduled change, its set is as the changes that are due earlier will leave it.
    pub current: CurveVersion,
    pub new: CurveSet,
    pub at: Option<Time>,
    pub keep_levels: bool,
    /// There is none if the curves stay the same, or if no players were read.
    pub effect: Option<CurveEffect>,
    /// The grants that kept levels through the versions that a rollback takes back. Their XP stays.
    pub grants_that_stay: Vec<EventId>,
    replaces: Option<u32>,
    edit: CurveEdit,
    note: String,
    rolls_back_to: Option<u32>,
    curves: Curves,
}

pub struct Changed {
    /// The one in force, which for a scheduled change is still the old one.
    pub version: u32,
    /// It was not in force, or scheduled, already.
    pub changed: bool,
    /// `None` without `keep_levels`, and for a scheduled change.
    pub keeping: Option<Keeping>,
}

pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    request: ChangeRequest,
    progress: OnProgress<'_>,
) -> Result<ChangePlan, ChangeError> {
    let ChangeRequest {
        based_on,
        target,
        at,
        replaces,
        if_changed,
        max_level_ups,
        keep_levels,
        note,
        if_overwritten,
        show_effect,
    } = request;
    let home = &deployment.home;
    let store = deployment.store()?;
    let curves = curves::read(home).await?;
    if replaces.is_some() && at.is_none() {
        return Err(ChangeError::ReplacementHasNoTime);
    }
    let as_scheduled = |version: &CurveVersion| CurveVersion {
        set: curves.as_scheduled_for(&version.set, at, replaces).into(),
        ..version.clone()
    };
    let base = as_scheduled(version_numbered(&curves, based_on)?);
    let current = as_scheduled(in_force(&curves, None)?);
    let (edit, rolls_back_to) = match target {
        ChangeTarget::Edit(edit) => {
            check_removes_what_exists(&edit, &base.set)?;
            (rebase(edit, &base, &current, if_changed)?, None)
        }
        ChangeTarget::Rollback(version) => {
            let earlier = rollback_target(&curves, &base, &current, version)?;
            (current.set.edit_to(&earlier.set), Some(earlier.version))
        }
    };
    let new = current.set.edited(&edit)?;
    new.check_size()?;
    match at {
        Some(at) => {
            let change = CurveChange { edit: edit.clone(), applied_at: at, keep_levels, ..CurveChange::default() };
            let wanted = Scheduled { number: curves.next_schedule(), change, replaces };
            schedule::check_can_add(&curves, &in_force(&curves, None)?.set, &wanted, home.now())?;
        }
        None => {
            if if_overwritten == IfOverwritten::Refuse {
                schedule::check_leaves_alone(&curves, &current.set.edit_to(&new))?;
            }
            schedule::check_all_fit(&new, curves.scheduled())?;
        }
    }

    let is_different = *current.set != new;
    if is_different && keep_levels && at.is_none() {
        keeper(deployment, progress)?.check_ready().await.map_err(ChangeError::TotalsNotReady)?;
    }
    let needs_everyone = keep_levels || max_level_ups.is_some();
    let mut effect = None;
    if is_different && (needs_everyone || show_effect == ShowEffect::Yes || rolls_back_to.is_some()) {
        let levels = if keep_levels { Levels::Kept } else { Levels::MayFall };
        let sample = (!needs_everyone).then_some(SAMPLE);
        let read = effect.insert(CurveEffect::read(store, &current, Some(&new), levels, sample, progress).await?);
        grant::check_size(read.all.kept_by_grant as usize)?;
        if let Some(most) = max_level_ups.filter(|most| read.all.level_ups > *most) {
            return Err(ChangeError::TooManyLevelUps { level_ups: read.all.level_ups, most });
        }
    }
    let grants_that_stay = match rolls_back_to {
        Some(version) => keep_levels::sent_after(home, deployment.store().ok(), &curves, version).await?,
        None => Vec::new(),
    };
    let note = note.or(rolls_back_to.map(|version| format!("rollback to version {version}"))).unwrap_or_default();
    Ok(ChangePlan {
        current,
        new,
        at,
        keep_levels,
        effect,
        grants_that_stay,
        replaces,
        edit,
        note,
        rolls_back_to,
        curves,
    })
}

fn check_removes_what_exists(edit: &CurveEdit, base: &CurveSet) -> Result<(), ChangeError> {
    let unknown = edit.curves.iter().find(|(name, curve)| curve.is_none() && !base.curves().contains_key(name));
    unknown.map_or(Ok(()), |(name, _)| Err(ChangeError::NoSuchCurve(name.clone())))
}

/// A rollback replaces every curve, so any change since `base` refuses it, unless that was this very rollback.
fn rollback_target<'a>(
    curves: &'a Curves,
    base: &CurveVersion,
    current: &CurveVersion,
    version: Option<u32>,
) -> Result<&'a CurveVersion, ChangeError> {
    if version.is_none() && base.version == 1 {
        return Err(ChangeError::NoEarlierVersion);
    }
    let earlier = version_numbered(curves, version.unwrap_or(base.version - 1))?;
    let is_repeat = current.version == base.version + 1 && earlier.set == current.set;
    if current.version == base.version || is_repeat { Ok(earlier) } else { Err(stale(base, current)) }
}

pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &ChangePlan,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<Changed, ChangeError> {
    let change = async {
        let Some(at) = plan.at else { return apply_now(deployment, plan, author, progress).await };
        let change = plan.change(plan.edit.clone(), author, at);
        let wanted = Scheduled { number: plan.curves.next_schedule(), change, replaces: plan.replaces };
        let changed = schedule::add(&deployment.home, deployment.store()?, &plan.curves, wanted).await?;
        Ok(Changed { version: plan.current.version, changed, keeping: None })
    };
    author.record(deployment, plan.audit_entry(), change, Changed::did_anything).await
}

async fn apply_now<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &ChangePlan,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<Changed, ChangeError> {
    let home = &deployment.home;
    let edit = plan.current.set.edit_to(&plan.new);
    let mut records = Vec::new();
    if edit != CurveEdit::default() {
        // Every reader of the topic passes over this record if another has taken that version number.
        let only_as_version = Some(plan.current.version + 1);
        records.push(CurveRecord::Change { change: plan.change(edit.clone(), author, home.now()), only_as_version });
    }
    let after = publish(home, deployment.store()?, &records).await?;

    // Somebody else's change may have landed before ours, or behind it.
    let holds_ours = |version: &&CurveVersion| version.set.edited(&edit).is_ok_and(|set| set == *version.set);
    let ours = after.versions().iter().skip(plan.current.version as usize - 1).find(holds_ours);
    let ours = ours.ok_or(ChangeError::Overtaken)?;
    let version = ours.version;
    let changed = version != plan.current.version;
    if !plan.keep_levels {
        return Ok(Changed { version, changed, keeping: None });
    }
    if changed && !ours.keeps_levels {
        return Err(ChangeError::MadeWithoutKeepingLevels { version, author: ours.author.clone() });
    }
    if !changed && !plan.owes_a_grant() {
        return Ok(Changed { version, changed, keeping: Some(Keeping::NothingOwed) });
    }
    let kept = keeper(deployment, progress)?.settle(version).await;
    let kept = kept.map_err(|cause| ChangeError::GrantNotApplied { version, cause })?;
    Ok(Changed { version, changed, keeping: Some(Keeping::Settled(kept)) })
}

fn keeper<'a, L: Log, S: Store>(
    deployment: &'a Deployment<L, S>,
    progress: OnProgress<'a>,
) -> Result<Keeper<'a, L, S>, Fault> {
    Ok(Keeper { home: &deployment.home, store: deployment.store()?, grants: &deployment.grants, progress })
}

impl ChangePlan {
    /// Whether the version in force has yet to get its grant, which a repeat of its change then sends.
    pub fn owes_a_grant(&self) -> bool {
        self.curves.versions_owing_a_grant().contains(&self.current.version)
    }

    /// The scheduled changes that will later replace something that this one sets.
    pub fn overwritten_by(&self) -> Vec<ScheduledView> {
        let mut later = self.curves.schedule_without(self.replaces);
        later.retain(|other| Some(other.change.applied_at) > self.at && other.change.edit.overlaps(&self.edit));
        later.iter().map(ScheduledView::of).collect()
    }

    /// Levels that were announced and would not be held. It may be an estimate, and is 0 if no players were read.
    pub fn levels_to_revoke(&self) -> u64 {
        self.effect.as_ref().map_or(0, |effect| effect.all.levels_to_revoke)
    }

    fn change(&self, edit: CurveEdit, author: &Author, applied_at: Time) -> CurveChange {
        CurveChange {
            edit,
            author: author.name.clone(),
            note: self.note.clone(),
            applied_at,
            keep_levels: self.keep_levels,
        }
    }

    fn audit_entry(&self) -> AuditEntry {
        let difference = self.current.set.edit_to(&self.new);
        let what = EditView::from(if difference == CurveEdit::default() { &self.edit } else { &difference }).describe();
        let keeping = if self.keep_levels { ", keeping levels" } else { "" };
        match (self.at, self.rolls_back_to) {
            (Some(at), _) => AuditEntry::new(
                Action::CurveSchedule,
                format!("Scheduled a change of curves ({what}) for {at}{keeping}"),
            ),
            (None, Some(version)) => AuditEntry::new(
                Action::CurveRollback,
                format!("Changed the curves ({what}){keeping}, back to version {version}"),
            ),
            (None, None) => AuditEntry::new(Action::CurveChange, format!("Changed the curves ({what}){keeping}")),
        }
    }
}

impl Changed {
    pub fn did_anything(&self) -> bool {
        self.changed || matches!(self.keeping, Some(Keeping::Settled(_)))
    }

    pub fn kept_levels(&self) -> Option<Kept> {
        Some(match self.keeping.as_ref()? {
            Keeping::NothingOwed => Kept::nothing(self.version),
            Keeping::Settled(kept) => kept.clone(),
        })
    }
}
