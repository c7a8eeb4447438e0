//! What `verify` can find.

use serde::Serialize;

use crate::primitives::PlayerId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Flaw {
    pub player_id: PlayerId,
    pub kind: FlawKind,
    pub detail: String,
    pub repaired: bool,
    /// A copy that leaves the total right: it does not count, or its XP was taken back.
    pub harmless: bool,
}

impl Flaw {
    pub fn new(player_id: PlayerId, kind: FlawKind, detail: String) -> Self {
        Self { player_id, kind, detail, repaired: false, harmless: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FlawKind {
    WrongSum,
    WrongRollup,
    MarkTrails,
    MarkTooHigh,
    Conflict,
    Restamped,
    MatchAndGrant,
    /// The store holds something of a player who is erased.
    NotDeleted,
}
