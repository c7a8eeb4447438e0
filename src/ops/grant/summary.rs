//! What a grant does, in figures.

use schemars::JsonSchema;
use serde::Serialize;

use super::effect::{Effect, effect};
use super::{Earlier, Grant, catalog, find, send};
use crate::control::{Home, curves};
use crate::ledger::Erased;
use crate::ops::OnProgress;
use crate::ops::read::in_force;
use crate::ports::{Fault, Log, Result, Store};
use crate::primitives::{EventId, PlayerId};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GrantSummary")]
pub struct Summary {
    pub id: EventId,
    pub sent: bool,
    pub sent_before: bool,
    /// It was sent now, and no instance is known to have applied it yet. A tool's request does not wait for that.
    pub pending: bool,
    pub players: usize,
    /// They get nothing, and are left out of the other figures.
    pub erased_players: usize,
    pub minis: usize,
    pub xp_added: i64,
    pub xp_taken_back: i64,
    /// Only of a dry run.
    pub effect: Option<Effect>,
    /// Earlier grants with the very same rows, which a dry run looks for.
    pub same_rows_as: Vec<EventId>,
}

impl Summary {
    pub fn of(id: &EventId, grant: &Grant, erased: &Erased) -> Self {
        Self::of_amounts(id, grant.amounts.iter().map(|((player, _), amount)| (player, amount.xp)), erased)
    }

    /// There is an amount for each mini, and a player's are together.
    pub fn of_amounts<'a>(id: &EventId, amounts: impl Iterator<Item = (&'a PlayerId, i64)>, erased: &Erased) -> Self {
        let mut summary = Self {
            id: id.clone(),
            sent: false,
            sent_before: false,
            pending: false,
            players: 0,
            erased_players: 0,
            minis: 0,
            xp_added: 0,
            xp_taken_back: 0,
            effect: None,
            same_rows_as: Vec::new(),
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

/// Sends the grant unless it was sent before. That needs no store while the grants topic is whole.
///
/// The rows of erased players are sent too, and dropped by their owners, so that a grant which is repeated after
/// an erasure is still known for the same.
pub async fn give<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    grant: &Grant,
    erased: &Erased,
) -> Result<Summary> {
    let earlier = send(home, store, grant, &in_force(&curves::read(home).await?, None)?.set).await?;
    summary(grant, earlier, erased).map(|summary| Summary { sent: !summary.sent_before, ..summary })
}

/// Changes nothing.
pub async fn dry_run<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    grant: &Grant,
    erased: &Erased,
    progress: OnProgress<'_>,
) -> Result<Summary> {
    let curves = in_force(&curves::read(home).await?, None)?.set.clone();
    progress("looking for the id", 0.5);
    let mut summary = summary(grant, find(home, Some(store), grant, &curves).await?, erased)?;
    if !summary.sent_before {
        summary.effect = Some(effect(store, grant, &curves, erased, progress).await?);
        // A grant to erased players alone pays nothing again, and the id of its twin may name them.
        if summary.players > 0 {
            summary.same_rows_as = catalog::twins(home, grant, &curves).await?;
        }
    }
    Ok(summary)
}

fn summary(grant: &Grant, earlier: Earlier, erased: &Erased) -> Result<Summary> {
    let Grant { id, .. } = grant;
    if earlier == Earlier::Another {
        let problem = format!("the id {id} was used before, with other rows: nothing was sent, so choose a new id");
        return Err(Fault::Conflict(problem));
    }
    Ok(Summary { sent_before: earlier == Earlier::TheSame, ..Summary::of(id, grant, erased) })
}
