//! Why a grant, an import, an adjustment or an undo was not sent, or not found.

use crate::ops::error::{ErrorKind, Remedy, UseCaseError};
use crate::ports::Fault;
use crate::primitives::{EventId, MiniId, PlayerId, Time};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GrantError {
    #[error(
        "nothing was sent, because for {player}, {mini} would get {xp}, and max_grant_xp is {limit}, the most that one grant may give"
    )]
    TooMuchXp { player: PlayerId, mini: MiniId, xp: i64, limit: u64 },
    #[error("nothing was sent, because the id {id} was used before, with other rows")]
    IdHasOtherRows { id: EventId },
    #[error("nothing was sent, because the id {id} was used before, for something else")]
    IdHasOtherPurpose { id: EventId },
    #[error(
        "nothing was sent, because the id {id} is taken. If another run has just used it, run this again. \
         Otherwise it is another grant's, or the grants topic has lost what was sent under it"
    )]
    RoundIdTaken { id: EventId },
    #[error("the id may have been used, because topic {topic} has lost earlier grants")]
    IdsLost { topic: String },
    #[error(
        "the id may have been used, because topic {topic} has lost earlier grants: only Cassandra knows them, and it \
         cannot be reached"
    )]
    IdsOnlyInCassandra { topic: String },
    #[error("nothing was sent, because {id} was undone by {by}")]
    Undone { id: EventId, by: EventId },
    #[error(
        "nothing was sent, because this overlaps the adjustment {other}, and a match can be adjusted only once: \
         choose other times, labels or minis, or undo that adjustment and make one with the factor that both give"
    )]
    Overlaps { other: EventId },
    #[error("nothing was sent, because the same balances were sent as {other}, and would count twice")]
    ImportedBefore { other: EventId },
    #[error("nothing was sent, because that would bring back the adjustment {id}: make a new adjustment instead")]
    RevivesAdjustment { id: EventId },
    #[error("nothing was sent, because the former home may have adjusted matches from before {left_at}")]
    FormerHomeNotDrained { left_at: Time },
    #[error("nothing was sent, because some or all of {id} has expired from topic {topic}")]
    Expired { id: EventId, topic: String },
    #[error("nothing was sent, because the rows are no longer those that were shown")]
    PlanChanged,
    #[error("topic {topic} holds no grant {id}")]
    NothingToUndo { id: EventId, topic: String },
    #[error("there is no grant {id}, or Kafka no longer keeps it")]
    NotFound { id: EventId },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for GrantError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFound { .. } => ErrorKind::NotFound,
            Self::IdHasOtherRows { .. }
            | Self::IdHasOtherPurpose { .. }
            | Self::RoundIdTaken { .. }
            | Self::Undone { .. }
            | Self::Overlaps { .. }
            | Self::ImportedBefore { .. }
            | Self::RevivesAdjustment { .. }
            | Self::PlanChanged => ErrorKind::Conflict,
            Self::TooMuchXp { .. }
            | Self::IdsLost { .. }
            | Self::IdsOnlyInCassandra { .. }
            | Self::FormerHomeNotDrained { .. }
            | Self::Expired { .. }
            | Self::NothingToUndo { .. } => ErrorKind::Refused,
            Self::Fault(fault) => fault.kind(),
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::IdHasOtherRows { .. } => Some(Remedy::ChooseNewGrantId),
            Self::IdHasOtherPurpose { .. } | Self::Undone { .. } | Self::ImportedBefore { .. } => {
                Some(Remedy::SeeThatGrant)
            }
            Self::IdsLost { .. } => Some(Remedy::CloseGapFirst),
            Self::FormerHomeNotDrained { .. } => Some(Remedy::DrainFormerHome),
            Self::Expired { .. } => Some(Remedy::GrantFromExport),
            Self::PlanChanged => Some(Remedy::RepeatDryRun),
            Self::NothingToUndo { .. } | Self::NotFound { .. } => Some(Remedy::SeePastGrants),
            Self::TooMuchXp { .. }
            | Self::RoundIdTaken { .. }
            | Self::IdsOnlyInCassandra { .. }
            | Self::Overlaps { .. }
            | Self::RevivesAdjustment { .. } => None,
            Self::Fault(fault) => fault.remedy(),
        }
    }
}

/// For the service, which sends the grants that keep levels and only logs why it could not.
impl From<GrantError> for Fault {
    fn from(error: GrantError) -> Self {
        match error {
            GrantError::Fault(fault) => fault,
            other => Self::Fatal(other.message()),
        }
    }
}
