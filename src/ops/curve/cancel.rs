//! Withdrawing the scheduled change of curves.

use super::publish;
use super::view::ScheduledView;
use crate::control::curves;
use crate::curves::CurveRecord;
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::{Author, Deployment, ErrorKind, Remedy, UseCaseError};
use crate::ports::{Fault, Log, Store};
use crate::primitives::Time;

pub struct CancelPlan {
    /// `None` if no change is scheduled.
    pub scheduled: Option<ScheduledView>,
    /// It names that change by its number, so one that is scheduled after the plan was made stays.
    record: Option<CurveRecord>,
}

#[derive(Debug, thiserror::Error)]
pub enum CancelError {
    #[error("nothing was cancelled, because the scheduled change is now that of {author}, for {at}")]
    AnotherIsScheduled { author: String, at: Time },
    #[error("the change has just taken effect")]
    AlreadyInForce,
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// With `due_at`, it refuses to withdraw a change that is scheduled for another time.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    due_at: Option<Time>,
) -> Result<CancelPlan, CancelError> {
    let curves = curves::read(&deployment.home).await?;
    let record = curves.scheduled().map(|scheduled| CurveRecord::Cancel { number: scheduled.number });
    match ScheduledView::of(&curves) {
        Some(ScheduledView { at, author, .. }) if due_at.is_some_and(|due_at| due_at != at) => {
            Err(CancelError::AnotherIsScheduled { author, at })
        }
        scheduled => Ok(CancelPlan { scheduled, record }),
    }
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
            Some(record) if !after.records().contains(record) => Err(CancelError::AlreadyInForce),
            _ => Ok(()),
        }
    };
    let entry = AuditEntry::new(Action::CurveCancel, "Cancelled the scheduled change of curves");
    author.record(deployment, entry, cancel, |()| plan.record.is_some()).await
}

impl UseCaseError for CancelError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::AnotherIsScheduled { .. } | Self::AlreadyInForce => ErrorKind::Conflict,
            Self::Fault(fault) => fault.kind(),
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        matches!(self, Self::AlreadyInForce).then_some(Remedy::RollBackCurves)
    }
}
