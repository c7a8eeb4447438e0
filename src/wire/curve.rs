//! Records of the curves topic.

use super::format::{self, FIRST};
use super::{Unreadable, internal};
use crate::ledger::{Curve, CurveChange, Time};

pub fn encode(change: &CurveChange, only_as_version: Option<u32>) -> Vec<u8> {
    let record = internal::CurveChange {
        format: FIRST,
        xp_to_next: change.curve.steps(),
        author: change.author.clone(),
        note: change.note.clone(),
        applied_at: change.applied_at.millis(),
        only_as_version: only_as_version.unwrap_or(0),
    };
    format::seal(&record)
}

pub fn decode(bytes: &[u8]) -> Result<(CurveChange, Option<u32>), Unreadable> {
    let record: internal::CurveChange = format::open(bytes)?;
    let change = CurveChange {
        curve: Curve::new(&record.xp_to_next).map_err(|_| format::damaged(bytes))?,
        author: record.author,
        note: record.note,
        applied_at: Time::from_millis(record.applied_at),
    };
    Ok((change, Some(record.only_as_version).filter(|version| *version != 0)))
}
