//! What was refused: listing it, sending it again, and closing it.

use std::collections::HashSet;

use serde::Serialize;
use uuid::Uuid;

use crate::ledger::Time;
use crate::pipeline::Home;
use crate::pipeline::pack::pack;
use crate::pipeline::ports::{Extents, Fault, Log, Outcome, Outgoing, Record, Scan, TopicPartition};
use crate::pipeline::route::Feed;
use crate::wire::Reason;
use crate::wire::dead_letter::DeadLetter;

/// Ids are held in memory, at under 40 bytes each.
const MAX_LETTERS: usize = 20_000_000;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub source: Option<String>,
    pub reason: Option<String>,
    pub id: Option<String>,
    pub player: Option<String>,
    /// The id of a match or grant.
    pub event: Option<String>,
    /// These two go by when the letter was written.
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Filter {
    fn admits(&self, letter: &DeadLetter) -> bool {
        let (player, event) = (self.player.as_deref(), self.event.as_deref());
        let is = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        is(&self.source, &letter.source)
            && is(&self.reason, &letter.reason)
            && is(&self.id, &letter.id)
            && (self.since.unwrap_or(Time::MIN)..self.until.unwrap_or(Time::MAX))
                .contains(&letter.refused_at.unwrap_or_default())
            && ((player, event) == (None, None) || letter.names(player, event))
    }
}

/// The letters that are still open, oldest first and each once.
pub struct Open<'a, L: Log> {
    scan: L::Scan,
    filter: &'a Filter,
    done: HashSet<Uuid>,
}

impl<'a, L: Log> Open<'a, L> {
    pub async fn start(home: &Home<L>, filter: &'a Filter) -> Outcome<Self> {
        let mut closed = home.log.scan(&home.extents(&home.names.closed_letter).await?)?;
        let mut open =
            Self { scan: home.log.scan(&home.extents(&home.names.dead_letter).await?)?, filter, done: HashSet::new() };
        while let Some(chunk) = closed.next().await? {
            open.unseen(chunk.records)?;
        }
        Ok(open)
    }

    pub async fn next(&mut self) -> Outcome<Option<Vec<DeadLetter>>> {
        let Some(chunk) = self.scan.next().await? else { return Ok(None) };
        let letters = self.unseen(chunk.records)?.into_iter().filter_map(|record| {
            let letter = DeadLetter::decode(&record.key, &record.headers, record.value)?;
            Some(DeadLetter { refused_at: Some(record.stamped_at), ..letter })
        });
        Ok(Some(letters.filter(|letter| self.filter.admits(letter)).collect()))
    }

    fn unseen(&mut self, mut records: Vec<Record>) -> Outcome<Vec<Record>> {
        records.retain(|record| Uuid::try_parse_ascii(&record.key).is_ok_and(|id| self.done.insert(id)));
        if self.done.len() > MAX_LETTERS {
            let fix = "delete the oldest records of the dead-letter and closed-letter topics";
            return Err(Fault::Fatal(format!("there are more than {MAX_LETTERS} dead letters: {fix}")));
        }
        Ok(records)
    }
}

pub async fn count<L: Log>(home: &Home<L>, filter: &Filter) -> Outcome<usize> {
    let (mut open, mut count) = (Open::start(home, filter).await?, 0);
    while let Some(letters) = open.next().await? {
        count += letters.len();
    }
    Ok(count)
}

/// Returns how many it closed.
pub async fn dismiss<L: Log>(home: &Home<L>, filter: &Filter) -> Outcome<usize> {
    let (mut open, mut count) = (Open::start(home, filter).await?, 0);
    while let Some(letters) = open.next().await? {
        count += letters.len();
        close(home, letters.iter().map(|letter| letter.id.as_str()), "dismissed").await?;
    }
    Ok(count)
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Retried {
    pub accepted: usize,
    pub still_open: usize,
    /// Why the first of those stays open.
    pub first_problem: Option<String>,
}

/// Reads letters again under today's configuration. One that is still bad is left as it is.
pub async fn retry<L: Log>(home: &Home<L>, feeds: &[Feed<L>], filter: &Filter) -> Outcome<Retried> {
    let (mut open, mut retried) = (Open::start(home, filter).await?, Retried::default());
    let mut stays_open = |problem: String| {
        retried.still_open += 1;
        retried.first_problem.get_or_insert(problem);
    };
    let mut accepted = 0;
    while let Some(letters) = open.next().await? {
        for letters in letters.chunk_by(|letter, next| letter.source == next.source) {
            let Some(feed) = feeds.iter().find(|feed| feed.source.name == letters[0].source) else {
                letters
                    .iter()
                    .for_each(|letter| stays_open(format!("source {} is not in the configuration", letter.source)));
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
            close(home, good.into_iter(), "retried").await?;
            packed.refused.into_iter().for_each(|(_, why)| stays_open(why.message));
        }
    }
    Ok(Retried { accepted, ..retried })
}

/// The record that was refused, keyed by its letter's id, or why it cannot be had.
async fn original<L: Log>(feed: &Feed<L>, letter: &DeadLetter) -> Outcome<Result<Record, String>> {
    let (partition, offset) = (TopicPartition::new(&letter.topic, letter.partition), letter.offset);
    if letter.reason == Reason::RecordsLost.code() {
        return Ok(Err(format!("{}; have the game send them again, then dismiss this", letter.message)));
    }
    if letter.is_for_share() {
        return Ok(Err(format!("{}, and would be refused again; dismiss it", letter.message)));
    }
    let mut value = (!letter.truncated).then(|| letter.value.clone());
    if letter.truncated {
        let mut scan = feed.log.scan(&Extents::from([(partition.clone(), offset..offset + 1)]))?;
        while let Some(chunk) = scan.next().await? {
            value = value.or(chunk.records.into_iter().next().map(|record| record.value));
        }
    }
    let gone = format!("offset {offset} of {partition} was too large to keep, and has left its topic");
    let (key, stamped_at, headers) = (letter.id.clone().into_bytes(), Default::default(), Vec::new());
    Ok(value.map(|value| Record { partition, offset, stamped_at, key, value, headers }).ok_or(gone))
}

async fn close<L: Log>(home: &Home<L>, ids: impl Iterator<Item = &str>, how: &str) -> Outcome<()> {
    let records: Vec<Outgoing> =
        ids.map(|id| Outgoing::new(TopicPartition::new(&home.names.closed_letter, 0), id, how.into())).collect();
    home.log.send(&records).await
}
