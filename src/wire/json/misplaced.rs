//! Catches XP under a key that is not read. Counted as zero, it could never be put right: the lowest copy wins.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Document;
use super::object::spells;
use crate::wire::{Reason, Rejection, v1};

/// A key with one of these words holds an amount, wherever it is.
const XP_WORDS: [&str; 5] = ["xp", "exp", "experience", "amount", "amt"];
/// So does one with these, within an award.
const AWARD_WORDS: [&str; 12] =
    ["points", "pts", "value", "gain", "gained", "earned", "delta", "award", "awarded", "reward", "quantity", "qty"];
/// A key such as `xp_multiplier` is about XP, but is no amount of it.
const OTHER_WORDS: [&str; 9] = ["id", "at", "version", "level", "multiplier", "factor", "rate", "cap", "type"];

/// Refuses a message in which no award has an amount while an unknown key plainly holds one.
/// `awards` are those read from `value`. An award that only lacks `xp` is proto3's way to write zero.
pub fn check_for_misplaced_xp(value: &[u8], awards: &[v1::Award]) -> Result<(), Rejection> {
    if awards.iter().any(|award| award.xp != 0) {
        return Ok(());
    }
    let Ok(message) = serde_json::from_str::<Value>(&Document::new(value).text) else { return Ok(()) };
    let lists = fields(&message).filter(|(key, _)| spells(key, "awards")).filter_map(|(_, list)| list.as_array());
    let awards: Vec<&Value> = lists.flatten().collect();
    if awards.iter().flat_map(|award| fields(award)).any(|(key, xp)| spells(key, "xp") && !xp.is_null()) {
        return Ok(());
    }
    let in_award = |(index, award)| Some(format!("awards[{index}]{}", path_to_amount(award, &AWARD_WORDS)?));
    let anywhere = || Some(path_to_amount(&message, &[])?.trim_start_matches('.').to_owned());
    match awards.into_iter().enumerate().find_map(in_award).or_else(anywhere) {
        Some(path) => {
            let message = format!("no award has xp, but {path} holds an amount: send it as awards[].xp");
            Err(Rejection::new(Reason::XpMissing, message))
        }
        None => Ok(()),
    }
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
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("XP|[A-Z]?[a-z]+|[A-Z]+").expect("a valid pattern"));
    let has = |words: &[&str]| {
        WORD.find_iter(key).any(|found| words.iter().any(|word| word.eq_ignore_ascii_case(found.as_str())))
    };
    // `xPGained` and `totalxp` do not split into their words.
    let lower = key.to_ascii_lowercase();
    (lower.starts_with("xp") || lower.ends_with("xp") || has(&XP_WORDS) || has(more_words)) && !has(&OTHER_WORDS)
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
