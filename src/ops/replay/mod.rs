//! Reading sources again, outside their consumer groups, and closing the gaps that this fills.

mod filling;

use serde::Serialize;

use super::wait::{self, remaining};
use super::{OnProgress, dead_letters, loader, repartition};
use crate::ledger::Time;
use crate::pipeline::Home;
use crate::pipeline::journal::{self, Gaps};
use crate::pipeline::lockstep::Lockstep;
use crate::pipeline::pack::pack;
use crate::pipeline::ports::{Chunk, Extents, Fault, Interruption, Log, Outcome, Scan, Store};
use crate::pipeline::recover::survey;
use crate::pipeline::retry::Patience;
use crate::pipeline::route::Feed;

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
}

/// What a replay of this source would read now.
pub async fn plan<L: Log>(feed: &Feed<L>, since: Option<Time>) -> Outcome<Extents> {
    let extents = feed.log.extents(&feed.source.topics).await?;
    match since {
        Some(time) => feed.log.since(extents, time).await,
        None => Ok(extents),
    }
}

impl<L: Log, S: Store> Replay<'_, L, S> {
    /// Returns once it is all applied, and what the closed gaps held back is announced.
    pub async fn run(&self) -> Outcome<Report> {
        let Self { home, store, progress, .. } = *self;
        let (store_id, mut report) = (loader(store).store_id().await?, Report::default());
        // The gaps come first: only what is read after a gap has opened can fill it.
        let filling = self.start_filling(store_id).await?;
        let since = if let Scope::Part { since } = self.scope { since } else { None };
        for feed in self.feeds {
            let extents = plan(feed, since)
                .await
                .map_err(|fault| Fault::Fatal(format!("source {}: {fault}", feed.source.name)))?;
            let in_a_gap = filling.as_ref().is_some_and(|filling| filling.holds_back);
            report.sources.push(resend(home, feed, &extents, in_a_gap, progress).await?);
        }
        if wait::applied(home, store, progress).await? != store_id && filling.is_some() {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        if home.log.retention().is_some() {
            // It may have written closed letters again.
            dead_letters::note_closed(home).await?;
        }
        let mut closing = repartition::close_gap(home, store, progress).await?;
        if let Some(filling) = filling {
            closing = self.close(store_id, filling, &mut report).await?.or(closing);
        }
        let Gaps { open, undrained, .. } = survey(home, store).await?.gaps();
        (report.open_gaps, report.holds_back) = (journal::describe(open.iter().chain(&undrained)), !open.is_empty());
        if let (Some(closing), false) = (closing, report.holds_back) {
            wait::walked(home, store, closing.id(), progress).await?;
        }
        Ok(report)
    }
}

/// Routes the extents again. An entry that the ledger has is a duplicate, so this is always safe.
/// In a gap, what today's configuration refuses may have counted before, so it gets a dead letter.
/// One that had a letter already keeps just that one, open or closed.
pub(super) async fn resend<L: Log>(
    home: &Home<L>,
    feed: &Feed<L>,
    extents: &Extents,
    in_a_gap: bool,
    progress: OnProgress<'_>,
) -> Outcome<Replayed> {
    let total = remaining(extents, |_| None).max(1);
    let mut replayed = Replayed { source: feed.source.name.clone(), ..Replayed::default() };
    let (mut scan, mut lockstep) = (feed.log.scan(extents)?, Lockstep::default());
    loop {
        let chunk = match scan.next().await? {
            Some(chunk) => lockstep.pass(chunk, true),
            None if lockstep.is_empty() => return Ok(replayed),
            None => lockstep.pass(Chunk::default(), false),
        };
        let mut packed = pack(home, &feed.source, &chunk.records, true);
        let letters = if in_a_gap { packed.letters(&feed.source) } else { Vec::new() };
        packed.parcels.extend(letters.into_iter().map(|letter| home.letter(letter)));
        Patience::BRIEF.retry(|| home.log.send(&packed.parcels)).await?;
        replayed.accepted += packed.event_times.len();
        replayed.refused += packed.refused.len();
        replayed.skipped += packed.skipped;
        let left = remaining(extents, |partition| chunk.positions.get(partition).copied());
        progress("reading", 1.0 - left as f64 / total as f64);
    }
}
