//! Bytes to ledger types and back, a file for each kind of record.

pub mod activity;
pub mod announcement;
pub mod closed_letter;
pub mod curve;
pub mod dead_letter;
pub mod erasure;
mod fields;
mod format;
pub mod input;
pub mod journal;
pub mod json;
mod json_schema;
pub mod level_up;
pub mod parcel;
pub mod progress;
pub mod redact;
mod rejection;
pub mod revoked;
pub mod search;
#[cfg(test)]
mod tests;

pub use format::Unreadable;
use prost_types::Timestamp;
pub use rejection::{Reason, Rejection};
use serde::Deserialize;

use crate::primitives::Time;

/// The public messages.
pub mod v1 {
    #![allow(clippy::enum_variant_names)]
    include!(concat!(env!("OUT_DIR"), "/xpledger.v1.rs"));
}

mod internal {
    include!(concat!(env!("OUT_DIR"), "/xpledger.internal.rs"));
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Protobuf,
    Json,
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp { seconds: time.millis() / 1000, nanos: (time.millis() % 1000) as i32 * 1_000_000 }
}

pub fn time(timestamp: Timestamp) -> Time {
    Time::from_millis(timestamp.seconds.saturating_mul(1000).saturating_add(i64::from(timestamp.nanos) / 1_000_000))
}

/// An amount past 32 bits goes as several awards, which add up.
pub fn xp_parts(xp: i64) -> impl ExactSizeIterator<Item = i32> {
    const MOST: i64 = i32::MAX as i64;
    let mut left = xp;
    (0..xp.unsigned_abs().div_ceil(MOST as u64).max(1) as usize).map(move |_| {
        let part = left.clamp(-MOST, MOST);
        left -= part;
        part as i32
    })
}

/// At most `bytes` of `text`, ending between characters.
fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
