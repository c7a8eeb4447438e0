//! What has become of each letter. A replay follows that, so that it counts what the first reading and the people who
//! dealt with its letters counted.

use std::collections::HashMap;

use uuid::Uuid;

use super::scan::{LetterScan, check_ids_held};
use crate::control::Home;
use crate::ports::{Log, Record, Result, Scan};
use crate::wire::closed_letter::{Closing, Resolution};
use crate::wire::dead_letter::DeadLetter;

/// In rising order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Open,
    Closed(Closing),
}

/// By the letters' ids. A closing outlasts its letter, which `kafka.retention` lets expire.
#[derive(Default)]
pub struct Fates(HashMap<Uuid, Fate>);

impl Fates {
    /// Reads both topics whole. `each` hears of every letter that the dead-letter topic holds.
    pub async fn read<L: Log>(home: &Home<L>, mut each: impl FnMut(&DeadLetter, Fate)) -> Result<Self> {
        let mut fates = Self::of_closed(home).await?;
        let mut all = LetterScan::of_all(home).await?;
        while let Some(letters) = all.next_with_offsets().await? {
            for found in &letters {
                each(&found.letter, *fates.0.entry(found.id).or_insert(Fate::Open));
            }
        }
        Ok(fates)
    }

    pub(super) async fn of_closed<L: Log>(home: &Home<L>) -> Result<Self> {
        let mut fates = Self::default();
        let mut scan = home.log.scan(&home.extents(&home.names.closed_letter).await?)?;
        while let Some(chunk) = scan.next().await? {
            for record in chunk.records {
                if let Some((id, resolution)) = Resolution::decode(&record.key, &record.headers, &record.value) {
                    fates.raise(id, resolution.closing);
                }
            }
            check_ids_held(fates.0.len())?;
        }
        Ok(fates)
    }

    /// Says whether the closing outranks what was known of the letter.
    pub(super) fn raise(&mut self, id: Uuid, closing: Closing) -> bool {
        let fate = self.0.entry(id).or_insert(Fate::Open);
        let outranks = Fate::Closed(closing) > *fate;
        if outranks {
            *fate = Fate::Closed(closing);
        }
        outranks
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
