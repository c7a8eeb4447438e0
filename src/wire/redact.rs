//! Takes erased players out of a producer's message, which may be of any format or of none, before it is shown.
//! Only hashes of their ids are known, so whatever could be an id is put to `is_erased`.

use prost::Message;
use serde_json::{Value, json};

use super::{fields, json, v1};

pub type IsErased<'a> = &'a dyn Fn(&str) -> bool;

const MASK: u8 = b'*';
/// The player of the empty award that stands in for one of theirs, so that `awards[2]` in a cause is still right.
const NOBODY: &str = "(erased)";
/// Field 3, of a match and of a grant.
const AWARD_TAG: u8 = 0x1a;
const MAX_AWARD_BYTES: usize = 4096;

/// Without their awards, and with their ids starred wherever else they stand. What names none of them is unchanged.
pub fn message(value: Vec<u8>, is_erased: IsErased<'_>) -> Vec<u8> {
    if let Ok(whole @ (Value::Object(_) | Value::Array(_))) = serde_json::from_slice(json::unframed(&value)) {
        let redacted = of_json(whole.clone(), is_erased);
        // Parsing drops the first of two equal keys, which the bytes would still show.
        if redacted == whole && fields::quoted(&value).all(|span| !is_erased_id(&value[span], is_erased)) {
            return value;
        }
        return redacted.to_string().into_bytes();
    }
    starred(without_protobuf_awards(&value, is_erased), is_erased)
}

/// With their ids starred.
pub fn text(text: &str, is_erased: IsErased<'_>) -> String {
    if is_erased(text) {
        return String::from(MASK as char).repeat(text.len());
    }
    String::from_utf8_lossy(&starred(text.into(), is_erased)).into_owned()
}

/// With these ids starred, also as parts of a word, as in `refund-ID`. It is for text that belongs to those players.
pub fn known(text: &str, ids: &[impl ToString]) -> String {
    let mut masked = text.as_bytes().to_vec();
    for id in ids.iter().map(ToString::to_string) {
        for (start, _) in text.match_indices(&id) {
            let end = start + id.len();
            if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
                masked[start..end].fill(MASK);
            }
        }
    }
    String::from_utf8_lossy(&masked).into_owned()
}

fn of_json(value: Value, is_erased: IsErased<'_>) -> Value {
    match value {
        Value::String(string) => text(&string, is_erased).into(),
        Value::Number(number) if is_erased(&number.to_string()) => text(&number.to_string(), is_erased).into(),
        Value::Array(items) => {
            let item = |item: Value| match player_of(&item) {
                Some(player) if is_erased(&player) => json!({ "player_id": NOBODY }),
                _ => of_json(item, is_erased),
            };
            items.into_iter().map(item).collect()
        }
        Value::Object(entries) => {
            let entry = |(key, value): (String, Value)| {
                // Another player's 12 XP has nothing to do with the erased player 12.
                let is_an_amount = value.is_number() && json::spells(&key, "xp");
                (text(&key, is_erased), if is_an_amount { value } else { of_json(value, is_erased) })
            };
            entries.into_iter().map(entry).collect()
        }
        other => other,
    }
}

/// Of an award, which is an object or the list of its values.
fn player_of(award: &Value) -> Option<String> {
    let player = match award {
        Value::Object(entries) => entries.iter().find(|(key, _)| json::spells(key, "player_id"))?.1,
        Value::Array(values) => values.first()?,
        _ => return None,
    };
    Some(player.as_str().map_or_else(|| player.to_string(), String::from))
}

fn without_protobuf_awards(value: &[u8], is_erased: IsErased<'_>) -> Vec<u8> {
    let mut kept = Vec::with_capacity(value.len());
    let mut place = 0;
    while let Some(&byte) = value.get(place) {
        let award = fields::length_delimited(value, place, MAX_AWARD_BYTES).filter(|span| {
            byte == AWARD_TAG && v1::Award::decode(&value[span.clone()]).is_ok_and(|award| is_erased(&award.player_id))
        });
        match award {
            Some(theirs) => {
                kept.push(AWARD_TAG);
                kept.extend(
                    v1::Award { player_id: NOBODY.into(), ..Default::default() }.encode_length_delimited_to_vec(),
                );
                place = theirs.end;
            }
            None => {
                kept.push(byte);
                place += 1;
            }
        }
    }
    kept
}

