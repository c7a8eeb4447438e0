//! Catches XP under a key that is not read. Counted as zero, it could never be put right: the lowest copy wins.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::JsonText;
use super::object::spells;
use crate::wire::{Reason, Rejection, v1};

/// A key with one of these words holds an amount, wherever it is.
const XP_WORDS: [&str; 5] = ["xp", "exp", "experience", "amount", "amt"];
/// So does one with these, within an award.
const AWARD_WORDS: [&str; 12] =
    ["points", "pts", "value", "gain", "gained", "earned", "delta", "award", "awarded", "reward", "quantity", "qty"];
/// A key such as `xp_multiplier` or `slot` holds a number that is no amount of XP.
const OTHER_WORDS: [&str; 16] = [
    "id",
    "at",
    "version",
    "level",
    "multiplier",
    "factor",
    "rate",
    "cap",
    "type",
    "slot",
    "index",
    "seat",
    "team",
    "rank",
    "position",
    "expires",
];
/// The fields of an award that are read.
const AWARD_FIELDS: [&str; 4] = ["player_id", "mini_id", "xp", "paid_level"];

/// Refuses a message if an award lacks `xp` while an unknown key may hold its amount. `awards` are those read from
/// `value`. An award that only lacks `xp` is proto3's way to write zero.
pub fn check_for_misplaced_xp(value: &[u8], awards: &[v1::Award]) -> Result<(), Rejection> {
    if !awards.is_empty() && awards.iter().all(|award| award.xp != 0) {
        return Ok(());
    }
    let Ok(message) = serde_json::from_str::<Value>(&JsonText::new(value).text) else { return Ok(()) };
    let lists = fields(&message).filter(|(key, _)| spells(key, "awards")).filter_map(|(_, list)| list.as_array());
    let written: Vec<&Value> = lists.flatten().collect();
    let problem = match amount_in_an_award(&written) {
        Some((index, path)) => format!(
            "awards[{index}] has no xp, and awards[{index}]{path} holds a number: send the amount as xp, even if it is 0"
        ),
        None if written.iter().any(|award| has_xp(award)) => return Ok(()),
        None => {
            let Some(path) = amount_outside_the_awards(&message, awards) else { return Ok(()) };
            format!("no award has xp, but {} holds an amount: send it as awards[].xp", path.trim_start_matches('.'))
        }
    };
    Err(Rejection::new(Reason::XpMissing, problem))
}

/// The first award without `xp` that may have its amount under another key, and the path to that key.
fn amount_in_an_award(awards: &[&Value]) -> Option<(usize, String)> {
    // A key that another award has beside its `xp` is a field of the game's own, unless its name says otherwise.
    let beside_xp: HashSet<&String> =
        awards.iter().filter(|award| has_xp(award)).flat_map(|award| fields(award)).map(|(key, _)| key).collect();
    awards.iter().enumerate().filter(|(_, award)| !has_xp(award)).find_map(|(index, award)| {
        let path = path_to_amount(award, &AWARD_WORDS).or_else(|| path_to_any_number(award, &beside_xp))?;
        Some((index, path))
    })
}

fn amount_outside_the_awards(message: &Value, awards: &[v1::Award]) -> Option<String> {
    let named = path_to_amount(message, &[]);
    if named.is_some() || !awards.is_empty() {
        return named;
    }
    // The list of awards itself may have another name.
    let is_an_award =
        |value: &Value| ["player_id", "mini_id"].iter().all(|name| fields(value).any(|(key, _)| spells(key, name)));
    let in_award = |value: &Value| is_an_award(value).then(|| path_to_any_number(value, &HashSet::new()))?;
    let in_list = |(key, list): (&String, &Value)| {
        let mut items = list.as_array()?.iter().enumerate();
        items.find_map(|(index, item)| Some(format!("{key}[{index}]{}", in_award(item)?)))
    };
    in_award(message).or_else(|| fields(message).find_map(in_list))
}

fn has_xp(award: &Value) -> bool {
    fields(award).any(|(key, xp)| spells(key, "xp") && !xp.is_null())
}

/// To a number other than 0 under a key that is not read, not among `explained`, and not named as something else.
fn path_to_any_number(object: &Value, explained: &HashSet<&String>) -> Option<String> {
    fields(object).find_map(|(key, value)| {
        if AWARD_FIELDS.iter().any(|name| spells(key, name)) || explained.contains(key) || has_word(key, &OTHER_WORDS) {
            return None;
        }
        match value {
            Value::Object(_) => Some(format!(".{key}{}", path_to_any_number(value, &HashSet::new())?)),
            _ => has_number_other_than_zero(value).then(|| format!(".{key}")),
        }
    })
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The JSON reader bounds the depth at 128.
fn path_to_amount(value: &Value, more_words: &[&str]) -> Option<String> {
    if let Value::Array(items) = value {
        let in_item = |(index, item)| Some(format!("[{index}]{}", path_to_amount(item, more_words)?));
        return items.iter().enumerate().find_map(in_item);
    }
    fields(value).find_map(|(key, value)| {
        let is_here = has_number_other_than_zero(value) && names_an_amount(key, more_words);
        let below = if is_here { String::new() } else { path_to_amount(value, more_words)? };
        Some(format!(".{key}{below}"))
    })
}

fn names_an_amount(key: &str, more_words: &[&str]) -> bool {
    // `xPGained` and `totalxp` do not split into their words.
    let lower = key.to_ascii_lowercase();
    let is_about_xp = lower.starts_with("xp") || lower.ends_with("xp") || has_word(key, &XP_WORDS);
    (is_about_xp || has_word(key, more_words)) && !has_word(key, &OTHER_WORDS)
}

fn has_word(key: &str, words: &[&str]) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("XP|[A-Z]?[a-z]+|[A-Z]+").expect("a valid pattern"));
    WORD.find_iter(key).any(|found| words.iter().any(|word| word.eq_ignore_ascii_case(found.as_str())))
}

fn has_number_other_than_zero(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => text.parse().is_ok_and(f64::is_normal),
        Value::Array(items) => items.iter().any(has_number_other_than_zero),
        Value::Object(fields) => fields.values().any(has_number_other_than_zero),
        Value::Null | Value::Bool(_) => false,
    }
}
