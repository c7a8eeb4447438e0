//! What a replay is to read.

use crate::ops::deployment::Deployment;
use crate::ops::error::{ErrorKind, UseCaseError};
use crate::ports::{Extents, Fault, Log, Store};
use crate::primitives::Time;
use crate::route::Feed;

#[derive(Clone, Debug)]
pub enum ReplayScope {
    /// One source, or all of them from some time on. This closes no gap.
    Part { source: Option<String>, since: Option<Time> },
    /// All of every source. This closes the gaps that it fills.
    Whole(Unfillable),
}

/// What becomes of a gap that the replay cannot fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfillable {
    StaysOpen,
    /// It is closed, and the journal records the loss in the author's name.
    IsAccepted,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("there is no source {name}, only: {}", known.join(", "))]
    UnknownSource { name: String, known: Vec<String> },
    #[error("source {name}: {fault}")]
    SourceUnreadable { name: String, fault: Fault },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for ReplayError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownSource { .. } => ErrorKind::NotFound,
            Self::SourceUnreadable { fault, .. } | Self::Fault(fault) => fault.kind(),
        }
    }
}

/// It fixes the sources and where to start, but not where to end. A replay reads each source to the end that it then
/// has, because only what is read after a gap has opened can fill it.
pub struct ReplayPlan<L> {
    /// The grants first, so that what an import has paid and a grant has taken back is known before any match is judged.
    pub feeds: Vec<Feed<L>>,
    pub scope: ReplayScope,
}

pub fn plan<L: Log, S: Store>(deployment: &Deployment<L, S>, scope: ReplayScope) -> Result<ReplayPlan<L>, ReplayError> {
    let mut feeds = deployment.feeds();
    if let ReplayScope::Part { source: Some(name), .. } = &scope {
        let known: Vec<String> = feeds.iter().map(|feed| feed.source.name.clone()).collect();
        if !known.contains(name) {
            return Err(ReplayError::UnknownSource { name: name.clone(), known });
        }
        feeds.retain(|feed| feed.source.name == *name);
    }
    Ok(ReplayPlan { feeds, scope })
}

impl<L: Log> ReplayPlan<L> {
    /// What the replay would read of this source now.
    pub async fn extents(&self, feed: &Feed<L>) -> Result<Extents, ReplayError> {
        let read = async {
            let extents = feed.log.extents(&feed.source.topics).await?;
            match self.since() {
                Some(time) => feed.log.since(extents, time).await,
                None => Ok(extents),
            }
        };
        read.await.map_err(|fault| ReplayError::SourceUnreadable { name: feed.source.name.clone(), fault })
    }

    pub(super) fn since(&self) -> Option<Time> {
        match self.scope {
            ReplayScope::Part { since, .. } => since,
            ReplayScope::Whole(_) => None,
        }
    }
}
