//! Routing a source's records again. An entry that the ledger has is a duplicate, so this is always safe.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use uuid::Uuid;

use crate::control::curves;
use crate::control::{Home, letters};
use crate::ops::dead_letters::{Closing, Fate, Fates, LetterFilter, LetterScan, Resolution};
use crate::ops::wait::remaining;
use crate::ops::{OnProgress, dead_letters};
use crate::ports::{Chunk, Extents, Log, Record, Result, Scan};
use crate::primitives::Time;
use crate::retry::RetryPolicy;
use crate::route::Feed;
use crate::route::lockstep::{Backlog, Lockstep};
use crate::route::pack::{Packed, pack};
use crate::wire::input::Source;

#[derive(Debug, Default, Serialize)]
pub struct ReplayedSource {
    pub source: String,
    pub accepted: usize,
    /// Route has written, or will write, their dead letters.
    pub refused: usize,
    /// From before the source's `count_from`.
    pub skipped: u64,
    /// Left out, because somebody dismissed their dead letters.
    pub dismissed: usize,
    /// Dead letters that had been retried, and were sent again from the dead-letter topic.
    pub retried: usize,
}

/// What becomes of a record that today's configuration refuses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refused {
    /// In a gap, it may have counted before. One that had a letter already keeps just that one, open or closed.
    GetsALetter,
    IsLeftToRoute,
}

pub struct Resender<'a, L> {
    home: &'a Home<L>,
    refused: Refused,
    progress: OnProgress<'a>,
    fates: Fates,
    /// The names of the sources that have retried letters on the dead-letter topic.
    with_retried_letters: BTreeSet<String>,
}

impl<'a, L: Log> Resender<'a, L> {
    pub async fn start(home: &'a Home<L>, refused: Refused, progress: OnProgress<'a>) -> Result<Self> {
        let mut with_retried_letters = BTreeSet::new();
        let fates = Fates::read(home, |letter, fate| {
            if fate == Fate::Closed(Closing::Retried) {
                with_retried_letters.insert(letter.source.clone());
            }
        })
        .await?;
        Ok(Self { home, refused, progress, fates, with_retried_letters })
    }

    pub async fn records(&self, feed: &Feed<L>, extents: &Extents) -> Result<ReplayedSource> {
        let total = remaining(extents, |_| None).max(1);
        let mut replayed = ReplayedSource { source: feed.source.name.clone(), ..ReplayedSource::default() };
        let mut scan = feed.log.scan(extents)?;
        let mut lockstep = Lockstep::default();
        loop {
            let chunk = match scan.next().await? {
                Some(chunk) => lockstep.pass(chunk, Backlog::MoreIsComing),
                None if lockstep.is_empty() => return Ok(replayed),
                None => lockstep.pass(Chunk::default(), Backlog::Over),
            };
            self.route(&feed.source, chunk.records, &mut replayed).await?;
            let left = remaining(extents, |partition| chunk.positions.get(partition).copied());
            (self.progress)("reading", 1.0 - left as f64 / total as f64);
        }
    }

    /// A retry may come after the record has left its source, so the letter can be the only copy. Returns how many
    /// it sent, of those that were refused from `since` on.
    pub async fn retried_letters(&self, feed: &Feed<L>, since: Option<Time>) -> Result<usize> {
        if !self.with_retried_letters.contains(&feed.source.name) {
            return Ok(0);
        }
        let filter = LetterFilter { source: Some(feed.source.name.clone()), since, ..LetterFilter::NONE };
        let mut all = LetterScan::of_all(self.home).await?;
        let mut sent = 0;
        while let Some(letters) = all.next().await? {
            let mut records = Vec::new();
            for letter in &letters {
                if filter.admits(letter) && self.fates.of_letter(letter) == Some(Fate::Closed(Closing::Retried)) {
                    records.extend(dead_letters::original(feed, letter).await?);
                }
            }
            sent += self.send(&without_limit(&feed.source), &records).await?.event_times.len();
        }
        Ok(sent)
    }

    async fn route(&self, source: &Source, records: Vec<Record>, replayed: &mut ReplayedSource) -> Result<()> {
        let mut ordinary = Vec::new();
        let mut retried = Vec::new();
        let mut open_letters = Vec::new();
        for record in records {
            match self.fates.of_record(&source.name, &record) {
                None => ordinary.push(record),
                Some((id, Fate::Open)) => {
                    open_letters.push((id, record.partition.clone(), record.offset));
                    ordinary.push(record);
                }
                Some((_, Fate::Closed(Closing::Retried))) => retried.push(record),
                Some((_, Fate::Closed(Closing::Dismissed))) => replayed.dismissed += 1,
            }
        }
        let packed = self.send(source, &ordinary).await?;
        if self.refused == Refused::GetsALetter {
            let letters = packed.letters(source);
            RetryPolicy::BRIEF.retry(|| letters::send(self.home, &letters)).await?;
        }

        // Left open, a letter whose XP now counts could be dismissed, and the next replay would leave that XP out.
        let still_refused: HashSet<_> = packed
            .refused
            .iter()
            .map(|(record, _)| (&record.partition.topic, record.partition.number, record.offset))
            .collect();
        open_letters
            .retain(|(_, partition, offset)| !still_refused.contains(&(&partition.topic, partition.number, *offset)));
        let counted: Vec<Uuid> = open_letters.into_iter().map(|(id, ..)| id).collect();
        let resolution = Resolution::counted_by_a_replay();
        RetryPolicy::BRIEF.retry(|| dead_letters::close(self.home, &counted, &resolution)).await?;

        for packed in [packed, self.send(&without_limit(source), &retried).await?] {
            replayed.accepted += packed.event_times.len();
            replayed.refused += packed.refused.len();
            replayed.skipped += packed.skipped;
        }
        Ok(())
    }

    async fn send<'r>(&self, source: &Source, records: &'r [Record]) -> Result<Packed<'r>> {
        let curves = RetryPolicy::BRIEF.retry(|| curves::in_force(self.home)).await?;
        let packed = pack(self.home, source, curves.rules(), records, true);
        RetryPolicy::BRIEF.retry(|| self.home.log.send(&packed.parcels)).await?;
        Ok(packed)
    }
}

/// A limit is often raised just for a retry. What that retry counted must count again under the usual limit.
fn without_limit(source: &Source) -> Source {
    Source { max_award_xp: None, ..source.clone() }
}
