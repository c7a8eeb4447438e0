//! Records of the level-up topic, in either format.

use prost::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Format, timestamp, v1};
use crate::curves::Level;
use crate::ledger::{Cause, Climb, Kind, Mark, level_up_id};
use crate::primitives::Time;

pub fn message(climb: &Climb, level: Level, announced_at: Time) -> v1::LevelUp {
    let (cause, source_id) = match &climb.cause {
        Cause::Event(Kind::Match | Kind::OutOfSeason, id) => (v1::Cause::Match, id.as_str()),
        Cause::Event(Kind::Grant, id) => (v1::Cause::Grant, id.as_str()),
        Cause::CurveChange => (v1::Cause::CurveChange, ""),
        Cause::Owed => (v1::Cause::Unspecified, ""),
    };
    v1::LevelUp {
        id: level_up_id(&climb.player, &climb.mini, Mark { round: climb.round, level }).into(),
        player_id: climb.player.as_str().into(),
        mini_id: climb.mini.as_str().into(),
        level,
        total_xp: climb.total_xp,
        curve_version: climb.curve_version,
        cause: cause.into(),
        source_id: source_id.into(),
        event_time: Some(timestamp(climb.event_time)),
        announced_at: Some(timestamp(announced_at)),
        curve: climb.curve_name.as_str().into(),
        reward: climb.curve.reward(level).into(),
        round: climb.round,
    }
}

pub fn encode(level_up: &v1::LevelUp, format: Format) -> Vec<u8> {
    match format {
        Format::Protobuf => level_up.encode_to_vec(),
        Format::Json => {
            serde_json::to_vec(&Json::from(level_up.clone())).expect("strings and numbers always serialize")
        }
    }
}

/// The format may have changed over the topic's life. None of our protobuf starts with a brace.
pub fn decode(bytes: &[u8]) -> Option<v1::LevelUp> {
    if !bytes.starts_with(b"{") {
        return v1::LevelUp::decode(bytes).ok();
    }
    let json: Json = serde_json::from_slice(bytes).ok()?;
    Some(v1::LevelUp {
        id: json.id,
        player_id: json.player_id,
        mini_id: json.mini_id,
        level: json.level,
        total_xp: json.total_xp.parse().ok()?,
        curve_version: json.curve_version,
        cause: v1::Cause::from_str_name(&json.cause).unwrap_or_default().into(),
        source_id: json.source_id,
        event_time: json.event_time.parse().ok().map(timestamp),
        announced_at: json.announced_at.parse().ok().map(timestamp),
        curve: json.curve,
        reward: json.reward,
        round: json.round,
    })
}

/// The proto3 JSON mapping, with the schema's own field names and no field left out.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LevelUp")]
pub struct Json {
    pub id: String,
    pub player_id: String,
    pub mini_id: String,
    pub level: u32,
    /// The mapping writes 64-bit integers as strings.
    pub total_xp: String,
    pub curve_version: u32,
    pub cause: String,
    pub source_id: String,
    pub event_time: String,
    pub announced_at: String,
    /// Level-ups that earlier versions published lack these three.
    #[serde(default)]
    pub curve: String,
    #[serde(default)]
    pub reward: String,
    #[serde(default)]
    pub round: u32,
}

impl From<v1::LevelUp> for Json {
    fn from(level_up: v1::LevelUp) -> Self {
        Self {
            cause: level_up.cause().as_str_name().into(),
            id: level_up.id,
            player_id: level_up.player_id,
            mini_id: level_up.mini_id,
            level: level_up.level,
            total_xp: level_up.total_xp.to_string(),
            curve_version: level_up.curve_version,
            source_id: level_up.source_id,
            event_time: super::time(level_up.event_time.unwrap_or_default()).to_string(),
            announced_at: super::time(level_up.announced_at.unwrap_or_default()).to_string(),
            curve: level_up.curve,
            reward: level_up.reward,
            round: level_up.round,
        }
    }
}
