//! Records of the dead-letter topic: the original bytes, with headers that say why and from where.

use prost::Message;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::{Reason, Rejection, timestamp, v1};
use crate::ledger::{Award, Event, Refusal};
use crate::primitives::{PlayerId, Time};

/// Leaves room for the headers under Kafka's usual limit of 1 MB.
const MAX_VALUE_BYTES: usize = 900 << 10;
/// For the lengths, the offset and the timestamp that Kafka stores with a record and its headers.
const RECORD_OVERHEAD: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct DeadLetter {
    /// The record's key. It follows from the origin and the bytes, so a letter that is written
    /// twice, as after a crash, is still one letter.
    pub id: String,
    pub reason: String,
    pub message: String,
    pub source: String,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub truncated: bool,
    /// The timestamp of the letter's own record, which it has only once it is read back.
    pub refused_at: Option<Time>,
    #[serde(skip)]
    pub value: Vec<u8>,
}

impl DeadLetter {
    pub fn new(rejection: Rejection, source: &str, topic: &str, partition: i32, offset: i64, value: &[u8]) -> Self {
        let kept = &value[..value.len().min(MAX_VALUE_BYTES)];
        Self {
            id: Self::id_of(source, topic, partition, offset, value).into(),
            reason: rejection.reason.code().to_owned(),
            message: rejection.message,
            source: source.to_owned(),
            topic: topic.to_owned(),
            partition,
            offset,
            truncated: kept.len() < value.len(),
            refused_at: None,
            value: kept.to_vec(),
        }
    }

    /// The id that a letter for this record has, however much of the value it keeps.
    pub fn id_of(source: &str, topic: &str, partition: i32, offset: i64, value: &[u8]) -> Uuid {
        let origin = Uuid::new_v5(&Uuid::nil(), format!("{source}/{topic}/{partition}/{offset}").as_bytes());
        Uuid::new_v5(&origin, &value[..value.len().min(MAX_VALUE_BYTES)])
    }

    /// An upper bound on what its record takes in a batch, without compression.
    pub fn record_bytes(&self) -> usize {
        let headers: usize = self.headers().iter().map(|(name, value)| name.len() + value.len()).sum();
        RECORD_OVERHEAD + self.id.len() + headers + self.value.len()
    }

    /// Drops as much of the value's end as it takes for the record to fit.
    pub fn cut_to(&mut self, record_bytes: usize) {
        let kept = self.value.len().saturating_sub(self.record_bytes().saturating_sub(record_bytes));
        self.truncated |= kept < self.value.len();
        self.value.truncate(kept);
    }

    /// For one player's share of a message, which their owner refused. The value is that share as a
    /// `MatchEnded`, which reads as an `XpGranted` too. The id does not depend on where the share
    /// was met, so a replay makes no second letter.
    pub fn for_share(why: Refusal, source: &str, player: &PlayerId, event: &Event) -> Self {
        let reason = match why {
            Refusal::TooManyMinis(_) => Reason::TooManyMinis,
            Refusal::TooManyEntries(..) => Reason::TooManyEntries,
            Refusal::MatchAndGrant => Reason::MatchAndGrant,
        };
        let awards = |Award { mini, xp, paid_level }: &Award| {
            let mini = mini.to_string();
            let paid_level = Some(*paid_level).filter(|level| *level > 0);
            super::xp_parts(*xp).map(move |xp| v1::Award {
                player_id: player.to_string(),
                mini_id: mini.clone(),
                xp,
                paid_level,
            })
        };
        let share = v1::MatchEnded {
            match_id: event.id.to_string(),
            ended_at: Some(timestamp(event.time)),
            awards: event.awards.iter().flat_map(awards).collect(),
            ..Default::default()
        };
        Self::new(Rejection::new(reason, why), source, "", 0, 0, &share.encode_to_vec())
    }

    /// Whether [`Self::for_share`] made it.
    pub fn is_for_share(&self) -> bool {
        [Reason::TooManyMinis, Reason::TooManyEntries, Reason::MatchAndGrant].map(Reason::code).contains(&&*self.reason)
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        let headers = [
            ("reason", self.reason.clone()),
            ("message", self.message.clone()),
            ("source", self.source.clone()),
            ("topic", self.topic.clone()),
            ("partition", self.partition.to_string()),
            ("offset", self.offset.to_string()),
            ("truncated", self.truncated.to_string()),
        ];
        headers.map(|(name, value)| (name.to_owned(), value)).into()
    }

    /// `None` for a record that xpledger did not write.
    pub fn decode(key: &[u8], headers: &[(String, String)], value: Vec<u8>) -> Option<Self> {
        let header = |wanted: &str| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
        Some(Self {
            id: Uuid::try_parse_ascii(key).ok()?.into(),
            reason: header("reason")?,
            message: header("message")?,
            source: header("source")?,
            topic: header("topic")?,
            partition: header("partition")?.parse().ok()?,
            offset: header("offset")?.parse().ok()?,
            truncated: header("truncated")?.parse().ok()?,
            refused_at: None,
            value,
        })
    }
}
