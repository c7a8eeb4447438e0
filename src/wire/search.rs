//! Finding a player or a match in a producer's message, which may be of any format or of none.

use super::{fields, input, json, v1};
use crate::primitives::Time;

/// The id and the awards of a match or grant, whether or not they would pass the checks.
pub fn content(value: &[u8]) -> Option<(String, Vec<v1::Award>)> {
    let as_match = json::read_match(value).ok().filter(|message| !message.match_id.is_empty());
    let as_either = || input::decode::<v1::XpGranted>(value).map(|grant| (grant.grant_id, grant.awards));
    let content = as_match.map_or_else(as_either, |message| Ok((message.match_id, message.awards)));
    content.ok().filter(|(id, awards)| !id.is_empty() && !awards.is_empty())
}

/// When the match ended, or the grant was made.
pub fn event_time(value: &[u8]) -> Option<Time> {
    let of_a_match = json::read_match(value).ok().and_then(|message| message.ended_at);
    of_a_match.or_else(|| input::decode::<v1::XpGranted>(value).ok()?.granted_at).map(super::time)
}

/// Whether the value is a message with this player's awards, or a match or grant of this id. A value
/// that cannot be decoded is searched for a field that holds the id and no more.
pub fn names(value: &[u8], player: Option<&str>, event: Option<&str>) -> bool {
    match content(value) {
        Some((id, awards)) => {
            player.is_none_or(|player| awards.iter().any(|award| award.player_id == player))
                && event.is_none_or(|event| event == id)
        }
        None => [player, event].into_iter().flatten().all(|id| holds_id(value, id)),
    }
}

/// `alice.smith` and `"alice smith"` do not hold the id `alice`, so an id counts only where it fills a whole field.
fn holds_id(value: &[u8], id: &str) -> bool {
    let is_binary =
        !json::starts_an_object(value) && value.iter().any(|byte| *byte < b' ' && !byte.is_ascii_whitespace());
    if is_binary {
        return fields::of_protobuf(value).any(|span| value[span] == *id.as_bytes());
    }
    if fields::quoted(value).any(|span| fields::unescaped(&value[span]).is_some_and(|text| text == id)) {
        return true;
    }
    // Every second stretch between quotes is a string, which was looked at above.
    let mut outside_quotes = value.split(|byte| *byte == b'"').step_by(2);
    outside_quotes.any(|text| fields::phrases(text).any(|span| text[span] == *id.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreadable_message_is_not_that_of_a_player_whose_id_is_only_a_part() {
        for longer in ["alice.smith", "alice@example.com", "aliceé", "mr.alice", "alice smith", "alice:2", "alice-2"] {
            let json = format!(r#"{{"awards":[{{"player_id":"{longer}","#).into_bytes();
            let protobuf = [&[0x1a, 99, 0x0a, longer.len() as u8], longer.as_bytes()].concat();
            for value in [json, protobuf] {
                assert!(names(&value, Some(longer), None) && !names(&value, Some("alice"), None), "{longer}");
            }
        }
        assert!(names(b"m-1,alice,gnoll,5", Some("alice"), None));
        assert!(!names(b"m-1,alice.smith,gnoll,5", Some("alice"), None));
    }
}
