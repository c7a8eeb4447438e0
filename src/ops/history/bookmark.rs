//! Where a page of history ended. Callers see it as the cursor.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::line::{Line, LineKey};
use crate::ledger::Row;

/// A day of fewer lines is quickly read again.
const LARGE_DAY: usize = 1000;
/// Keeps a cursor under 4 KiB.
const MAX_CONFLICTS: usize = 200;

#[derive(Clone, Debug)]
pub struct Bookmark {
    /// The last line's whole key, so that entries which arrive between two pages shift nothing.
    pub(super) line: LineKey,
    pub(super) day: Option<KnownDay>,
}

impl Bookmark {
    /// For the page on either side of this line.
    pub fn at(line: &Line) -> Self {
        Self { line: line.key(), day: None }
    }
}

/// What a reading of a whole day found. It spares each later page from reading that day again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownDay {
    last_arrival: i64,
    /// Hashes of the ids of the events that have copies.
    conflicts: BTreeSet<u32>,
}

impl KnownDay {
    pub fn of(day: &[Line]) -> Option<Self> {
        let conflicts: BTreeSet<u32> =
            day.iter().filter(|line| line.conflict).map(|line| line.source_id.short_hash()).collect();
        let last_arrival = day.iter().map(|line| line.arrived_at.millis()).max()?;
        (day.len() >= LARGE_DAY && conflicts.len() <= MAX_CONFLICTS).then_some(Self { last_arrival, conflicts })
    }

    /// Whether these rows were there then, and had no copy elsewhere in the day.
    pub fn vouches_for(&self, rows: &[Row]) -> bool {
        rows.iter().all(|row| {
            row.origin.arrived_at.millis() <= self.last_arrival && !self.conflicts.contains(&row.event.id.short_hash())
        })
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&encode(&self.line))?;
        self.day.iter().try_for_each(|day| write!(f, ".{}", encode(day)))
    }
}

impl FromStr for Bookmark {
    type Err = &'static str;

    fn from_str(cursor: &str) -> Result<Self, Self::Err> {
        let (line, day) = cursor.split_once('.').unwrap_or((cursor, ""));
        Ok(Self { line: decode(line).ok_or("is not a next_cursor from an earlier page")?, day: decode(day) })
    }
}

fn encode(value: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(value).expect("strings and numbers always serialize"))
}

fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()
}
