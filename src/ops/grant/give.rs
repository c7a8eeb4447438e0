//! The use cases `grant` and `import`.

use tokio::sync::Mutex;

use super::effect::effect;
use super::error::GrantError;
use super::locations::GrantFinder;
use super::model::{Amount, Amounts, Grant, Purpose};
use super::refusals::Refusals;
use super::send::{Earlier, find, send};
use super::summary::GrantSummary;
use super::{audit, catalog, overlap};
use crate::control::curves;
use crate::ledger::Erased;
use crate::ops::OnProgress;
use crate::ops::author::Author;
use crate::ops::deployment::Deployment;
use crate::ops::level_ups::cutover::{self, Sheets};
use crate::ops::read::in_force;
use crate::ports::{Log, Result, Store};
use crate::primitives::{EventId, MiniId, PlayerId, Time};
use crate::wire::input::Source;

pub struct GrantRequest {
    pub id: EventId,
    pub reason: String,
    pub kind: GrantKind,
    pub amounts: Amounts,
}

#[derive(Clone, Copy)]
pub enum GrantKind {
    Grant,
    /// Opening balances, to which `max_grant_xp` does not apply. With no `cutover`, they are dated when they are sent.
    Import {
        cutover: Option<Time>,
        sheets: Sheets,
    },
}

/// A grant that has passed the checks which need no server. It gets its author when it is executed.
pub struct GrantPlan {
    grant: Grant,
    kind: GrantKind,
}

/// Two grants at once fence each other, and the loser starts over. So those of one process take turns.
#[derive(Default)]
pub struct SendQueue(pub(super) Mutex<()>);

pub fn plan<L, S>(deployment: &Deployment<L, S>, request: GrantRequest) -> Result<GrantPlan, GrantError> {
    let GrantRequest { id, reason, kind, amounts } = request;
    let (purpose, at) = match kind {
        GrantKind::Grant => {
            check_amounts(&deployment.grants.source, amounts.iter())?;
            (Purpose::Grant, None)
        }
        GrantKind::Import { cutover, .. } => (Purpose::Import, cutover),
    };
    Ok(GrantPlan { grant: Grant { id, reason, author: String::new(), at, purpose, amounts }, kind })
}

/// What the plan would do to the players. It changes nothing.
pub async fn preview<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    GrantPlan { grant, .. }: &GrantPlan,
    progress: OnProgress<'_>,
) -> Result<GrantSummary, GrantError> {
    let home = &deployment.home;
    let store = deployment.store()?;
    let erased = deployment.erased().await?;
    let curves = in_force(&curves::read(home).await?, None)?.set.clone();
    progress("looking for the id", 0.5);
    let mut summary = summarize(grant, find(home, Some(store), grant, &curves).await?, &erased)?;
    if summary.sent_before {
        return Ok(GrantSummary { undone: is_undone(deployment, &grant.id).await?, ..summary });
    }
    if grant.purpose == Purpose::Import {
        overlap::check_import(home, Some(store), grant, &curves).await?;
    }
    summary.effect = Some(effect(store, grant, &curves, &erased, progress).await?);
    // A grant to erased players alone pays nothing again, and the id of an earlier one may name them.
    if summary.players > 0 && grant.purpose != Purpose::Import {
        let finder = GrantFinder::open(home, Some(store)).await?;
        summary.same_rows_as = catalog::with_same_rows(&finder, &Refusals::read(home).await?, grant, &curves).await?;
    }
    Ok(summary)
}

/// Sends the grant unless it was sent before. That needs no store while the grants topic is whole.
///
/// The rows of erased players are sent too, and dropped by their owners, so that a grant which is repeated after
/// an erasure is still known for the same.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: GrantPlan,
    author: &Author,
    queue: &SendQueue,
) -> Result<GrantSummary, GrantError> {
    let home = &deployment.home;
    let grant = Grant { author: author.name.clone(), ..plan.grant };
    // Only the figures depend on it, and a grant must not wait for Cassandra.
    let erased = deployment.erased().await.unwrap_or_default();
    let turn = queue.0.lock().await;
    let change = async {
        let curves = in_force(&curves::read(home).await?, None)?.set.clone();
        let earlier = send(home, deployment.store().ok(), &grant, &curves).await?;
        drop(turn);
        let summary = summarize(&grant, earlier, &erased)?;
        let sent = !summary.sent_before;
        Ok::<_, GrantError>(GrantSummary { sent, pending: sent && author.is_pending(deployment).await, ..summary })
    };
    let mut summary = author.record(deployment, audit::entry(&grant, &erased), change, audit::ending).await?;
    summary.undone = summary.sent_before && is_undone(deployment, &grant.id).await?;
    if let GrantKind::Import { sheets, .. } = plan.kind {
        summary.cutover_pause = cutover::after_import(deployment, sheets, author).await?;
    }
    Ok(summary)
}

async fn is_undone<L: Log, S: Store>(deployment: &Deployment<L, S>, id: &EventId) -> Result<bool> {
    let finder = GrantFinder::open(&deployment.home, deployment.store().ok()).await?;
    Ok(catalog::undone_among(&finder, vec![id.clone()]).await?.contains(id))
}

fn summarize(grant: &Grant, earlier: Earlier, erased: &Erased) -> Result<GrantSummary, GrantError> {
    if earlier == Earlier::Another {
        return Err(GrantError::IdHasOtherRows { id: grant.id.clone() });
    }
    Ok(GrantSummary { sent_before: earlier == Earlier::TheSame, ..GrantSummary::of(&grant.id, grant, erased) })
}

/// Holds each amount to `max_grant_xp`.
pub(super) fn check_amounts<'a>(
    source: &Source,
    mut amounts: impl Iterator<Item = (&'a (PlayerId, MiniId), &'a Amount)>,
) -> Result<(), GrantError> {
    let Some(limit) = source.max_award_xp else { return Ok(()) };
    match amounts.find(|(_, amount)| amount.xp.unsigned_abs() > limit) {
        Some(((player, mini), amount)) => {
            Err(GrantError::TooMuchXp { player: player.clone(), mini: mini.clone(), xp: amount.xp, limit })
        }
        None => Ok(()),
    }
}
