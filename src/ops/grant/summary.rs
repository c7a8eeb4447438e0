//! What a grant does, in figures.

use schemars::JsonSchema;
use serde::Serialize;

use super::effect::GrantEffect;
use super::model::Grant;
use crate::ledger::Erased;
use crate::ops::level_ups::cutover::CutoverPause;
use crate::primitives::{EventId, PlayerId};

#[derive(Serialize, JsonSchema)]
pub struct GrantSummary {
    pub id: EventId,
    pub sent: bool,
    pub sent_before: bool,
    /// It was sent before, and has been undone since. To give the XP again, use another id.
    pub undone: bool,
    /// It was sent now, and no instance is known to have applied it yet. A tool's request does not wait for that.
    pub pending: bool,
    pub players: usize,
    /// They get nothing, and are left out of the other figures.
    pub erased_players: usize,
    pub minis: usize,
    pub xp_added: i64,
    pub xp_taken_back: i64,
    /// Only of a dry run.
    pub effect: Option<GrantEffect>,
    /// Earlier grants with the very same rows, which a dry run looks for.
    pub same_rows_as: Vec<EventId>,
    /// Only of an import during a cutover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutover_pause: Option<CutoverPause>,
}

impl GrantSummary {
    pub fn of(id: &EventId, grant: &Grant, erased: &Erased) -> Self {
        Self::of_amounts(id, grant.amounts.iter().map(|((player, _), amount)| (player, amount.xp)), erased)
    }

    /// There is an amount for each mini, and a player's are together.
    pub fn of_amounts<'a>(id: &EventId, amounts: impl Iterator<Item = (&'a PlayerId, i64)>, erased: &Erased) -> Self {
        let mut summary = Self {
            id: id.clone(),
            sent: false,
            sent_before: false,
            undone: false,
            pending: false,
            players: 0,
            erased_players: 0,
            minis: 0,
            xp_added: 0,
            xp_taken_back: 0,
            effect: None,
            same_rows_as: Vec::new(),
            cutover_pause: None,
        };
        let mut last = None;
        for (player, xp) in amounts {
            let is_their_first = last.replace(player) != Some(player);
            if erased.has(player) {
                summary.erased_players += usize::from(is_their_first);
                continue;
            }
            summary.players += usize::from(is_their_first);
            summary.minis += 1;
            let sum = if xp > 0 { &mut summary.xp_added } else { &mut summary.xp_taken_back };
            *sum = sum.saturating_add(xp.saturating_abs());
        }
        summary
    }
}
