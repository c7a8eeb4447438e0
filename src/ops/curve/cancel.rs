//! Withdrawing a scheduled change of curves.

use super::publish;
use super::view::ScheduledView;
use crate::control::curves;
use crate::curves::{CurveRecord, CurveSetError, after_all};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::read::in_force;
use crate::ops::{Author, Deployment, ErrorKind, Remedy, UseCaseError};
use crate::ports::{Fault, Log, Store};
use crate::primitives::Time;

/// Which change is meant. With neither field, it is the only one that there is.
#[derive(Clone, Copy, Default)]
pub struct WhichChange {
    pub id: Option<u32>,
    pub due_at: Option<Time>,
}

pub struct CancelPlan {
    /// `None` if it is not scheduled, or no longer.
    pub scheduled: Option<ScheduledView>,
    /// It names that change by its number, so one that is scheduled after the plan was made stays.
    record: Option<CurveRecord>,
}

#[derive(Debug, thiserror::Error)]
pub enum CancelError {
    #[error("nothing was cancelled, because the scheduled change is now that of {author}, for {at}")]
    AnotherIsScheduled { author: String, at: Time },
    #[error("nothing was cancelled, because {0} changes are scheduled")]
    Several(usize),
    #[error("nothing was cancelled, because after the change that is scheduled for {at} {cause}")]
    IsNeeded { at: Time, cause: CurveSetError },
    #[error("the change has just taken effect")]
    AlreadyInForce,
    #[error("nothing was cancelled, because a change that needs this one has just been scheduled")]
    Overtaken,
    #[error(transparent)]
    Fault(#[from] Fault),
}

pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    which: WhichChange,
) -> Result<CancelPlan, CancelError> {
    let curves = curves::read(&deployment.home).await?;
    let mut all = ScheduledView::all(&curves);
    let is_meant = |view: &mut ScheduledView| {
        which.id.is_none_or(|id| id == view.id) && which.due_at.is_none_or(|at| at == view.at)
    };
    let mut meant = Vec::from_iter(all.extract_if(.., is_meant));
    if meant.len() > 1 {
        return Err(CancelError::Several(meant.len()));
    }
    let scheduled = meant.pop();
    if let Some(ScheduledView { at, author, .. }) =
        all.into_iter().next().filter(|_| scheduled.is_none() && which.id.is_none())
    {
        return Err(CancelError::AnotherIsScheduled { author, at });
    }
    let number = scheduled.as_ref().map(|scheduled| scheduled.id);
    after_all(&in_force(&curves, None)?.set, &curves.schedule_without(number))
        .map_err(|(at, cause)| CancelError::IsNeeded { at, cause })?;
    Ok(CancelPlan { scheduled, record: number.map(|number| CurveRecord::Cancel { number }) })
}

pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &CancelPlan,
    author: &Author,
) -> Result<(), CancelError> {
    let store = deployment.store()?;
    let cancel = async {
        // Even with no record to send, because an earlier run may have died before it saved the copy.
        let after = publish(&deployment.home, store, plan.record.as_slice()).await?;
        match &plan.record {
            Some(CurveRecord::Cancel { number }) if after.is_scheduled(*number) => Err(CancelError::Overtaken),
            Some(record) if !after.records().contains(record) => Err(CancelError::AlreadyInForce),
            _ => Ok(()),
        }
    };
    let entry = AuditEntry::new(Action::CurveCancel, "Cancelled a scheduled change of curves");
    author.record(deployment, entry, cancel, |()| plan.record.is_some()).await
}

impl UseCaseError for CancelError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::AnotherIsScheduled { .. } | Self::AlreadyInForce | Self::IsNeeded { .. } | Self::Overtaken => {
                ErrorKind::Conflict
            }
            Self::Several(_) => ErrorKind::Refused,
            Self::Fault(fault) => fault.kind(),
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::AlreadyInForce => Some(Remedy::RollBackCurves),
            Self::Several(_) => Some(Remedy::NameScheduledChange),
            Self::IsNeeded { .. } | Self::Overtaken => Some(Remedy::CancelScheduledChange),
            Self::AnotherIsScheduled { .. } | Self::Fault(_) => None,
        }
    }
}
