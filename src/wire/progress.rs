//! Records of the progress topic, in either format.

use prost::Message;
use serde::Serialize;

use super::{Format, v1};
use crate::curves::CurveVersion;
use crate::primitives::{MiniId, PlayerId};

/// A JSON array, so that a reader of a tombstone can tell whose it is.
pub fn key(player: &PlayerId, mini: &MiniId) -> String {
    serde_json::to_string(&(player, mini)).expect("strings always serialize")
}

pub fn decode_key(key: &[u8]) -> Option<(PlayerId, MiniId)> {
    serde_json::from_slice(key).ok()
}

pub fn encode(player: &PlayerId, mini: &MiniId, total_xp: i64, curves: &CurveVersion, format: Format) -> Vec<u8> {
    let (name, curve) = curves.set.named_of(mini);
    let player_id = player.as_str();
    let mini_id = mini.as_str();
    let level = curve.level(total_xp);
    let curve = name.as_str();
    let curve_version = curves.version;
    match format {
        Format::Protobuf => {
            let player_id = player_id.into();
            let mini_id = mini_id.into();
            v1::Progress { player_id, mini_id, total_xp, level, curve: curve.into(), curve_version }.encode_to_vec()
        }
        Format::Json => {
            let json = Json { player_id, mini_id, total_xp: total_xp.to_string(), level, curve, curve_version };
            serde_json::to_vec(&json).expect("strings and numbers always serialize")
        }
    }
}

/// The proto3 JSON mapping, with the schema's own field names and no field left out.
#[derive(Serialize)]
struct Json<'a> {
    player_id: &'a str,
    mini_id: &'a str,
    /// The mapping writes 64-bit integers as strings.
    total_xp: String,
    level: u32,
    curve: &'a str,
    curve_version: u32,
}
