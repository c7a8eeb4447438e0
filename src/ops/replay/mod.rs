//! Reading sources again, outside their consumer groups, and closing the gaps that this fills.

mod filling;
mod resend;

pub(super) use resend::{Refused, Resender};
use serde::Serialize;

use super::{OnProgress, dead_letters, loader, repartition, wait};
use crate::apply::recover::survey;
use crate::control::journal::Gaps;
use crate::control::{Home, journal};
use crate::ports::{Extents, Fault, Interruption, Log, Result, Store};
use crate::primitives::Time;
use crate::route::Feed;

pub struct Replay<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    /// The grants first, so that what an import has paid and a grant has taken back is known before
    /// any match is judged.
    pub feeds: &'a [Feed<L>],
    pub scope: Scope,
    pub progress: OnProgress<'a>,
}

#[derive(Clone, Debug)]
pub enum Scope {
    /// Some sources, or from some time on. This closes no gap.
    Part { since: Option<Time> },
    /// All of every source. This closes the gaps that it fills and, in the name of `loss_accepted_by`, all others.
    Whole { loss_accepted_by: Option<String> },
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub sources: Vec<Replayed>,
    pub gaps_closed: usize,
    /// What no replay can bring back. Unless it was accepted, its gaps stay open.
    pub lost: Vec<String>,
    pub open_gaps: Vec<String>,
    /// It is false if they are only the last moments of a former home.
    pub holds_back: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Replayed {
    pub source: String,
    pub accepted: usize,
    /// Route has written, or will write, their dead letters.
    pub refused: usize,
    pub skipped: u64,
    /// Left out, because somebody dismissed their dead letters.
    pub dismissed: usize,
    /// Dead letters that had been retried, and were sent again from the dead-letter topic.
    pub retried: usize,
}

/// What a replay of this source would read now.
pub async fn plan<L: Log>(feed: &Feed<L>, since: Option<Time>) -> Result<Extents> {
    let extents = feed.log.extents(&feed.source.topics).await?;
    match since {
        Some(time) => feed.log.since(extents, time).await,
        None => Ok(extents),
    }
}

impl<L: Log, S: Store> Replay<'_, L, S> {
    /// Returns once it is all applied, and what the closed gaps held back is announced.
    pub async fn run(&self) -> Result<Report> {
        let Self { home, store, progress, .. } = *self;
        let store_id = loader(store).store_id().await?;
        let mut report = Report::default();
        // The gaps come first: only what is read after a gap has opened can fill it.
        let filling = self.start_filling(store_id).await?;
        let since = if let Scope::Part { since } = self.scope { since } else { None };
        let holds_back = filling.as_ref().is_some_and(|filling| filling.holds_back);
        let refused = if holds_back { Refused::GetsALetter } else { Refused::IsLeftToRoute };
        let resender = Resender::start(home, refused, progress).await?;
        for feed in self.feeds {
            let extents = plan(feed, since)
                .await
                .map_err(|fault| Fault::Fatal(format!("source {}: {fault}", feed.source.name)))?;
            let mut replayed = resender.records(feed, &extents).await?;
            replayed.retried = resender.retried_letters(feed, since).await?;
            report.sources.push(replayed);
        }
        if wait::applied(home, store, progress).await? != store_id && filling.is_some() {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        if home.log.retention().is_some() {
            // It may have written closed letters again.
            dead_letters::note_closed(home, Some(store)).await?;
        }
        let mut closing = repartition::close_gap(home, store, progress).await?;
        if let Some(filling) = filling {
            closing = self.close(store_id, filling, &mut report).await?.or(closing);
        }
        let Gaps { open, undrained, .. } = survey(home, store).await?.gaps();
        report.open_gaps = journal::describe(open.iter().chain(&undrained));
        report.holds_back = !open.is_empty();
        if let (Some(closing), false) = (closing, report.holds_back) {
            wait::walked(home, store, closing.id(), progress).await?;
        }
        Ok(report)
    }
}
