//! Which letters are open: those of the index, and then those of the topic's end, which the index may lack.
//!
//! The closed-letter topic also holds *notes* of the offset before which all letters are closed. If the dead-letter
//! topic starts past the last note, an open letter may have expired unseen. The *expiry notice* says so. It is an open
//! letter itself, though it is on no topic.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use uuid::Uuid;

use super::blocks::{ByReason, OpenBlocks};
use super::filter::LetterFilter;
use super::index::{LetterIndex, MirroredLetters};
use super::scan::{LetterAt, LetterFetch, LetterScan, check_ids_held, only_extent, retained, scan};
use crate::control::Home;
use crate::ports::{IndexedLetter, Log, Offset, Outgoing, Result, Scan, Store, TopicPartition};
use crate::primitives::Time;
use crate::wire::closed_letter::{Resolution, decode_note, note_key};
use crate::wire::dead_letter::DeadLetter;
use crate::wire::{Reason, Rejection};

/// Each record that the index lacks must be looked up in it, which costs about as much as to read this many records.
const COST_OF_A_LOOKUP: Offset = 10;
/// So few lookups are quick in any case.
const FEW_LOOKUPS: Offset = 1000;

/// The open letters that a filter admits, oldest first and each once. Each method goes on where the last one stopped.
pub struct OpenLetters<'a, L: Log, S> {
    home: &'a Home<L>,
    filter: &'a LetterFilter,
    /// The offsets of the dead-letter topic that are read.
    pub offsets: Range<Offset>,
    pub closings: Closings,
    /// The letters come in the order of the next five fields.
    pub expiry_notice: Option<LetterAt>,
    fetching: Option<LetterFetch<L>>,
    /// What is left of the last block that was read.
    unfetched: VecDeque<IndexedLetter>,
    indexed: Option<(LetterIndex<'a, S>, OpenBlocks<'a, S>)>,
    unindexed: LetterScan<L>,
    indexed_before: Offset,
}

/// What the closed-letter topic says.
#[derive(Default)]
pub struct Closings {
    /// The ids of those that the index may lack.
    recent: HashSet<Uuid>,
    note_key: String,
    /// By the highest note.
    closed_before: Offset,
    /// Of the letter whose id the filter names.
    pub resolution: Option<Resolution>,
}

/// An open letter without its value.
pub struct OpenLetter {
    pub id: Uuid,
    reason: String,
    offset: Offset,
    refused_at: Option<Time>,
}

impl<'a, L: Log, S: Store> OpenLetters<'a, L, S> {
    /// With no store, or one that fails at the start, it reads both topics whole.
    pub async fn read(home: &'a Home<L>, store: Option<&'a S>, filter: &'a LetterFilter) -> Result<Self> {
        Self::read_before(home, store, filter, Offset::MAX).await
    }

    /// Leaves out the letters that were first written at `end` or later.
    pub async fn read_before(
        home: &'a Home<L>,
        store: Option<&'a S>,
        filter: &'a LetterFilter,
        end: Offset,
    ) -> Result<Self> {
        if let Some(store) = store
            && let Ok(Some(mirrored)) = MirroredLetters::open(home, store).await
            && saves_time(&mirrored)
            && let Ok(open) = Box::pin(Self::with_index(home, mirrored, filter, end)).await
        {
            return Ok(open);
        }
        let (topic, letters, closings) = futures::try_join!(
            home.topic_id(&home.names.dead_letter),
            retained(home, &home.names.dead_letter),
            retained(home, &home.names.closed_letter)
        )?;
        let closings = Closings::read(home, note_key(topic), closings, filter).await?;
        let offsets = letters.start..end.clamp(letters.start, letters.end);
        Self::new(home, filter, offsets.clone(), offsets.start, closings)
    }

    async fn with_index(
        home: &'a Home<L>,
        mirrored: MirroredLetters<'a, L, S>,
        filter: &'a LetterFilter,
        end: Offset,
    ) -> Result<Self> {
        let MirroredLetters { index, letters, closings } = mirrored;
        let mut closings =
            Closings::read(home, note_key(letters.topic_id), only_extent(&closings.uncopied), filter).await?;
        closings.closed_before = closings.closed_before.max(index.closed_before().await?);
        if let Some(id) = filter.id.as_ref().and_then(|id| id.parse().ok()) {
            let indexed = index.histories(&[id]).await?.pop().and_then(|history| history.resolution);
            closings.resolution = closings.resolution.max(indexed);
        }

        let retained = only_extent(&letters.retained);
        let offsets = retained.start..end.clamp(retained.start, retained.end);
        let indexed = offsets.start..offsets.end.min(only_extent(&letters.uncopied).start);
        let blocks = OpenBlocks::start(index.clone(), filter, indexed.clone(), &closings.recent).await?;
        let mut open = Self::new(home, filter, offsets, indexed.end, closings)?;
        if let Some(id) = open.expiry_notice.as_ref().map(|notice| notice.id)
            && index.histories(&[id]).await?.iter().any(|history| history.resolution.is_some())
        {
            open.expiry_notice = None;
        }
        open.indexed = Some((index, blocks));
        Ok(open)
    }

