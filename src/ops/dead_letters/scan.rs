//! Reading letters from the dead-letter topic: a stretch of it, or the letters at some offsets.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use uuid::Uuid;

use crate::control::Home;
use crate::ports::{Extents, Fault, IndexedLetter, Interruption, Log, Offset, Record, Result, Scan, TopicPartition};
use crate::wire::dead_letter::DeadLetter;

/// A reader holds the id of each record that it takes from the topics, at under 40 bytes each.
const MAX_IDS_HELD: usize = 20_000_000;

/// A letter, and where the dead-letter topic has it.
pub struct LetterAt {
    pub offset: Offset,
    pub id: Uuid,
    pub letter: DeadLetter,
}

impl LetterAt {
    /// `None` for a record that xpledger did not write.
    pub fn decode(record: Record) -> Option<Self> {
        let id = Uuid::try_parse_ascii(&record.key).ok()?;
        let letter = DeadLetter::decode(&record.key, &record.headers, record.value)?;
        Some(Self { offset: record.offset, id, letter: DeadLetter { refused_at: Some(record.stamped_at), ..letter } })
    }
}

/// The letters of a stretch of the topic, open or closed, oldest first and each once.
pub struct LetterScan<L: Log> {
    scan: L::Scan,
    seen: HashSet<Uuid>,
}

impl<L: Log> LetterScan<L> {
    /// Of all that the topic holds.
    pub async fn of_all(home: &Home<L>) -> Result<Self> {
        Self::of(home, retained(home, &home.names.dead_letter).await?)
    }

    pub(super) fn of(home: &Home<L>, offsets: Range<Offset>) -> Result<Self> {
        Ok(Self { scan: scan(home, &home.names.dead_letter, offsets)?, seen: HashSet::new() })
    }

    pub async fn next(&mut self) -> Result<Option<Vec<DeadLetter>>> {
        let letters = self.next_with_offsets().await?;
        Ok(letters.map(|letters| letters.into_iter().map(|found| found.letter).collect()))
    }

    pub(super) async fn next_with_offsets(&mut self) -> Result<Option<Vec<LetterAt>>> {
        let Some(chunk) = self.scan.next().await? else { return Ok(None) };
        let letters = chunk.records.into_iter().filter_map(LetterAt::decode);
        let letters = letters.filter(|letter| self.seen.insert(letter.id)).collect();
        check_ids_held(self.seen.len())?;
        Ok(Some(letters))
    }
}

/// Fetches the letters that some rows of one block of the index point to, one chunk of the topic at a time.
pub(super) struct LetterFetch<L: Log> {
    /// In rising order of offset.
    wanted: VecDeque<IndexedLetter>,
    scan: L::Scan,
}

impl<L: Log> LetterFetch<L> {
    /// `None` if no letter is wanted.
    pub fn start(home: &Home<L>, wanted: VecDeque<IndexedLetter>) -> Result<Option<Self>> {
        let Some((first, last)) = wanted.front().zip(wanted.back()) else { return Ok(None) };
        let scan = scan(home, &home.names.dead_letter, first.offset..last.offset + 1)?;
        Ok(Some(Self { wanted, scan }))
    }

    pub fn is_done(&self) -> bool {
        self.wanted.is_empty()
    }

    /// It fails if the topic has some other record where the index has a letter.
    pub async fn next(&mut self) -> Result<Vec<LetterAt>> {
        let changed = || Fault::Interrupted(Interruption::TopicChanged);
        let mut letters = Vec::new();
        for record in self.scan.next().await?.ok_or_else(changed)?.records {
            if self.wanted.front().is_some_and(|wanted| wanted.offset <= record.offset) {
                let wanted = self.wanted.pop_front().map(|wanted| wanted.id);
                letters.push(LetterAt::decode(record).filter(|letter| Some(letter.id) == wanted).ok_or_else(changed)?);
            }
        }
        Ok(letters)
    }
}

/// Of the dead-letter or the closed-letter topic, each of which has one partition.
pub(super) async fn retained<L: Log>(home: &Home<L>, topic: &str) -> Result<Range<Offset>> {
    Ok(only_extent(&home.extents(topic).await?))
}

pub(super) fn only_extent(extents: &Extents) -> Range<Offset> {
    extents.values().next().cloned().unwrap_or_default()
}

pub(super) fn scan<L: Log>(home: &Home<L>, topic: &str, offsets: Range<Offset>) -> Result<L::Scan> {
    home.log.scan(&Extents::from([(TopicPartition::new(topic, 0), offsets)]))
}

pub(super) fn check_ids_held(ids: usize) -> Result<()> {
    if ids > MAX_IDS_HELD {
        let fix = "delete the oldest records of the dead-letter and closed-letter topics";
        return Err(Fault::Fatal(format!("there are more than {MAX_IDS_HELD} dead letters to go through: {fix}")));
    }
    Ok(())
}
