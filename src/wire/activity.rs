//! A record of the activity log: who did what, and when. It is stored as JSON, so fields are only added.
//! It never holds a player's id, so an erasure has nothing to take out of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::ledger::{Period, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Command,
    Console,
    Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ActivityState")]
pub enum State {
    /// It is running, or its process has died.
    Started,
    Done,
    /// It had been done before.
    Unchanged,
    /// Some of it may have been done.
    Failed,
}

/// The month under which the record with this id is stored.
pub fn month_of(id: Uuid) -> Period {
    let millis = (id.as_u128() >> 80) as i64;
    Time::from_millis(millis).day().period().parent()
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
