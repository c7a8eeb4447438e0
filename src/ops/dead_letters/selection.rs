//! The letters of a plan. They are fixed when it is made, so one that arrives while a person is deciding stays open.
//!
//! A plan holds no list of ids, which could be millions. It holds its filter and the offset at which the dead-letter
//! topic ended. What lies before that offset can only be closed or expire, so the set can shrink and cannot grow.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::filter::LetterFilter;
use super::open::OpenLetters;
use crate::control::Home;
use crate::ops::deployment::Deployment;
use crate::ops::error::{ErrorKind, UseCaseError};
use crate::ports::{Fault, Log, Offset, Result, Store};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LettersError {
    #[error(
        "nothing was closed, because a broker has restarted or a topic was made again since these letters were \
         counted, so they may be others now: look at them again"
    )]
    PlanOutdated,
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for LettersError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::PlanOutdated => ErrorKind::Conflict,
            Self::Fault(fault) => fault.kind(),
        }
    }
}

/// Where the dead letters ended when they were counted. Send it back as it is, and no later letter is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AsOf {
    end: Offset,
    /// A digest of what that offset depends on.
    topics: Uuid,
    /// The letter which said that others had expired, if it was among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expiry_notice: Option<Uuid>,
}

#[derive(Debug)]
pub struct Selection {
    filter: LetterFilter,
    pub as_of: AsOf,
    pub letters: usize,
}

impl Selection {
    /// With the `as_of` of an earlier selection, it takes only letters that were in that one.
    pub async fn make<L: Log, S: Store>(
        deployment: &Deployment<L, S>,
        filter: LetterFilter,
        as_of: Option<AsOf>,
    ) -> Result<Self, LettersError> {
        let home = &deployment.home;
        let (mut open, as_of) = match as_of {
            Some(as_of) => (open_as_of(deployment, &filter, as_of).await?, as_of),
            None => {
                let topics = digest_of_topics(home).await?;
                let open = OpenLetters::read(home, deployment.store().ok(), &filter).await?;
                let expiry_notice = open.expiry_notice.as_ref().map(|notice| notice.id);
                let as_of = AsOf { end: open.offsets.end, topics, expiry_notice };
                (open, as_of)
            }
        };
        let letters = open.count_rest().await?;
        drop(open);
        Ok(Self { filter, as_of, letters })
    }

    /// Those that are still open.
    pub async fn open<'a, L: Log, S: Store>(
        &'a self,
        deployment: &'a Deployment<L, S>,
    ) -> Result<OpenLetters<'a, L, S>, LettersError> {
        open_as_of(deployment, &self.filter, self.as_of).await
    }
}

async fn open_as_of<'a, L: Log, S: Store>(
    deployment: &'a Deployment<L, S>,
    filter: &'a LetterFilter,
    as_of: AsOf,
) -> Result<OpenLetters<'a, L, S>, LettersError> {
    let mut open = OpenLetters::read_before(&deployment.home, deployment.store().ok(), filter, as_of.end).await?;
    if digest_of_topics(&deployment.home).await? != as_of.topics {
        return Err(LettersError::PlanOutdated);
    }
    open.expiry_notice.take_if(|notice| Some(notice.id) != as_of.expiry_notice);
    Ok(open)
}

/// It changes whenever Kafka may have given an offset to another letter, or have lost a closing.
async fn digest_of_topics<L: Log>(home: &Home<L>) -> Result<Uuid> {
    let topics = [home.names.dead_letter.clone(), home.names.closed_letter.clone()];
    let (ids, epochs) = futures::try_join!(home.log.topic_ids(&topics), home.log.epochs(&topics))?;
    Ok(ids
        .values()
        .zip(epochs.values())
        .fold(Uuid::nil(), |digest, (id, epoch)| Uuid::new_v5(&digest, format!("{id} {epoch}").as_bytes())))
}
