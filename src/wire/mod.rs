//! Bytes to ledger types and back, a file for each kind of record.

pub mod curve;
pub mod dead_letter;
pub mod input;
pub mod json;
pub mod level_up;
pub mod parcel;
mod rejection;
#[cfg(test)]
mod tests;

pub use rejection::{Reason, Rejection};

use prost_types::Timestamp;
use serde::Deserialize;

use crate::ledger::Time;

/// The public messages.
pub mod v1 {
    #![allow(clippy::enum_variant_names)]
    include!(concat!(env!("OUT_DIR"), "/xpledger.v1.rs"));
}

mod internal {
    include!(concat!(env!("OUT_DIR"), "/xpledger.internal.rs"));
}

/// The version of the internal records that this build writes, and the newest that it reads.
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Protobuf,
    Json,
}

/// Why a record of an internal topic cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// Passing over it loses nothing.
    #[error("was not written by xpledger")]
    Foreign,
    /// Passing over it would lose data.
    #[error("has format {0}, and this version reads up to {FORMAT}: upgrade xpledger")]
    Newer(u32),
}

fn check_format(format: u32) -> Result<(), Unreadable> {
    // Another program's protobuf can have any number in field 1; ours stay small.
    match format {
        FORMAT => Ok(()),
        2..=15 => Err(Unreadable::Newer(format)),
        _ => Err(Unreadable::Foreign),
    }
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp { seconds: time.millis() / 1000, nanos: (time.millis() % 1000) as i32 * 1_000_000 }
}

fn time(timestamp: Timestamp) -> Time {
    Time::from_millis(timestamp.seconds.saturating_mul(1000).saturating_add(i64::from(timestamp.nanos) / 1_000_000))
}

/// At most `bytes` of `text`, ending between characters.
fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
