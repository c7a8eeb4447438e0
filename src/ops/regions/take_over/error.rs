//! Why a take-over was refused.

use crate::ops::{ErrorKind, UseCaseError};
use crate::ports::Fault;

#[derive(Debug, thiserror::Error)]
pub enum TakeOverError {
    #[error("{datacenter} holds no copy of the keyspace: fill it with `nodetool rebuild`, or restore a backup there")]
    NoCopy { datacenter: String },
    #[error(
        "nothing was changed, because {datacenter} does not hold a whole store yet: wait until the home has recovered \
         and replicated, or add --no-drain"
    )]
    CopyNotWhole { datacenter: String },
    #[error("the standby holds no curve: fill it with `nodetool rebuild`")]
    NoCurve,
    #[error(
        "topic {topic} here holds a change of curve that never reached the home: delete that topic, and run this again"
    )]
    CurvesDiverged { topic: String },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for TakeOverError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fault(fault) => fault.kind(),
            _ => ErrorKind::Refused,
        }
    }
}