    fn new(
        home: &'a Home<L>,
        filter: &'a LetterFilter,
        offsets: Range<Offset>,
        indexed_before: Offset,
        closings: Closings,
    ) -> Result<Self> {
        let expiry_notice = expiry_notice(&home.names.dead_letter, closings.closed_before..offsets.start)
            .filter(|notice| !closings.recent.contains(&notice.id) && filter.admits(&notice.letter));
        Ok(Self {
            home,
            filter,
            unindexed: LetterScan::of(home, indexed_before..offsets.end)?,
            offsets,
            closings,
            expiry_notice,
            fetching: None,
            unfetched: VecDeque::new(),
            indexed: None,
            indexed_before,
        })
    }

    /// Some letters with their values, which may be none. No more than `wanted` are fetched through the index, but the
    /// topic's end comes in whole chunks.
    pub async fn next_letters(&mut self, wanted: usize) -> Result<Option<Vec<DeadLetter>>> {
        let letters = self.next_with_values(wanted).await?;
        Ok(letters.map(|letters| letters.into_iter().map(|found| found.letter).collect()))
    }

    /// Some letters, which may be none. It fetches no value that the filter does not need.
    pub async fn next_without_values(&mut self) -> Result<Option<Vec<OpenLetter>>> {
        if !self.filter.needs_values() && self.expiry_notice.is_none() && self.fetching.is_none() {
            self.read_a_block().await?;
            if !self.unfetched.is_empty() {
                let letters =
                    self.unfetched.drain(..).map(|IndexedLetter { id, reason, offset, refused_at, .. }| OpenLetter {
                        id,
                        reason: reason.to_string(),
                        offset,
                        refused_at: Some(refused_at),
                    });
                return Ok(Some(letters.collect()));
            }
        }
        let without_value = |LetterAt { id, offset, letter }| OpenLetter {
            id,
            offset,
            refused_at: letter.refused_at,
            reason: letter.reason,
        };
        Ok(self.next_with_values(usize::MAX).await?.map(|letters| letters.into_iter().map(without_value).collect()))
    }

    /// How many have yet to come.
    pub async fn count_rest(&mut self) -> Result<usize> {
        Ok(self.count_rest_by_reason().await?.values().sum())
    }

    pub async fn count_rest_by_reason(&mut self) -> Result<ByReason> {
        let mut count = self.indexed.as_mut().map(|(_, blocks)| blocks.take_counted()).unwrap_or_default();
        while let Some(letters) = self.next_without_values().await? {
            letters.into_iter().for_each(|letter| *count.entry(letter.reason).or_default() += 1);
        }
        Ok(count)
    }

    /// Passes over up to `most` letters, as far as that needs no values, and gives their reasons.
    pub async fn skip_indexed(&mut self, most: usize) -> Result<Vec<String>> {
        let mut skipped = Vec::new();
        while skipped.len() < most
            && !self.filter.needs_values()
            && self.expiry_notice.is_none()
            && self.fetching.is_none()
        {
            self.read_a_block().await?;
            let Some(letter) = self.unfetched.pop_front() else { break };
            skipped.push(letter.reason.to_string());
        }
        Ok(skipped)
    }

    async fn next_with_values(&mut self, wanted: usize) -> Result<Option<Vec<LetterAt>>> {
        if let Some(notice) = self.expiry_notice.take() {
            return Ok(Some(vec![notice]));
        }
        if self.fetching.is_none() {
            self.read_a_block().await?;
            let wanted = wanted.max(1).min(self.unfetched.len());
            self.fetching = LetterFetch::start(self.home, self.unfetched.drain(..wanted).collect())?;
        }
        let Some(fetch) = &mut self.fetching else { return self.next_unindexed().await };
        let mut letters = fetch.next().await?;
        if fetch.is_done() {
            self.fetching = None;
        }
        letters.retain(|found| self.filter.admits(&found.letter));
        Ok(Some(letters))
    }

    /// Afterwards `unfetched` is empty only if the index has no more.
    async fn read_a_block(&mut self) -> Result<()> {
        let Some((_, blocks)) = &mut self.indexed else { return Ok(()) };
        while self.unfetched.is_empty()
            && let Some(letters) = blocks.next().await?
        {
            self.unfetched.extend(letters.into_iter().filter(|letter| !self.closings.recent.contains(&letter.id)));
        }
        Ok(())
    }

