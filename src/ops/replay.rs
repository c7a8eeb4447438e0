//! Reading sources again, outside their consumer groups, and closing the gaps that this fills.

use serde::Serialize;

use super::source_offsets::{self, Topics};
use super::wait::{self, remaining};
use super::{OnProgress, dead_letters, grant, loader};
use crate::ledger::{StoreId, Time};
use crate::pipeline::Home;
use crate::pipeline::journal::{self, Gap, GapKind, Journal};
use crate::pipeline::lockstep::Lockstep;
use crate::pipeline::pack::pack;
use crate::pipeline::ports::{Chunk, Extents, Fault, Interruption, Log, Outcome, Scan, Store, TopicIds};
use crate::pipeline::recover::survey;
use crate::pipeline::retry::Patience;
use crate::pipeline::route::Feed;
use crate::wire::journal::{Fact, Loss, TopicId};

/// Lines of a loss that are shown and recorded.
const MAX_LOSSES_LISTED: usize = 20;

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
        let gaps = self.gaps_to_close(store_id).await?;
        let since = if let Scope::Part { since } = self.scope { since } else { None };
        let mut before = Vec::new();
        if !gaps.is_empty() {
            let journal = Journal::read(home, store).await?;
            for feed in self.feeds {
                before.push(self.note_topics(feed, &journal).await?);
            }
        }
        for feed in self.feeds {
            let extents = plan(feed, since)
                .await
                .map_err(|fault| Fault::Fatal(format!("source {}: {fault}", feed.source.name)))?;
            report.sources.push(self.resend(feed, &extents, !gaps.is_empty()).await?);
        }
        if wait::applied(home, store, progress).await? != store_id && !gaps.is_empty() {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        if home.log.retention().is_some() {
            // It may have written closed letters again.
            dead_letters::note_closed(home).await?;
        }
        let closing = if gaps.is_empty() { None } else { self.close(store_id, gaps, &before, &mut report).await? };
        report.open_gaps = journal::describe(&survey(home, store).await?.gaps().open);
        if let (Some(closing), []) = (closing, &report.open_gaps[..]) {
            wait::walked(home, store, closing.id(), progress).await?;
        }
        Ok(report)
    }

    async fn gaps_to_close(&self, store_id: StoreId) -> Outcome<Vec<Gap>> {
        let Self { home, store, progress, .. } = *self;
        if matches!(self.scope, Scope::Part { .. }) {
            return Ok(Vec::new());
        }
        grant::index::catch_up(home, store).await?;
        if survey(home, store).await?.gaps().open.is_empty() {
            return Ok(Vec::new());
        }
        // Only an owner can tell whether its marks are in doubt.
        let (recovered_in, now) = (wait::recovered(home, store, progress).await?, survey(home, store).await?);
        if [recovered_in, now.store_id] != [store_id; 2] {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        Ok(now.gaps().open)
    }

    /// The gap may be in the journal itself, and Route tells it of a topic only once.
    async fn note_topics(&self, feed: &Feed<L>, journal: &Journal) -> Outcome<TopicIds> {
        let (Topics { extents, ids }, source) = (Topics::of(feed).await?, &feed.source.name);
        let is_new =
            |(name, id): &(&String, &TopicId)| !journal.source_topics().any(|known| known == (source, *name, **id));
        let facts = ids.iter().filter(is_new).map(|(name, id)| journal::first_sight(source, name, *id, &extents));
        journal::record(self.home, self.store, &facts.collect::<Vec<_>>()).await?;
        Ok(ids)
    }

    /// `before` are the ids of each feed's topics before they were read. Their first offsets are looked
    /// at only now, because retention may have overtaken the reading.
    async fn close(
        &self,
        store_id: StoreId,
        mut gaps: Vec<Gap>,
        before: &[TopicIds],
        report: &mut Report,
    ) -> Outcome<Option<Fact>> {
        let Self { home, store, .. } = *self;
        if gaps.iter().any(|gap| gap.kind == GapKind::Input) {
            let mut sources = Vec::new();
            for (feed, before) in self.feeds.iter().zip(before) {
                let mut topics = Topics::of(feed).await?;
                topics.ids.retain(|name, id| before.get(name) == Some(id));
                sources.push((feed.source.name.as_str(), topics));
            }
            let (held, journal) = (store.source_offsets(store_id).await?, Journal::read(home, store).await?);
            report.lost = source_offsets::out_of_reach(&sources, &held, &journal);
        }
        let input_is_filled = report.lost.is_empty();
        let is_filled = |gap: &Gap| gap.kind == GapKind::Input && input_is_filled;
        report.lost.splice(..0, journal::describe(gaps.iter().filter(|gap| !is_filled(gap))));
        if let more @ 1.. = report.lost.len().saturating_sub(MAX_LOSSES_LISTED) {
            report.lost.splice(MAX_LOSSES_LISTED.., [format!("and {more} more")]);
        }
        let loss = match &self.scope {
            Scope::Whole { loss_accepted_by: Some(author) } if !report.lost.is_empty() => {
                Some(Loss { at: home.now(), author: author.clone(), lost: report.lost.clone() })
            }
            _ => None,
        };
        gaps.retain(|gap| loss.is_some() || is_filled(gap));
        report.gaps_closed = gaps.len();
        let closing = Fact::Closed { store: store_id, gaps: gaps.iter().map(|gap| gap.id).collect(), loss };
        let closing = (!gaps.is_empty()).then_some(closing);
        journal::record(home, store, closing.as_slice()).await?;
        Ok(closing)
    }

    /// Routes the extents again. An entry that the ledger has is a duplicate, so this is always safe.
    /// In a gap, what today's configuration refuses may have counted before, so it gets a dead letter.
    /// One that had a letter already keeps just that one, open or closed.
    async fn resend(&self, feed: &Feed<L>, extents: &Extents, in_a_gap: bool) -> Outcome<Replayed> {
        let (home, total) = (self.home, remaining(extents, |_| None).max(1));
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
            (self.progress)("reading", 1.0 - left as f64 / total as f64);
        }
    }
}
