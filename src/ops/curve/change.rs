//! Changing the curves, now or at a set time, and rolling them back.
//!
//! Every change names the version that it was made from. If somebody else's change lands first, this one is refused,
//! so what takes effect is what the plan showed.

use super::effect::CurveEffect;
use super::error::{ChangeError, version_numbered};
use super::keep_levels::{self, Keeper, Keeping, Kept};
use super::view::{EditView, ScheduledView};
use super::{publish, schedule};
use crate::control::curves;
use crate::curves::{CurveChange, CurveEdit, CurveRecord, CurveSet, CurveVersion, Curves};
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

/// What becomes of a change that the scheduled change would later overwrite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfOverwritten {
    Refuse,
    /// For a front end that shows [`ChangePlan::scheduled`] to the person first.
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
    pub current: CurveVersion,
    pub new: CurveSet,
    pub at: Option<Time>,
    pub keep_levels: bool,
    /// There is none if the curves stay the same, or if no players were read.
    pub effect: Option<CurveEffect>,
    /// The grants that kept levels through the versions that a rollback takes back. Their XP stays.
    pub grants_that_stay: Vec<EventId>,
    based_on: u32,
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
    let ChangeRequest { based_on, target, at, keep_levels, note, if_overwritten, show_effect } = request;
    let home = &deployment.home;
    let store = deployment.store()?;
    let curves = curves::read(home).await?;
    let base = version_numbered(&curves, based_on)?;
    let current = in_force(&curves, None)?.clone();
    let (edit, rolls_back_to) = match target {
        ChangeTarget::Edit(edit) => (edit, None),
        ChangeTarget::Rollback(None) if based_on == 1 => return Err(ChangeError::NoEarlierVersion),
        ChangeTarget::Rollback(version) => {
            let earlier = version_numbered(&curves, version.unwrap_or(based_on - 1))?;
            (base.set.edit_to(&earlier.set), Some(earlier.version))
        }
    };

    // The repeat of a change that was made passes, so that it can finish what the first run left.
    let is_repeat =
        at.is_none() && current.version == based_on + 1 && base.set.edited(&edit).is_ok_and(|new| new == *current.set);
    if current.version != based_on && !is_repeat {
        return Err(ChangeError::StaleBase { based_on, version: current.version, author: current.author });
    }
    let new = current.set.edited(&edit)?;
    new.check_size()?;
    match at {
        Some(at) => {
            let change = CurveChange { edit: edit.clone(), applied_at: at, keep_levels, ..CurveChange::default() };
            schedule::check_can_add(&curves, &change, home.now())?;
        }
        None => {
            if if_overwritten == IfOverwritten::Refuse {
                schedule::check_leaves_alone(&curves, &current.set.edit_to(&new))?;
            }
            schedule::check_still_fits(&curves, &new)?;
        }
    }

    let is_different = *current.set != new;
    if is_different && keep_levels && at.is_none() {
        keeper(deployment, progress)?.check_ready().await.map_err(ChangeError::TotalsNotReady)?;
    }
    let mut effect = None;
    if is_different && keep_levels {
        let on_everyone = CurveEffect::read(store, &current, Some(&new), None, progress).await?;
        grant::check_size(on_everyone.all.lose as usize)?;
        effect = Some(on_everyone);
    } else if is_different && show_effect == ShowEffect::Yes {
        effect = Some(CurveEffect::read(store, &current, Some(&new), Some(SAMPLE), progress).await?);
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
        based_on,
        edit,
        note,
        rolls_back_to,
        curves,
    })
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
        let changed = schedule::add(&deployment.home, deployment.store()?, &plan.curves, change).await?;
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
        let only_as_version = Some(plan.based_on + 1);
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

    /// The change that was scheduled before this plan.
    pub fn scheduled(&self) -> Option<ScheduledView> {
        ScheduledView::of(&self.curves)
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