    async fn next_unindexed(&mut self) -> Result<Option<Vec<LetterAt>>> {
        let Some(mut letters) = self.unindexed.next_with_offsets().await? else { return Ok(None) };
        letters.retain(|found| !self.closings.recent.contains(&found.id) && self.filter.admits(&found.letter));
        let Some((index, _)) = &self.indexed else { return Ok(Some(letters)) };

        // A letter that is written again may have been closed long ago, or have come from the index already.
        let ids: Vec<Uuid> = letters.iter().map(|found| found.id).collect();
        let indexed = self.offsets.start..self.indexed_before;
        let mut open = Vec::new();
        for (letter, history) in letters.into_iter().zip(index.histories(&ids).await?) {
            if history.resolution.is_none() && !history.offsets.iter().any(|offset| indexed.contains(offset)) {
                open.push(letter);
            }
        }
        Ok(Some(open))
    }
}

/// It does not while a flood of letters or closings has yet to be copied.
fn saves_time<L, S>(mirrored: &MirroredLetters<'_, L, S>) -> bool {
    let mut copied = 0;
    let mut uncopied = 0;
    for mirror in [&mirrored.letters, &mirrored.closings] {
        let rest = only_extent(&mirror.uncopied);
        copied += rest.start - only_extent(&mirror.retained).start;
        uncopied += rest.end - rest.start;
    }
    copied > 0 && (uncopied <= FEW_LOOKUPS || uncopied * COST_OF_A_LOOKUP <= copied)
}

impl Closings {
    async fn read<L: Log>(
        home: &Home<L>,
        note_key: String,
        offsets: Range<Offset>,
        filter: &LetterFilter,
    ) -> Result<Self> {
        let named: Option<Uuid> = filter.id.as_ref().and_then(|id| id.parse().ok());
        let mut closings = Self { note_key, ..Self::default() };
        let mut scan = scan(home, &home.names.closed_letter, offsets)?;
        while let Some(chunk) = scan.next().await? {
            for record in chunk.records {
                if let Some((id, resolution)) = Resolution::decode(&record.key, &record.headers, &record.value) {
                    closings.recent.insert(id);
                    if named == Some(id) {
                        closings.resolution = closings.resolution.max(Some(resolution));
                    }
                } else if let Some(offset) = decode_note(&closings.note_key, &record.key, &record.value) {
                    closings.closed_before = closings.closed_before.max(offset);
                }
            }
            check_ids_held(closings.recent.len())?;
        }
        Ok(closings)
    }
}

/// `None` if no offset has expired past the last note.
fn expiry_notice(topic: &str, expired: Range<Offset>) -> Option<LetterAt> {
    if expired.is_empty() {
        return None;
    }
    let first = expired.start;
    let last = expired.end - 1;
    let message = format!("offsets {first} to {last} of {topic} have expired, and may have held open dead letters");
    let letter = DeadLetter::new(Rejection::new(Reason::RecordsLost, message), topic, topic, 0, last, &[]);
    Some(LetterAt { offset: first, id: letter.id.parse().ok()?, letter })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenCount {
    pub letters: usize,
    /// When the first that the topic still holds was written.
    pub oldest: Option<Time>,
}

/// If the store fails part way, it counts again from the topics alone.
pub async fn count<L: Log, S: Store>(home: &Home<L>, store: Option<&S>, filter: &LetterFilter) -> Result<OpenCount> {
    let mut open = OpenLetters::read(home, store, filter).await?;
    match count_all(&mut open).await {
        Err(_) if open.indexed.is_some() => count_all(&mut OpenLetters::<L, S>::read(home, None, filter).await?).await,
        counted => counted,
    }
}

async fn count_all<L: Log, S: Store>(open: &mut OpenLetters<'_, L, S>) -> Result<OpenCount> {
    let mut letters = 0;
    let mut oldest = None;
    while oldest.is_none()
        && let Some(some) = open.next_without_values().await?
    {
        letters += some.len();
        oldest = some.first().and_then(|letter| letter.refused_at);
    }
    Ok(OpenCount { letters: letters + open.count_rest().await?, oldest })
}

/// Notes how far every letter is closed, so that those may expire in silence.
pub async fn note_closed<L: Log, S: Store>(home: &Home<L>, store: Option<&S>) -> Result<()> {
    let mut open = OpenLetters::read(home, store, &LetterFilter::NONE).await?;
    let first_open = loop {
        match open.next_without_values().await?.as_deref() {
            Some([]) => {}
            // An expiry notice lies at the last note, so no note gets past one that is open.
            Some([first, ..]) => break first.offset,
            None => break open.offsets.end,
        }
    };
    if first_open <= open.closings.closed_before {
        return Ok(());
    }
    let partition = TopicPartition::new(&home.names.closed_letter, 0);
    home.log.send(&[Outgoing::new(partition, &open.closings.note_key, first_open.to_string().into())]).await
}
