//! Finding a player or a match in a producer's message, which may be of any format or of none.

use super::{input, json, v1};

/// The id and the awards of a match or grant, whether or not they would pass the checks.
pub fn content(value: &[u8]) -> Option<(String, Vec<v1::Award>)> {
    let as_match = json::read_match(value).ok().filter(|message| !message.match_id.is_empty());
    let as_either = || input::decode::<v1::XpGranted>(value).map(|grant| (grant.grant_id, grant.awards));
    let content = as_match.map_or_else(as_either, |message| Ok((message.match_id, message.awards)));
    content.ok().filter(|(id, awards)| !id.is_empty() && !awards.is_empty())
}

/// Whether the value is a message with this player's awards, or a match or grant of this id. A value
/// that cannot be decoded is searched for the id as a whole word.
pub fn names(value: &[u8], player: Option<&str>, event: Option<&str>) -> bool {
    match content(value) {
        Some((id, awards)) => {
            player.is_none_or(|player| awards.iter().any(|award| award.player_id == player))
                && event.is_none_or(|event| event == id)
        }
        None => [player, event].into_iter().flatten().all(|id| holds_word(value, id)),
    }
}

/// In protobuf, the byte before a text is its length, which may look like a letter.
fn holds_word(bytes: &[u8], word: &str) -> bool {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let stands_alone = |start: usize| {
        bytes[..start].last().is_none_or(|before| !is_part(before) || usize::from(*before) == word.len())
            && !bytes.get(start + word.len()).is_some_and(is_part)
    };
    (0..bytes.len()).any(|start| bytes[start..].starts_with(word.as_bytes()) && stands_alone(start))
}
