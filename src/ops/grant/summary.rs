//! What a grant does, in figures.

use schemars::JsonSchema;
use serde::Serialize;

use super::effect::{Effect, effect};
use super::{Earlier, Grant, catalog, find, send};
use crate::ledger::EventId;
use crate::ops::OnProgress;
use crate::ops::read::in_force;
use crate::pipeline::ports::{Fault, Log, Outcome, Store};
use crate::pipeline::{Home, curves};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GrantSummary")]
pub struct Summary {
    pub id: EventId,
    pub sent: bool,
    pub sent_before: bool,
    pub players: usize,
    pub minis: usize,
    pub xp_added: i64,
    pub xp_taken_back: i64,
    /// Only of a dry run.
    pub effect: Option<Effect>,
    /// Earlier grants with the very same rows, which a dry run looks for.
    pub same_rows_as: Vec<EventId>,
}

impl Summary {
    pub fn of(id: &EventId, grant: &Grant) -> Self {
        let sum = |sign: i64| {
            grant.amounts.values().map(|amount| amount.xp.saturating_mul(sign).max(0)).fold(0, i64::saturating_add)
        };
        let (players, minis, (sent, sent_before, effect, same_rows_as)) =
            (grant.players().len(), grant.amounts.len(), Default::default());
        Self {
            id: id.clone(),
            sent,
            sent_before,
            players,
            minis,
            xp_added: sum(1),
            xp_taken_back: sum(-1),
            effect,
            same_rows_as,
        }
    }
}

/// Sends the grant unless it was sent before. That needs no store while the grants topic is whole.
pub async fn give<L: Log, S: Store>(home: &Home<L>, store: Option<&S>, grant: &Grant) -> Outcome<Summary> {
    let earlier = send(home, store, grant, &in_force(&curves::read(home).await?, None)?.set).await?;
    summary(grant, earlier).map(|summary| Summary { sent: !summary.sent_before, ..summary })
}

/// Changes nothing.
pub async fn dry_run<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    grant: &Grant,
    progress: OnProgress<'_>,
) -> Outcome<Summary> {
    let curves = in_force(&curves::read(home).await?, None)?.set.clone();
    progress("looking for the id", 0.5);
    let mut summary = summary(grant, find(home, Some(store), grant, &curves).await?)?;
    if !summary.sent_before {
        summary.effect = Some(effect(store, grant, &curves, progress).await?);
        summary.same_rows_as = catalog::twins(home, grant, &curves).await?;
    }
    Ok(summary)
}

fn summary(grant: &Grant, earlier: Earlier) -> Outcome<Summary> {
    let Grant { id, .. } = grant;
    if earlier == Earlier::Another {
        let problem = format!("the id {id} was used before, with other rows: nothing was sent, so choose a new id");
        return Err(Fault::Conflict(problem));
    }
    Ok(Summary { sent_before: earlier == Earlier::TheSame, ..Summary::of(id, grant) })
}
