//! A record of the activity log: who did what, and when. It is stored as JSON, so fields are only added.
//! It never holds a player's id, so an erasure has nothing to take out of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::journal::TopicId;
use crate::primitives::{Period, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    /// A version 7 UUID, so a later record has a greater id.
    pub id: Uuid,
    pub at: Time,
    pub author: String,
    pub via: Via,
    /// Such as `grant` or `curve_change`.
    pub action: String,
    pub summary: String,
    /// Of the grant, adjustment or undo, unless that id holds the id of one of its players.
    pub grant_id: Option<String>,
    /// A salted hash of the id under which it is on the grants topic, by which it is found there in any case.
    pub grant_hash: Option<Uuid>,
    pub state: State,
    /// Of a pending erasure, which nothing sends again if Kafka loses it.
    pub sent_to: Option<SentTo>,
}

/// The by-player topic, and where each of its partitions ended just before some records were sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentTo {
    pub topic: TopicId,
    pub ends: BTreeMap<i32, i64>,
    /// Kafka's epoch then. Under another, a broker may have lost those records.
    pub epoch: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Command,
    Console,
    Route,
    /// It was found on the grants topic, as a grant from a studio's own tool is.
    Topic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ActivityState")]
pub enum State {
    /// It is running, or its process has died.
    Started,
    /// It is in Kafka, and takes effect when an instance applies it.
    Pending,
    Done,
    /// It had been done before.
    Unchanged,
    /// Some of it may have been done.
    Failed,
}

/// The time that a record's id starts with.
pub fn time_of(id: Uuid) -> Time {
    Time::from_millis((id.as_u128() >> 80) as i64)
}

/// Below the id of every record of this time, and above that of every earlier one.
pub fn first_id_at(time: Time) -> Uuid {
    Uuid::from_u128(u128::from(time.millis().cast_unsigned()) << 80)
}

/// The month under which the record with this id is stored.
pub fn month_of(id: Uuid) -> Period {
    time_of(id).day().period().parent()
}

impl Via {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Command => "a terminal",
            Self::Console => "the console",
            Self::Route => "a tool",
            Self::Topic => "the grants topic",
        }
    }
}

impl State {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Started => "not finished",
            Self::Pending => "pending",
            Self::Done | Self::Unchanged => "done",
            Self::Failed => "failed",
        }
    }
}

impl Activity {
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("strings always serialize")
    }

    /// `None` for a record that only a later version can read.
    pub fn decode(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}
