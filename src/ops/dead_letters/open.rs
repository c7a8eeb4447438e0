//! Which letters are open.
//!
//! The closed-letter topic holds the ids of those that are not, and notes of the offset before which all
//! are closed. If the dead-letter topic starts past that, a letter may have expired unseen. That loss is
//! itself an open letter.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use crate::control::Home;
use crate::ports::{Fault, Log, Offset, Outgoing, Record, Result, Scan, TopicPartition};
use crate::primitives::Time;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::{Reason, Rejection, search};

/// Ids are held in memory, at under 40 bytes each.
const MAX_LETTERS: usize = 20_000_000;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub source: Option<String>,
    pub reason: Option<String>,
    pub id: Option<String>,
    pub player: Option<String>,
    /// The id of a match or grant.
    #[serde(rename = "match")]
    pub event: Option<String>,
    /// Letters that were written from this time on.
    pub since: Option<Time>,
    /// Letters that were written before this time.
    pub until: Option<Time>,
}

impl Filter {
    pub const NONE: Self =
        Self { source: None, reason: None, id: None, player: None, event: None, since: None, until: None };

    fn admits(&self, letter: &DeadLetter) -> bool {
        let player = self.player.as_deref();
        let event = self.event.as_deref();
        let is = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        is(&self.source, &letter.source)
            && is(&self.reason, &letter.reason)
            && is(&self.id, &letter.id)
            && (self.since.unwrap_or(Time::MIN)..self.until.unwrap_or(Time::MAX))
                .contains(&letter.refused_at.unwrap_or_default())
            && ((player, event) == (None, None) || search::names(&letter.value, player, event))
    }
}

/// The letters that are still open, oldest first and each once.
pub struct Open<'a, L: Log> {
    scan: L::Scan,
    filter: &'a Filter,
    done: HashSet<Uuid>,
    /// The key of the notes, which names the dead-letter topic's id.
    note_key: String,
    /// By the latest note.
    closed_before: Offset,
    expired: Option<DeadLetter>,
    /// The offset of the first open letter that has been met, or else the end of the topic.
    first_open: Offset,
}

impl<'a, L: Log> Open<'a, L> {
    pub async fn start(home: &Home<L>, filter: &'a Filter) -> Result<Self> {
        let (mut open, start) = Self::begin(home, filter).await?;
        let mut closed = home.log.scan(&home.extents(&home.names.closed_letter).await?)?;
        while let Some(chunk) = closed.next().await? {
            let notes = chunk.records.iter().filter(|record| record.key == open.note_key.as_bytes());
            let notes = notes.filter_map(|note| str::from_utf8(&note.value).ok()?.parse().ok());
            open.closed_before = notes.fold(open.closed_before, Offset::max);
            open.unseen(chunk.records)?;
        }
        if open.closed_before < start {
            let topic = &home.names.dead_letter;
            let first = open.closed_before;
            let last = start - 1;
            let message =
                format!("offsets {first} to {last} of {topic} have expired, and may have held open dead letters");
            let letter = DeadLetter::new(Rejection::new(Reason::RecordsLost, message), topic, topic, 0, last, &[]);
            open.expired = Some(letter).filter(|letter| letter.id.parse().is_ok_and(|id| !open.done.contains(&id)));
        }
        Ok(open)
    }

    /// Every letter that the topic holds.
    pub async fn and_closed(home: &Home<L>, filter: &'a Filter) -> Result<Self> {
        Ok(Self::begin(home, filter).await?.0)
    }

    /// Also gives the offset at which the topic starts.
    async fn begin(home: &Home<L>, filter: &'a Filter) -> Result<(Self, Offset)> {
        let topic = &home.names.dead_letter;
        let note_key = format!("closed in {} before", home.topic_id(topic).await?);
        let extents = home.extents(topic).await?;
        let scan = home.log.scan(&extents)?;
        let done = HashSet::new();
        let extent = extents.into_values().next().unwrap_or_default();
        Ok((
            Self { scan, filter, done, note_key, closed_before: 0, expired: None, first_open: extent.end },
            extent.start,
        ))
    }

    pub async fn next(&mut self) -> Result<Option<Vec<DeadLetter>>> {
        let mut letters = Vec::from_iter(self.expired.take());
        if letters.is_empty() {
            let Some(chunk) = self.scan.next().await? else { return Ok(None) };
            for record in self.unseen(chunk.records)? {
                if let Some(letter) = DeadLetter::decode(&record.key, &record.headers, record.value) {
                    self.first_open = self.first_open.min(record.offset);
                    letters.push(DeadLetter { refused_at: Some(record.stamped_at), ..letter });
                }
            }
        }
        letters.retain(|letter| self.filter.admits(letter));
        Ok(Some(letters))
    }

    fn unseen(&mut self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        records.retain(|record| Uuid::try_parse_ascii(&record.key).is_ok_and(|id| self.done.insert(id)));
        check_count(self.done.len())?;
        Ok(records)
    }
}

pub(super) fn check_count(letters: usize) -> Result<()> {
    if letters > MAX_LETTERS {
        let fix = "delete the oldest records of the dead-letter and closed-letter topics";
        return Err(Fault::Fatal(format!("there are more than {MAX_LETTERS} dead letters: {fix}")));
    }
    Ok(())
}

/// Notes how far every letter is closed, so that those may expire in silence.
pub async fn note_closed<L: Log>(home: &Home<L>) -> Result<()> {
    let mut open = Open::start(home, &Filter::NONE).await?;
    if open.expired.is_some() {
        return Ok(());
    }
    while open.next().await?.is_some_and(|letters| letters.is_empty()) {}
    let partition = TopicPartition::new(&home.names.closed_letter, 0);
    let note = Outgoing::new(partition, &open.note_key, open.first_open.to_string().into());
    home.log.send((open.first_open > open.closed_before).then_some(note).as_slice()).await
}
