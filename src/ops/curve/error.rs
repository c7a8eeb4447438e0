//! Why a change of curves was not made, or not finished.

use crate::curves::{Clash, CurveSetError, CurveVersion, Curves, MAX_SCHEDULED, Scheduled};
use crate::ops::{ErrorKind, Remedy, UseCaseError};
use crate::ports::Fault;
use crate::primitives::{CurveName, Time};

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("there is no version {version}, only 1 to {last}")]
    NoSuchVersion { version: u32, last: usize },
    #[error("no change was ever scheduled with the id {0}")]
    NoSuchChange(u32),
    #[error("there is no earlier curve to roll back to")]
    NoEarlierVersion,
    #[error("nothing was changed, because {0}")]
    InvalidCurves(CurveSetError),
    #[error("nothing was changed, because {at} has passed")]
    TimeHasPassed { at: Time },
    #[error(
        "nothing was changed, because {author} has made version {version} since you read version {based_on}: start \
         again from that"
    )]
    StaleBase { based_on: u32, version: u32, author: String },
    #[error("nothing was changed, because the change that {author} has scheduled for {at} would overwrite it")]
    WouldBeOverwritten { author: String, at: Time },
    #[error("nothing was changed, because {author} has since changed some of the same cells, in version {version}")]
    Clashes { version: u32, author: String, clashes: Vec<Clash> },
    #[error("nothing was changed, because there is no curve {0}")]
    NoSuchCurve(CurveName),
    #[error("nothing was changed, because it would announce {level_ups} level-ups, and the most that it may is {most}")]
    TooManyLevelUps { level_ups: u64, most: u64 },
    #[error("nothing was changed, because {MAX_SCHEDULED} changes are scheduled, which is the limit")]
    TooManyScheduled,
    #[error(
        "nothing was changed, because the change that this replaces has been made, cancelled or replaced meanwhile"
    )]
    NoLongerScheduled,
    #[error("nothing was changed, because a scheduled change can only be replaced by one that has a time")]
    ReplacementHasNoTime,
    #[error("nothing was changed, because after the change that is scheduled for {at} {cause}")]
    BreaksScheduledChange { at: Time, cause: CurveSetError },
    #[error("the curve was not changed, because keeping levels needs the totals to be up to date: {0}")]
    TotalsNotReady(Fault),
    /// Between the plan and its execution.
    #[error("nothing was changed, because another change came first: try again")]
    Overtaken,
    #[error(
        "nothing was changed, because {author} has just made the same change as version {version}, without keeping \
         levels: roll that back, and try again"
    )]
    MadeWithoutKeepingLevels { version: u32, author: String },
    #[error("curve version {version} is in force, and levels are down until its grant is applied ({cause})")]
    GrantNotApplied { version: u32, cause: Fault },
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<CurveSetError> for ChangeError {
    fn from(cause: CurveSetError) -> Self {
        Self::InvalidCurves(cause)
    }
}

impl UseCaseError for ChangeError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::StaleBase { .. }
            | Self::WouldBeOverwritten { .. }
            | Self::Clashes { .. }
            | Self::NoLongerScheduled
            | Self::BreaksScheduledChange { .. }
            | Self::Overtaken
            | Self::MadeWithoutKeepingLevels { .. } => ErrorKind::Conflict,
            Self::NoSuchVersion { .. }
            | Self::NoSuchChange(_)
            | Self::NoEarlierVersion
            | Self::NoSuchCurve(_)
            | Self::TooManyLevelUps { .. }
            | Self::TooManyScheduled
            | Self::ReplacementHasNoTime
            | Self::InvalidCurves(_)
            | Self::TimeHasPassed { .. }
            | Self::TotalsNotReady(_)
            | Self::GrantNotApplied { .. } => ErrorKind::Refused,
            Self::Fault(fault) => fault.kind(),
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::WouldBeOverwritten { .. } | Self::BreaksScheduledChange { .. } => Some(Remedy::CancelScheduledChange),
            Self::TimeHasPassed { .. } => Some(Remedy::ApplyCurvesNow),
            Self::GrantNotApplied { .. } => Some(Remedy::RepeatKeepingLevels),
            _ => None,
        }
    }
}

/// For a version number that a person has given.
pub fn version_numbered(curves: &Curves, version: u32) -> Result<&CurveVersion, ChangeError> {
    curves.version(version).ok_or(ChangeError::NoSuchVersion { version, last: curves.versions().len() })
}

/// For the id of a change that is or was scheduled.
pub fn change_numbered(curves: &Curves, id: u32) -> Result<&Scheduled, ChangeError> {
    curves.ever_scheduled().find(|scheduled| scheduled.number == id).ok_or(ChangeError::NoSuchChange(id))
}
