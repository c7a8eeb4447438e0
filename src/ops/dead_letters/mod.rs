//! What was refused: counting it, sending it again, and closing it.

mod fates;
mod list;
mod open;

use std::collections::HashSet;

pub use fates::{Closing, Fate, Fates, close};
pub use list::{List, Listed, list};
pub use open::{Filter, Open, note_closed};
use schemars::JsonSchema;
use serde::Serialize;

use super::privacy::erased::is_erased;
use crate::control::{Home, letters, read_whole};
use crate::ledger::Erased;
use crate::ports::{Log, Record, Result, TopicPartition};
use crate::primitives::Time;
use crate::route::Feed;
use crate::route::pack::pack;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::{Reason, redact};

pub async fn count<L: Log>(home: &Home<L>, filter: &Filter) -> Result<usize> {
    Ok(count_and_oldest(home, filter).await?.0)
}

/// Also says when the oldest was written.
pub async fn count_and_oldest<L: Log>(home: &Home<L>, filter: &Filter) -> Result<(usize, Option<Time>)> {
    let mut open = Open::start(home, filter).await?;
    let mut count = 0;
    let mut oldest = None;
    while let Some(letters) = open.next().await? {
        count += letters.len();
        oldest = oldest.or_else(|| letters.first()?.refused_at);
    }
    Ok((count, oldest))
}

/// Returns how many it closed.
pub async fn dismiss<L: Log>(home: &Home<L>, filter: &Filter) -> Result<usize> {
    let mut open = Open::start(home, filter).await?;
    let mut count = 0;
    while let Some(letters) = open.next().await? {
        count += letters.len();
        close(home, &Vec::from_iter(letters.iter().map(|letter| &letter.id)), Closing::Dismissed).await?;
    }
    note_closed(home).await?;
    Ok(count)
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Retried {
    pub accepted: usize,
    pub still_open: usize,
    /// Why the first of those stays open.
    pub first_problem: Option<String>,
    /// No instance is known to have applied those that were accepted yet. A tool's request does not wait for that.
    pub pending: bool,
}

impl Retried {
    /// The problem may quote a message.
    pub fn without_erased(self, erased: &Erased) -> Self {
        let first_problem = self.first_problem.map(|problem| redact::text(&problem, &|text| is_erased(erased, text)));
        Self { first_problem, ..self }
    }
}

/// Reads letters again under today's configuration. One that is still bad is left as it is.
pub async fn retry<L: Log>(home: &Home<L>, feeds: &[Feed<L>], filter: &Filter) -> Result<Retried> {
    let mut open = Open::start(home, filter).await?;
    let mut retried = Retried::default();
    let mut stays_open = |problem: String| {
        retried.still_open += 1;
        retried.first_problem.get_or_insert(problem);
    };
    let mut accepted = 0;
    while let Some(letters) = open.next().await? {
        for letters in letters.chunk_by(|letter, next| letter.source == next.source) {
            let Some(feed) = feeds.iter().find(|feed| feed.source.name == letters[0].source) else {
                let unknown = |letter: &DeadLetter| format!("source {} is not in the configuration", letter.source);
                letters.iter().for_each(|letter| stays_open(holds_nothing(letter).unwrap_or_else(|| unknown(letter))));
                continue;
            };
            let mut records = Vec::new();
            for letter in letters {
                match original(feed, letter).await? {
                    Ok(record) => records.push(record),
                    Err(problem) => stays_open(problem),
                }
            }
            let packed = pack(home, &feed.source, &records, true);
            home.log.send(&packed.parcels).await?;
            let refused: HashSet<&[u8]> = packed.refused.iter().map(|(record, _)| record.key.as_slice()).collect();
            let good = records.iter().filter(|record| !refused.contains(record.key.as_slice()));
            let good: Vec<&str> = good.filter_map(|record| str::from_utf8(&record.key).ok()).collect();
            accepted += good.len();
            close(home, &good, Closing::Retried).await?;
            packed.refused.into_iter().for_each(|(_, why)| stays_open(why.message));
        }
    }
    note_closed(home).await?;
    Ok(Retried { accepted, ..retried })
}

/// The record that was refused, keyed by its letter's id, or why it cannot be had.
pub async fn original<L: Log>(feed: &Feed<L>, letter: &DeadLetter) -> Result<Result<Record, String>> {
    let partition = TopicPartition::new(&letter.topic, letter.partition);
    let offset = letter.offset;
    if let Some(why) = holds_nothing(letter) {
        return Ok(Err(why));
    }
    if letter.is_for_share() {
        return Ok(Err(format!("{}, and would be refused again; dismiss it", letter.message)));
    }
    let value = if letter.truncated {
        // A topic that was made again, or another home's, has some other record at that offset.
        let is_the_one = |value: &Vec<u8>| {
            DeadLetter::id_of(&letter.source, &letter.topic, letter.partition, offset, value).to_string() == letter.id
        };
        let held = feed.log.extents(std::slice::from_ref(&letter.topic)).await?;
        let is_held = held.get(&partition).is_some_and(|extent| extent.contains(&offset));
        let wanted = if is_held { offset..offset + 1 } else { offset..offset };
        read_whole(&feed.log, partition.clone(), wanted).await?.pop().map(|record| record.value).filter(is_the_one)
    } else {
        Some(letter.value.clone())
    };
    let gone = format!("offset {offset} of {partition} was too large to keep, and has left its topic");
    let key = letter.id.clone().into_bytes();
    let stamped_at = Default::default();
    let headers = Vec::new();
    Ok(value.map(|value| Record { partition, offset, stamped_at, key, value, headers }).ok_or(gone))
}

fn holds_nothing(letter: &DeadLetter) -> Option<String> {
    let why = || format!("{}; have the game send them again, then dismiss this", letter.message);
    (letter.reason == Reason::RecordsLost.code()).then(why)
}

/// Brings a former home's open letters to this one, and its word on those that were closed.
pub async fn carry_over<L: Log>(former: &Home<L>, home: &Home<L>) -> Result<()> {
    let mut open = Open::start(former, &Filter::NONE).await?;
    while let Some(open) = open.next().await? {
        letters::send(home, &open).await?;
    }
    fates::copy_closings(former, home).await
}
