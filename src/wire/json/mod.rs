//! Matches and grants in JSON: the proto3 mapping, and what other serializers write where it can mean only one thing.

mod message;
mod misplaced;
mod object;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::Display;

pub use misplaced::check_for_misplaced_xp;
pub(super) use object::spells;
use object::{Field, Shape};
use prost_types::Timestamp;

use super::{Reason, Rejection, v1};
use crate::ledger::Kind;
use crate::primitives::Time;

const MATCH: Shape<6> = Shape {
    expected: "an object with match_id, ended_at and awards",
    names: ["match_id", "ended_at", "awards", "datacenter", "mode", "build"],
    camel_case_names: ["matchId", "endedAt", "awards", "datacenter", "mode", "build"],
    shortest_list: 5,
};
const GRANT: Shape<5> = Shape {
    expected: "an object with grant_id, granted_at and awards",
    names: ["grant_id", "granted_at", "awards", "reason", "author"],
    camel_case_names: ["grantId", "grantedAt", "awards", "reason", "author"],
    shortest_list: 5,
};

pub fn read_match(value: &[u8]) -> Result<v1::MatchEnded, Rejection> {
    let document = JsonText::new(value);
    let read = message::read(&document.text, &MATCH, |award| document.award(award, Kind::Match));
    let ([match_id, ended_at, _, datacenter, mode, build], awards) = read.map_err(undecodable)?;
    Ok(v1::MatchEnded {
        match_id: document.id(match_id).map_err(undecodable)?,
        ended_at: time(ended_at)?,
        awards,
        datacenter: document.label(datacenter).map_err(undecodable)?,
        mode: document.label(mode).map_err(undecodable)?,
        // A field that was added after the first release never refuses a match, because a game may already send
        // that name with another type.
        build: document.label(build).unwrap_or_default(),
    })
}

pub fn read_grant(value: &[u8]) -> Result<v1::XpGranted, Rejection> {
    let document = JsonText::new(value);
    let read = message::read(&document.text, &GRANT, |award| document.award(award, Kind::Grant));
    let ([grant_id, granted_at, _, reason, author], awards) = read.map_err(undecodable)?;
    Ok(v1::XpGranted {
        grant_id: document.id(grant_id).map_err(undecodable)?,
        granted_at: time(granted_at)?,
        awards,
        reason: document.label(reason).map_err(undecodable)?,
        author: document.label(author).map_err(undecodable)?,
        purpose: String::new(),
    })
}

pub fn starts_an_object(value: &[u8]) -> bool {
    unframed(value).trim_ascii_start().starts_with(b"{")
}

/// Without Confluent's framing, which is a zero and four bytes of schema id, and without a byte order mark.
pub(super) fn unframed(value: &[u8]) -> &[u8] {
    let bare = if let [0, _, _, _, _, rest @ ..] = value { rest } else { value };
    bare.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bare)
}

fn undecodable(problem: impl Display) -> Rejection {
    Rejection::new(Reason::Undecodable, format_args!("JSON: {problem}"))
}

struct JsonText<'a> {
    /// Bytes that are not UTF-8 are replaced, because they do no harm in a field that is not read.
    text: Cow<'a, str>,
}

impl<'a> JsonText<'a> {
    fn new(value: &'a [u8]) -> Self {
        let bare = unframed(value);
        // The strict check is several times faster, and nearly always passes.
        Self { text: str::from_utf8(bare).map_or_else(|_| String::from_utf8_lossy(bare), Cow::Borrowed) }
    }

    fn award(&self, [player, mini, xp, paid_level]: [Field<'_>; 4], kind: Kind) -> Result<v1::Award, String> {
        Ok(v1::Award {
            player_id: self.id(player)?,
            mini_id: self.id(mini)?,
            xp: xp.read(|json| whole(json, "a whole number of 32 bits"))?.unwrap_or_default(),
            paid_level: if kind == Kind::Grant { paid_level.read(|json| whole(json, "a level"))? } else { None },
        })
    }

    /// An integer is its digits, however many. Any other number may have been rounded on the way.
    fn id(&self, field: Field<'_>) -> Result<String, String> {
        let id = field.read(|json| match json.as_bytes() {
            [b'"', ..] => self.string(json),
            [b'-' | b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => Ok(json.to_owned()),
            _ => Err(format!("must be a string or an integer in plain digits, not {json}")),
        });
        Ok(id?.unwrap_or_default())
    }

    fn label(&self, field: Field<'_>) -> Result<String, String> {
        let label = field.read(|json| match json.as_bytes() {
            [b'"', ..] => self.string(json),
            [b'-' | b'0'..=b'9', ..] => Ok(json.to_owned()),
            _ => Err(format!("must be a string or a number, not {json}")),
        });
        match label {
            // `"Mode": {...}` is a field of the game's own, and no reason to hold back XP.
            Err(_) if !field.is_standard() => Ok(String::new()),
            label => Ok(label?.unwrap_or_default()),
        }
    }

    /// `json` is a valid string, with its quotes.
    fn string(&self, json: &str) -> Result<String, String> {
        if matches!(self.text, Cow::Owned(_)) && json.contains(char::REPLACEMENT_CHARACTER) {
            return Err("is not UTF-8".to_owned());
        }
        if !json.contains('\\') {
            return Ok(json[1..json.len() - 1].to_owned());
        }
        serde_json::from_str(json).map_err(|_| format!("{json} has half of a surrogate pair"))
    }
}

fn time(field: Field<'_>) -> Result<Option<Timestamp>, Rejection> {
    let read = |json| {
        let time = serde_json::from_str::<String>(json).ok().and_then(|text| Time::with_zone(&text));
        let example = "2026-03-02T14:00:00Z";
        time.ok_or_else(|| format!("must be a time with a zone, such as {example:?}, not {json}"))
    };
    let time = field.read(read).map_err(|problem| Rejection::new(Reason::BadTime, problem))?;
    Ok(time.map(super::timestamp))
}

/// The mapping allows `5`, `5.0`, `5e0` and `"5"`. Every 32-bit integer is exact as a float.
fn whole<T: TryFrom<i64>>(json: &str, expected: &str) -> Result<T, String> {
    let number: Option<f64> = json.parse().ok().or_else(|| serde_json::from_str::<String>(json).ok()?.parse().ok());
    let whole = number.filter(|number| number.fract() == 0.0).and_then(|number| T::try_from(number as i64).ok());
    whole.ok_or_else(|| format!("{json} is not {expected}"))
}
