//! What has become of each letter. A replay follows that, so that it counts what the first reading and the people who
//! dealt with its letters counted.

use std::collections::HashMap;

use uuid::Uuid;

use super::open::{Filter, Open, check_count};
use crate::control::Home;
use crate::ports::{Log, Outgoing, Record, Result, Scan, TopicPartition};
use crate::wire::dead_letter::DeadLetter;

/// In rising order of precedence: XP that a retry has counted stays counted, though somebody dismissed the letter at
/// the same moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Open,
    Closed(Closing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closing {
    Dismissed,
    Retried,
}

impl Closing {
    /// The value of its record on the closed-letter topic.
    fn code(self) -> &'static str {
        match self {
            Self::Dismissed => "dismissed",
            Self::Retried => "retried",
        }
    }
}

/// By the letters' ids. A closing outlasts its letter, which `kafka.retention` lets expire.
#[derive(Default)]
pub struct Fates(HashMap<Uuid, Fate>);

impl Fates {
    /// `each` hears of every letter that the dead-letter topic holds.
    pub async fn read<L: Log>(home: &Home<L>, mut each: impl FnMut(&DeadLetter, Fate)) -> Result<Self> {
        let mut fates = Self::of_closed(home).await?;
        let mut all = Open::and_closed(home, &Filter::NONE).await?;
        while let Some(letters) = all.next().await? {
            for letter in &letters {
                let Ok(id) = letter.id.parse() else { continue };
                each(letter, *fates.0.entry(id).or_insert(Fate::Open));
            }
        }
        Ok(fates)
    }

    async fn of_closed<L: Log>(home: &Home<L>) -> Result<Self> {
        let mut fates = Self::default();
        let mut scan = home.log.scan(&home.extents(&home.names.closed_letter).await?)?;
        while let Some(chunk) = scan.next().await? {
            for record in chunk.records {
                let Ok(id) = Uuid::try_parse_ascii(&record.key) else { continue };
                let is_retried = record.value == Closing::Retried.code().as_bytes();
                let closing = Fate::Closed(if is_retried { Closing::Retried } else { Closing::Dismissed });
                fates.0.entry(id).and_modify(|fate| *fate = closing.max(*fate)).or_insert(closing);
            }
            check_count(fates.0.len())?;
        }
        Ok(fates)
    }

    pub fn of_letter(&self, letter: &DeadLetter) -> Option<Fate> {
        self.0.get(&letter.id.parse().ok()?).copied()
    }

    /// The id and the fate of a source's record's letter, if it has one.
    pub fn of_record(&self, source: &str, record: &Record) -> Option<(Uuid, Fate)> {
        if self.0.is_empty() {
            return None;
        }
        let Record { partition, offset, value, .. } = record;
        let id = DeadLetter::id_of(source, &partition.topic, partition.number, *offset, value);
        Some((id, *self.0.get(&id)?))
    }
}

pub async fn close<L: Log>(home: &Home<L>, ids: &[impl ToString], closing: Closing) -> Result<()> {
    let partition = TopicPartition::new(&home.names.closed_letter, 0);
    let records: Vec<Outgoing> =
        ids.iter().map(|id| Outgoing::new(partition.clone(), &id.to_string(), closing.code().into())).collect();
    home.log.send(&records).await
}

/// Closes in this home what was closed in a former one.
pub(super) async fn copy_closings<L: Log>(former: &Home<L>, home: &Home<L>) -> Result<()> {
    const IDS_AT_ONCE: usize = 10_000;
    let theirs = Fates::of_closed(former).await?;
    let ours = Fates::of_closed(home).await?;
    for closing in [Closing::Dismissed, Closing::Retried] {
        let is_new = |(id, fate): &(&Uuid, &Fate)| **fate == Fate::Closed(closing) && ours.0.get(id) < Some(fate);
        let mut ids: Vec<&Uuid> = theirs.0.iter().filter(is_new).map(|(id, _)| id).collect();
        // A hash map's order would make a simulated schedule differ from run to run.
        ids.sort_unstable();
        for ids in ids.chunks(IDS_AT_ONCE) {
            close(home, ids, closing).await?;
        }
    }
    Ok(())
}