/// It keeps every length, so protobuf can still be decoded.
fn starred(mut value: Vec<u8>, is_erased: IsErased<'_>) -> Vec<u8> {
    // An id may end a sentence.
    let phrases = fields::phrases(&value).flat_map(|span| {
        let without_stop = value[span.clone()].ends_with(b".").then(|| span.start..span.end - 1);
        [Some(span), without_stop].into_iter().flatten()
    });
    let spans = fields::of_protobuf(&value).chain(fields::quoted(&value)).chain(phrases);
    let theirs: Vec<_> = spans.filter(|span| is_erased_id(&value[span.clone()], is_erased)).collect();
    for span in theirs {
        value[span].fill(MASK);
    }
    value
}

fn is_erased_id(bytes: &[u8], is_erased: IsErased<'_>) -> bool {
    str::from_utf8(bytes).is_ok_and(is_erased)
        || (bytes.contains(&b'\\') && fields::unescaped(bytes).is_some_and(|id| is_erased(&id)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_erased(id: &str) -> bool {
        ["alice", "12", "steam:7", "zoë"].contains(&id)
    }

    fn redacted(value: &str) -> String {
        String::from_utf8(message(value.into(), &is_erased)).unwrap()
    }

    #[test]
    fn json_loses_their_awards_and_keeps_those_of_others() {
        for theirs in [r#"{"PlayerID":"alice","xp":9}"#, r#"{"player_id":12}"#, r#"["zo\u00eb","m",9]"#] {
            let other = r#"{"player_id":"alice.smith","xp":12}"#;
            let value = format!(r#"{{"awards":[{theirs},{other}],"mvp":"alice"}}"#);
            assert_eq!(redacted(&value), format!(r#"{{"awards":[{{"player_id":"(erased)"}},{other}],"mvp":"*****"}}"#));
        }
        let untouched = r#"{ "mvp": "bo", "awards": [ { "xp": 12 } ] }"#;
        assert_eq!(redacted(untouched), untouched);
        assert_eq!(redacted(r#"{"mvp":"alice","mvp":"bo"}"#), r#"{"mvp":"bo"}"#);
    }

    #[test]
    fn protobuf_loses_their_awards_even_if_it_is_framed_or_cut_short() {
        let game = |players: &[&str], mode: &str| {
            let award = |id: &&str| v1::Award {
                player_id: id.to_string(),
                xp: if *id == NOBODY { 0 } else { 9 },
                ..Default::default()
            };
            let awards = players.iter().map(award).collect();
            let game = v1::MatchEnded { match_id: "m".into(), awards, mode: mode.into(), ..Default::default() };
            [&[0, 0, 0, 0, 1, 0], &game.encode_to_vec()[..], b"\xff"].concat()
        };
        assert_eq!(message(game(&["alice", "bo", "zoë"], "alice"), &is_erased), game(&[NOBODY, "bo", NOBODY], "*****"));
    }

    #[test]
    fn their_ids_are_starred_in_what_cannot_be_read() {
        assert_eq!(redacted(r#"[{"player_id":"zo\u00eb","mini"#), r#"[{"player_id":"********","mini"#);
        assert_eq!(redacted("who=steam:7&with=alice.smith, not alice."), "who=*******&with=alice.smith, not *****.");
    }

    #[test]
    fn a_known_id_is_starred_within_a_name_but_not_within_a_longer_number() {
        assert_eq!(known("refund-12, of ticket 3120", &["12"]), "refund-**, of ticket 3120");
    }

    proptest! {
        #[test]
        fn bytes_that_name_nobody_come_back_as_they_were(value in any::<Vec<u8>>()) {
            prop_assert_eq!(message(value.clone(), &|_| false), value);
        }
    }
}
