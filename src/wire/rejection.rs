//! Why a message cannot be counted.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub reason: Reason,
    /// Names the field.
    pub message: String,
}

impl Rejection {
    pub fn new(reason: Reason, message: impl Display) -> Self {
        // A decoder's message may quote the input.
        const MAX_MESSAGE_BYTES: usize = 500;
        Self { reason, message: super::cut(&message.to_string(), MAX_MESSAGE_BYTES).to_owned() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Empty,
    Undecodable,
    BadId,
    BadTime,
    TimeAhead,
    NegativeXp,
    XpTooHigh,
    XpMissing,
    TooManyAwards,
    /// This and the next two refuse one player's share, and are found by the player's owner.
    TooManyMinis,
    TooManyEntries,
    MatchAndGrant,
    /// Not a message, but the report of some that were deleted before they were read.
    RecordsLost,
}

impl Reason {
    pub const ALL: [Self; 13] = [
        Self::Empty,
        Self::Undecodable,
        Self::BadId,
        Self::BadTime,
        Self::TimeAhead,
        Self::NegativeXp,
        Self::XpTooHigh,
        Self::XpMissing,
        Self::TooManyAwards,
        Self::TooManyMinis,
        Self::TooManyEntries,
        Self::MatchAndGrant,
        Self::RecordsLost,
    ];

    /// The stable name in headers, metrics and filters.
    pub fn code(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Undecodable => "undecodable",
            Self::BadId => "bad_id",
            Self::BadTime => "bad_time",
            Self::TimeAhead => "time_ahead",
            Self::NegativeXp => "negative_xp",
            Self::XpTooHigh => "xp_too_high",
            Self::XpMissing => "xp_missing",
            Self::TooManyAwards => "too_many_awards",
            Self::TooManyMinis => "too_many_minis",
            Self::TooManyEntries => "too_many_entries",
            Self::MatchAndGrant => "match_and_grant",
            Self::RecordsLost => "records_lost",
        }
    }
}
