//! Records of the level-revoked topic, in either format.

use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Format, timestamp, v1};
use crate::curves::Curves;
use crate::ledger::{Mark, Revocation, level_up_id, revocation_id};
use crate::primitives::Time;

/// One for each level, the highest first.
pub fn messages(revocation: &Revocation, curves: &Curves, now: Time) -> impl Iterator<Item = v1::LevelRevoked> {
    let Revocation { player, request, new_mark } = revocation;
    let mini = &request.mini;
    revocation.levels().map(move |(level, level_up)| {
        let curve = curves.version(level_up.curve_version).map(|version| version.set.named_of(mini));
        v1::LevelRevoked {
            id: revocation_id(player, mini, Mark { round: new_mark.round, level }).into(),
            level_up_id: level_up_id(player, mini, Mark { round: level_up.round, level }).into(),
            player_id: player.to_string(),
            mini_id: mini.to_string(),
            level,
            curve: curve.map(|(name, _)| name.to_string()).unwrap_or_default(),
            reward: curve.map(|(_, curve)| curve.reward(level).to_owned()).unwrap_or_default(),
            reason: request.reason.to_string(),
            revoked_at: Some(timestamp(now)),
            round: new_mark.round,
            level_kept: new_mark.level,
            source_id: request.id.to_string(),
        }
    })
}

pub fn encode(revoked: &v1::LevelRevoked, format: Format) -> Vec<u8> {
    match format {
        Format::Protobuf => revoked.encode_to_vec(),
        Format::Json => serde_json::to_vec(&Json::from(revoked.clone())).expect("strings and numbers always serialize"),
    }
}

/// The format may have changed over the topic's life. None of our protobuf starts with a brace.
pub fn decode(bytes: &[u8]) -> Option<v1::LevelRevoked> {
    if !bytes.starts_with(b"{") {
        return v1::LevelRevoked::decode(bytes).ok();
    }
    let json: Json = serde_json::from_slice(bytes).ok()?;
    Some(v1::LevelRevoked {
        id: json.id,
        level_up_id: json.level_up_id,
        player_id: json.player_id,
        mini_id: json.mini_id,
        level: json.level,
        curve: json.curve,
        reward: json.reward,
        reason: json.reason,
        revoked_at: Some(timestamp(json.revoked_at)),
        round: json.round,
        level_kept: json.level_kept,
        source_id: json.source_id,
    })
}

/// The proto3 JSON mapping, with the schema's own field names and no field left out.
#[derive(Serialize, Deserialize)]
pub struct Json {
    pub id: String,
    pub level_up_id: String,
    pub player_id: String,
    pub mini_id: String,
    pub level: u32,
    pub curve: String,
    pub reward: String,
    pub reason: String,
    pub revoked_at: Time,
    pub round: u32,
    pub level_kept: u32,
    pub source_id: String,
}

impl From<v1::LevelRevoked> for Json {
    fn from(revoked: v1::LevelRevoked) -> Self {
        Self {
            id: revoked.id,
            level_up_id: revoked.level_up_id,
            player_id: revoked.player_id,
            mini_id: revoked.mini_id,
            level: revoked.level,
            curve: revoked.curve,
            reward: revoked.reward,
            reason: revoked.reason,
            revoked_at: super::time(revoked.revoked_at.unwrap_or_default()),
            round: revoked.round,
            level_kept: revoked.level_kept,
            source_id: revoked.source_id,
        }
    }
}
