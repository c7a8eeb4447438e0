//! Rolling every player up to a midnight. It changes no total, so the activity log does not list it.

use super::owners::tell_owners;
use super::players::Players;
use super::{Deployment, ErrorKind, OnProgress, UseCaseError};
use crate::ledger::{Item, Work};
use crate::ports::{Fault, Log, Store};
use crate::primitives::{Day, Time};

#[derive(Debug)]
pub struct RollupPlan {
    /// Fixed here, so every player gets the same one even if midnight passes meanwhile.
    pub cutoff: Day,
}

#[derive(Debug, thiserror::Error)]
pub enum RollupError {
    #[error("--through {0} is in the future")]
    InTheFuture(Time),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for RollupError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fault(fault) => fault.kind(),
            _ => ErrorKind::Refused,
        }
    }
}

/// The cutoff is the midnight UTC at or before `through`.
pub fn plan(through: Option<Time>, now: Time) -> Result<RollupPlan, RollupError> {
    match through.unwrap_or(now) {
        through if through > now => Err(RollupError::InTheFuture(through)),
        through => Ok(RollupPlan { cutoff: through.day() }),
    }
}

/// Asks the owners, without waiting for them. Returns how many players there are.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &RollupPlan,
    progress: OnProgress<'_>,
) -> Result<usize, RollupError> {
    let mut players = Players::new(deployment.store()?, None);
    let mut count = 0;
    while let Some(page) = players.next().await? {
        count += page.len();
        let items = page.into_iter().map(|player| Item { player, cutoff: plan.cutoff, work: Work::RollUp });
        tell_owners(&deployment.home, items).await?;
        progress("listing players", players.seen);
    }
    Ok(count)
}
