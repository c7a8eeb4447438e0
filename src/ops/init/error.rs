//! Why `init` refused.

use crate::control::journal::MOVE_UNDER_WAY;
use crate::curves::CurveSetError;
use crate::ops::{ErrorKind, UseCaseError};
use crate::ports::Fault;

#[derive(Debug, thiserror::Error)]
pub enum InitError {
    #[error(transparent)]
    InvalidCurves(#[from] CurveSetError),
    #[error("cassandra.replication_factor is {replicas}, more than the {nodes} node(s) of {datacenter}")]
    TooFewNodes { replicas: u32, nodes: u32, datacenter: String },
    #[error("the keyspace has no replicas here, so there is nothing to take over: restore a backup in {datacenter}")]
    NothingToTakeOver { datacenter: String },
    #[error("{MOVE_UNDER_WAY}")]
    MoveUnderWay,
    #[error("topic {topic} has {found} partitions in use, not {configured}: set kafka.partitions back")]
    OtherPartitionCount { topic: String, found: usize, configured: u32 },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for InitError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fault(fault) => fault.kind(),
            _ => ErrorKind::Refused,
        }
    }
}
