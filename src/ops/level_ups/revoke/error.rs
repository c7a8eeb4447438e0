//! Why nothing was revoked.

use crate::ops::{ErrorKind, Remedy, UseCaseError};
use crate::ports::Fault;
use crate::primitives::EventId;

/// A plan is held in memory.
pub(super) const MAX_LEVELS_AT_ONCE: usize = 5_000_000;

#[derive(Debug, thiserror::Error)]
pub enum RevokeError {
    #[error("there is no grant {0}, or Kafka no longer keeps it")]
    NoSuchGrant(EventId),
    #[error(
        "nothing was revoked, because it concerns more than {MAX_LEVELS_AT_ONCE} levels: revoke one mini at a time"
    )]
    TooMany,
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for RevokeError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoSuchGrant(_) | Self::TooMany => ErrorKind::Refused,
            Self::Fault(fault) => fault.kind(),
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        matches!(self, Self::NoSuchGrant(_)).then_some(Remedy::SeePastGrants)
    }
}
