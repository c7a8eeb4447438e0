//! Running a replay.

use serde::Serialize;

use super::filling::GapFiller;
use super::plan::{ReplayError, ReplayPlan, ReplayScope, Unfillable};
use super::resend::{Refused, ReplayedSource, Resender};
use crate::apply::recover::recovery_snapshot;
use crate::control::journal::{self, Gaps};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::author::Author;
use crate::ops::deployment::Deployment;
use crate::ops::{OnProgress, dead_letters, loader, repartition, wait};
use crate::ports::{Fault, Interruption, Log, Store};

#[derive(Debug, Default, Serialize)]
pub struct Replayed {
    pub sources: Vec<ReplayedSource>,
    pub gaps_closed: usize,
    /// What no replay can bring back. Unless it was accepted, its gaps stay open.
    pub lost: Vec<String>,
    pub open_gaps: Vec<String>,
    /// Whether those hold level-ups back. They do not if they are only the last moments of a former home.
    pub holds_back: bool,
}

/// Returns once it is all applied, and what the closed gaps held back is announced.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: ReplayPlan<L>,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<Replayed, ReplayError> {
    deployment.store()?;
    let (summary, loss_accepted_by) = match plan.scope {
        ReplayScope::Whole(Unfillable::IsAccepted) => {
            ("Replayed the sources, and accepted any loss", Some(author.name.as_str()))
        }
        _ => ("Replayed the sources", None),
    };
    let replay = replay(deployment, &plan, loss_accepted_by, progress);
    author.record(deployment, AuditEntry::new(Action::Replay, summary), replay, |_| true).await
}

async fn replay<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &ReplayPlan<L>,
    loss_accepted_by: Option<&str>,
    progress: OnProgress<'_>,
) -> Result<Replayed, ReplayError> {
    let home = &deployment.home;
    let store = deployment.store()?;
    let store_id = loader(store).store_id().await?;
    let mut replayed = Replayed::default();

    // The gaps come first: only what is read after a gap has opened can fill it.
    let filler = GapFiller { home, store, store_id, feeds: &plan.feeds, progress };
    let filling = match plan.scope {
        ReplayScope::Whole(_) => filler.start().await?,
        ReplayScope::Part { .. } => None,
    };
    let holds_back = filling.as_ref().is_some_and(|filling| filling.holds_back);
    let refused = if holds_back { Refused::GetsALetter } else { Refused::IsLeftToRoute };
    let resender = Resender::start(home, refused, progress).await?;
    for feed in &plan.feeds {
        let mut source = resender.records(feed, &plan.extents(feed).await?).await?;
        source.retried = resender.retried_letters(feed, plan.since()).await?;
        replayed.sources.push(source);
    }
    if wait::applied(home, store, progress).await? != store_id && filling.is_some() {
        return Err(Fault::Interrupted(Interruption::StoreChanged).into());
    }
    if home.log.retention().is_some() {
        // The replay may have written closed letters again, and those copies must expire in silence too.
        dead_letters::note_closed(home, Some(store)).await?;
    }

    let mut closing = repartition::close_gap(home, store, progress).await?;
    if let Some(filling) = filling {
        let filled = filler.close(filling, loss_accepted_by).await?;
        replayed.gaps_closed = filled.gaps_closed;
        replayed.lost = filled.lost;
        closing = filled.closing.or(closing);
    }
    let Gaps { open, undrained, .. } = recovery_snapshot(home, store).await?.gaps();
    replayed.open_gaps = journal::describe(open.iter().chain(&undrained));
    replayed.holds_back = !open.is_empty();
    if let Some(closing) = closing
        && !replayed.holds_back
    {
        wait::walked(home, store, closing.id(), progress).await?;
    }
    Ok(replayed)
}
