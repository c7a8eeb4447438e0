//! A match in the proto3 JSON mapping, with errors that name the field.

use chrono::DateTime;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Reason, Rejection, v1};
use crate::ledger::Time;

/// Any field may be null, which means absent.
#[derive(Deserialize)]
#[serde(expecting = "an object with match_id, ended_at and awards")]
struct MatchEnded {
    #[serde(alias = "matchId")]
    match_id: Option<String>,
    #[serde(alias = "endedAt")]
    ended_at: Option<Value>,
    awards: Option<Vec<Award>>,
    datacenter: Option<String>,
    mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with player_id, mini_id and xp")]
struct Award {
    #[serde(alias = "playerId")]
    player_id: Option<String>,
    #[serde(alias = "miniId")]
    mini_id: Option<String>,
    #[serde(default, deserialize_with = "int32")]
    xp: i32,
}

pub fn read_match(value: &[u8]) -> Result<v1::MatchEnded, Rejection> {
    let undecodable =
        |error: &dyn std::fmt::Display| Rejection::new(Reason::Undecodable, format_args!("JSON: {error}"));
    let mut reader = serde_json::Deserializer::from_slice(value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value));
    let message: MatchEnded = serde_path_to_error::deserialize(&mut reader).map_err(|error| undecodable(&error))?;
    reader.end().map_err(|error| undecodable(&error))?;
    let award = |award: Award| v1::Award {
        player_id: award.player_id.unwrap_or_default(),
        mini_id: award.mini_id.unwrap_or_default(),
        xp: award.xp,
        paid_level: None,
    };
    Ok(v1::MatchEnded {
        match_id: message.match_id.unwrap_or_default(),
        ended_at: message.ended_at.as_ref().map(ended_at).transpose()?.map(super::timestamp),
        awards: message.awards.into_iter().flatten().map(award).collect(),
        datacenter: message.datacenter.unwrap_or_default(),
        mode: message.mode.unwrap_or_default(),
    })
}

fn ended_at(value: &Value) -> Result<Time, Rejection> {
    let time = value.as_str().and_then(|text| DateTime::parse_from_rfc3339(text).ok());
    time.map(|time| Time::from_millis(time.timestamp_millis())).ok_or_else(|| {
        let message = format!("ended_at must be a time with a zone, such as \"2026-03-02T14:00:00Z\", not {value}");
        Rejection::new(Reason::BadTime, message)
    })
}

/// The mapping allows `5`, `5.0`, `5e0` and `"5"`. Every 32-bit integer is exact as a float.
fn int32<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = match &value {
        Value::Null => Some(0.0),
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    let whole = number.filter(|number| f64::from(*number as i32) == *number);
    whole
        .map(|number| number as i32)
        .ok_or_else(|| D::Error::custom(format!("{value} is not a whole number of 32 bits")))
}
