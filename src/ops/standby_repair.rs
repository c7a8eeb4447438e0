//! Taking a person's word that the standbys were repaired after their last outage.

use super::activity::AuditEntry;
use super::{Author, Deployment, ErrorKind, UseCaseError};
use crate::control::standby;
use crate::ops::activity::Action;
use crate::ports::{Fault, Log, Store};
use crate::primitives::Time;

#[derive(Debug)]
pub struct StandbyRepairPlan {
    /// `None` if no repair is due. An outage that ends after this time needs a repair of its own.
    pub repaired_at: Option<Time>,
}

#[derive(Debug, thiserror::Error)]
pub enum StandbyRepairError {
    #[error("the keyspace has no standby")]
    NoStandby,
    #[error("nothing was changed, because a standby is still away: {0}")]
    StillAway(Fault),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for StandbyRepairError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fault(fault) => fault.kind(),
            _ => ErrorKind::Refused,
        }
    }
}

pub async fn plan<L: Log, S: Store>(deployment: &Deployment<L, S>) -> Result<StandbyRepairPlan, StandbyRepairError> {
    let store = deployment.store()?;
    if store.standbys().await?.is_empty() {
        return Err(StandbyRepairError::NoStandby);
    }
    store.reach_standbys().await.map_err(StandbyRepairError::StillAway)?;
    standby::check_datacenter(store).await?;
    let outage = store.contact().await?.unrepaired();
    // This machine's clock may be behind that of the instance which noted the outage.
    Ok(StandbyRepairPlan { repaired_at: outage.map(|(_, ended_at)| deployment.home.now().max(ended_at)) })
}

/// Returns whether a repair was due.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &StandbyRepairPlan,
    author: &Author,
) -> Result<bool, StandbyRepairError> {
    let confirm = async {
        let Some(repaired_at) = plan.repaired_at else { return Ok(false) };
        deployment.store()?.save_repair(repaired_at).await?;
        Ok(true)
    };
    let entry = AuditEntry::new(Action::StandbyRepaired, "Confirmed a repair of the standby");
    author.record(deployment, entry, confirm, |was_due| *was_due).await
}
