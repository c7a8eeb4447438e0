//! Ending a pause. The corrections that were sent are applied first, and the walk that follows announces only the
//! levels that are then held.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use crate::control::journal::Journal;
use crate::control::{Home, journal};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::dead_letters::{self, LetterFilter};
use crate::ops::words::count;
use crate::ops::{Author, Deployment, ErrorKind, OnProgress, Remedy, UseCaseError, wait};
use crate::ports::{Fault, Log, Store};
use crate::route::Feed;
use crate::wire::input::Source;
use crate::wire::journal::{Fact, Pause};

pub struct ResumePlan {
    /// Only these end. One that somebody adds meanwhile stays.
    pub pauses: Vec<Pause>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Resumed {
    /// There was a pause, and it has ended.
    pub resumed: bool,
    /// Why the levels that it held back are not all announced yet, if they are not.
    pub waiting_for: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ResumeError {
    #[error("level-ups stay paused, because a grant or a correction was refused and is not counted ({})", count(.0, "dead letter"))]
    RefusedGrants(usize),
    #[error("level-ups stay paused, because what was sent is not known to be applied: {0}")]
    NotApplied(Fault),
    #[error(transparent)]
    Fault(#[from] Fault),
}

pub async fn plan<L: Log, S: Store>(deployment: &Deployment<L, S>) -> Result<ResumePlan, ResumeError> {
    let journal = Journal::read(&deployment.home, deployment.store()?).await?;
    Ok(ResumePlan { pauses: journal.open_pauses().into_iter().cloned().collect() })
}

/// Returns once the levels that were held back are announced, unless something else holds them back.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &ResumePlan,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<Resumed, ResumeError> {
    if plan.pauses.is_empty() {
        return Ok(Resumed::default());
    }
    let home = &deployment.home;
    let store = deployment.store()?;
    let ending = end(home, store, &deployment.grants, plan.pauses.iter().map(Pause::id).collect(), progress);
    let entry = AuditEntry::new(Action::Resume, "Resumed the level-ups");
    let resumption = author.record(deployment, entry, ending, |_| true).await?;

    let announced = async {
        if let Some(other) = Journal::read(home, store).await?.open_pauses().first() {
            return Ok(Some(super::pause::describe(other)));
        }
        wait::walked(home, store, resumption, progress).await.map(|_| None)
    };
    Ok(Resumed { resumed: true, waiting_for: announced.await.unwrap_or_else(|fault| Some(fault.to_string())) })
}

/// Ends these pauses once every grant that has been sent is applied. Returns the id of the fact that says so.
pub(super) async fn end<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    grants: &Feed<L>,
    pauses: BTreeSet<Uuid>,
    progress: OnProgress<'_>,
) -> Result<Uuid, ResumeError> {
    wait::routed(home, grants, progress).await.map_err(ResumeError::NotApplied)?;
    wait::applied(home, store, progress).await.map_err(ResumeError::NotApplied)?;
    let of_grants = LetterFilter { source: Some(Source::GRANTS.into()), ..LetterFilter::NONE };
    if let letters @ 1.. = Box::pin(dead_letters::count(home, Some(store), &of_grants)).await?.letters {
        return Err(ResumeError::RefusedGrants(letters));
    }
    let resumed = Fact::Resumed { pauses };
    journal::record(home, store, std::slice::from_ref(&resumed)).await?;
    Ok(resumed.id())
}

impl UseCaseError for ResumeError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::RefusedGrants(_) => ErrorKind::Refused,
            Self::NotApplied(fault) | Self::Fault(fault) => fault.kind(),
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        matches!(self, Self::RefusedGrants(_)).then_some(Remedy::SettleRefusedGrants)
    }
}
