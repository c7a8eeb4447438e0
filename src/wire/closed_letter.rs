//! Records of the closed-letter topic, which says what has become of each dead letter that is no longer open.
//!
//! The key is the letter's id, the value is a [`Closing`], and the header `by` says who closed it.

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

const BY: &str = "by";
const MAX_BY_BYTES: usize = 256;

/// In rising order of precedence: XP that a retry has counted stays counted, though somebody dismissed the letter at
/// the same moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Closing {
    /// Its XP is not counted, now or in any replay.
    Dismissed,
    /// Its XP was counted, by a retry or by a replay.
    Retried,
}

/// How a dead letter was closed, and by whom.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Resolution {
    #[serde(rename = "how")]
    pub closing: Closing,
    /// A member of staff, `a replay` or `a later grant`. It is empty if the record does not say.
    pub by: String,
}

impl Resolution {
    pub fn new(closing: Closing, by: &str) -> Self {
        Self { closing, by: super::cut(by, MAX_BY_BYTES).to_owned() }
    }

    pub fn counted_by_a_replay() -> Self {
        Self::new(Closing::Retried, "a replay")
    }

    /// For a refused grant whose id has been used again.
    pub fn replaced_by_a_grant() -> Self {
        Self::new(Closing::Dismissed, "a later grant")
    }

    pub fn value(&self) -> &'static str {
        match self.closing {
            Closing::Dismissed => "dismissed",
            Closing::Retried => "retried",
        }
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        vec![(BY.to_owned(), self.by.clone())]
    }

    /// Also gives the letter's id. `None` for a record that closes no letter.
    pub fn decode(key: &[u8], headers: &[(String, String)], value: &[u8]) -> Option<(Uuid, Self)> {
        let id = Uuid::try_parse_ascii(key).ok()?;
        let closing = if value == b"retried" { Closing::Retried } else { Closing::Dismissed };
        let by = headers.iter().find(|(name, _)| name == BY).map_or("", |(_, by)| by);
        Some((id, Self::new(closing, by)))
    }
}

/// The key of a *note*. Its value is an offset of this dead-letter topic before which every letter is closed.
pub fn note_key(dead_letter_topic: Uuid) -> String {
    format!("closed in {dead_letter_topic} before")
}

/// `None` for a record that is no note with this key.
pub fn decode_note(note_key: &str, key: &[u8], value: &[u8]) -> Option<i64> {
    if key != note_key.as_bytes() {
        return None;
    }
    str::from_utf8(value).ok()?.parse().ok()
}
