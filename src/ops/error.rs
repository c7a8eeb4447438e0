//! What a front end needs to know of any use case's error.

use std::fmt;

use crate::ports::Fault;

/// Each use case has an enum of its own, whose `Display` says what is wrong. If the use case has a route, that text
/// names no command or flag, and the [`Remedy`] says what to do.
pub trait UseCaseError: std::error::Error {
    fn kind(&self) -> ErrorKind;

    fn remedy(&self) -> Option<Remedy> {
        None
    }

    /// What is wrong and what to do, for a terminal or for the JSON of a route.
    fn message(&self) -> String {
        match self.remedy() {
            Some(remedy) => format!("{self}: {remedy}"),
            None => self.to_string(),
        }
    }
}

/// It decides a route's status code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// What was asked for does not exist. 404.
    NotFound,
    /// It clashes with what somebody did before. 409.
    Conflict,
    /// It cannot be done as asked, or not until somebody acts. 422.
    Refused,
    /// A server failed, and it is safe to try again. 503.
    Unfinished,
}

/// What a person can do about an error, where that depends on the front end. `Display` words it for the command
/// line, and `console::remedy` for the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    CancelScheduledChange,
    ApplyCurvesNow,
    RollBackCurves,
    RepeatKeepingLevels,
    NameTab,
    FollowStatus,
    ChooseNewGrantId,
    CloseGapFirst,
    DrainFormerHome,
    GrantFromExport,
    RepeatDryRun,
    SeePastGrants,
    SeeThatGrant,
    SettleRefusedGrants,
    NameScheduledChange,
}

impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::CancelScheduledChange => "run `curve cancel` first",
            Self::ApplyCurvesNow => "leave out --at to apply it now",
            Self::RollBackCurves => "`curve rollback` takes it back",
            Self::RepeatKeepingLevels => {
                "leave that to a running instance, or `curve apply` the same curve with --keep-levels again"
            }
            Self::NameTab => "choose one with --sheet",
            Self::ChooseNewGrantId => "choose a new id",
            Self::CloseGapFirst => "close that gap first, as `status` says",
            Self::DrainFormerHome => "run `replay` once it is back, or `replay --accept-loss` if it never will be",
            Self::GrantFromExport => "find it with `export entries`, and use `grant`",
            Self::RepeatDryRun => "do the dry run again, and give its new plan",
            Self::SeePastGrants => "see `grants list`",
            Self::SeeThatGrant => "see `grants show`",
            Self::SettleRefusedGrants => "see `dead-letters list --source grants`, and retry or dismiss them",
            Self::NameScheduledChange => "give the id that `curve history` shows",
            Self::FollowStatus => "run status and do what it says",
        })
    }
}

impl UseCaseError for Fault {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fatal(_) | Self::Invalid(_) => ErrorKind::Refused,
            Self::Unavailable(..) | Self::Refused(_) | Self::Interrupted(_) => ErrorKind::Unfinished,
        }
    }
}
