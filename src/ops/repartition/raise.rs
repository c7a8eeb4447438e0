//! Raising the partition count. All that it takes is more partitions and one fact in the journal, so there
//! is no state in which an interruption could leave it. Owners and Route do the rest when they hear of it.

use crate::apply::recover::recovery_snapshot;
use crate::config::MAX_PARTITIONS;
use crate::control::journal::{Gaps, Journal};
use crate::control::{Home, journal, standby};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::{Author, Deployment, ErrorKind, OnProgress, UseCaseError, topics, wait};
use crate::ports::{Checkpoint, Fault, Log, Store, TopicIds};
use crate::primitives::StoreId;
use crate::wire::journal::Fact;

#[derive(Debug)]
pub struct RepartitionPlan {
    pub present: u32,
    /// It equals `present` when an interrupted run is repeated.
    pub wanted: u32,
    store_id: StoreId,
    topics: TopicIds,
}

#[derive(Debug, thiserror::Error)]
pub enum RepartitionError {
    #[error(
        "nothing was changed, because there are {present} partitions, and the count can only be raised, up to \
         {MAX_PARTITIONS}"
    )]
    OutOfRange { present: u32 },
    #[error("nothing was changed, because every partition must be live: run status")]
    NotLive,
    #[error("nothing was changed, because somebody has just raised the count to {present}")]
    Overtaken { present: u32 },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for RepartitionError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::OutOfRange { .. } | Self::NotLive => ErrorKind::Refused,
            Self::Overtaken { .. } => ErrorKind::Conflict,
            Self::Fault(fault) => fault.kind(),
        }
    }
}

pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    wanted: u32,
) -> Result<RepartitionPlan, RepartitionError> {
    let store = deployment.store()?;
    standby::check_datacenter(store).await?;
    let found = recovery_snapshot(&deployment.home, store).await?;
    let present = deployment.home.following(&found.journal).partitions;
    if !(present..=MAX_PARTITIONS).contains(&wanted) {
        return Err(RepartitionError::OutOfRange { present });
    }
    Ok(RepartitionPlan { present, wanted, store_id: found.store_id, topics: found.topics })
}

/// Returns once owners are applying under the new count, and says whether it was lower before.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &RepartitionPlan,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<bool, RepartitionError> {
    let home = &deployment.home;
    let store = deployment.store()?;
    let raises = plan.wanted > plan.present;
    let raise = async {
        if raises {
            check_ready(home, store, plan, progress).await?;
            topics::grow(home, plan.wanted).await?;
            journal::record(home, store, &[Fact::Repartitioned { count: plan.wanted, store: plan.store_id }]).await?;
        }
        // An interrupted run may have told only one side.
        Journal::sync(home, store, plan.store_id, &plan.topics).await?;
        wait::marked(home, store, progress).await?;
        wait::applied(home, store, progress).await?;
        Ok(raises)
    };
    let entry = AuditEntry::new(Action::Repartition, format!("Raised the partition count to {}", plan.wanted));
    author.record(deployment, entry, raise, |raised| *raised).await
}

/// Waits for the owners to apply what has been sent, and fails unless the planned store then lacks nothing.
async fn check_ready<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    plan: &RepartitionPlan,
    progress: OnProgress<'_>,
) -> Result<(), RepartitionError> {
    let applied_in = wait::applied(home, store, progress).await?;
    let now = recovery_snapshot(home, store).await?;
    let present = home.following(&now.journal).partitions;
    if present > plan.wanted {
        return Err(RepartitionError::Overtaken { present });
    }
    let Gaps { open, closings, .. } = now.gaps();
    // A partition that has never had an owner has no report.
    let is_live = |its: Checkpoint| its.report.is_some() && closings.is_subset(&its.closings_walked);
    let are_live = now.extents.keys().all(|number| is_live(now.checkpoint(*number)));
    let is_same_store = applied_in == plan.store_id && now.store_id == plan.store_id;
    if are_live && open.is_empty() && is_same_store { Ok(()) } else { Err(RepartitionError::NotLive) }
}
