//! One cell as a number or an id. What a spreadsheet may have changed is refused, never guessed.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use crate::ledger::IdError;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Without the space around it.
    Text(String),
    Number(f64),
    /// Says what it is instead.
    Other(&'static str),
}

impl Cell {
    pub fn text(text: &str) -> Self {
        Self::Text(text.trim().to_owned())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }
}

macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
        &PATTERN
    }};
}

pub fn whole(cell: &Cell, range: RangeInclusive<i64>) -> Result<i64, String> {
    let number = match cell {
        Cell::Number(number) if number.fract() == 0.0 => *number as i64,
        Cell::Number(number) => return Err(format!("{number} is not a whole number")),
        Cell::Text(text) if text.is_empty() => return Err("is empty".into()),
        Cell::Text(text) => {
            text.parse().or_else(|_| spelled(text).map_err(|cause| format!("{} {cause}", quote(text))))?
        }
        Cell::Other(what) => return Err(format!("is {what}, not a number")),
    };
    if !range.contains(&number) {
        return Err(format!("{number} is not from {} to {}", range.start(), range.end()));
    }
    Ok(number)
}

/// A whole number with zeros after its decimal mark, or with its thousands marked beyond doubt.
fn spelled(text: &str) -> Result<i64, &'static str> {
    let negative = text.strip_prefix(['-', '\u{2212}']);
    let unsigned = negative.or(text.strip_prefix('+')).unwrap_or(text);
    if pattern!(r"^[1-9][0-9]{0,2}[.,][0-9]{3}$").is_match(unsigned) {
        return Err("is ambiguous, since the mark may be for thousands or for decimals: write plain digits");
    }
    let grouped = pattern!(
        r"(?x)^(?: ([0-9]+) (?:[.,]([0-9]*))?
             | ([0-9]{1,3}(?:[\s'’][0-9]{3})+) (?:[.,]([0-9]*))?
             | ([0-9]{1,3}(?:,[0-9]{3})+) (?:\.([0-9]*))?
             | ([0-9]{1,3}(?:\.[0-9]{3})+) (?:,([0-9]*))? )$"
    );
    let parts = grouped.captures(unsigned).ok_or("is not a whole number in plain digits")?;
    let mut parts = parts.iter().skip(1).flatten().map(|part| part.as_str());
    let digits: String = parts.next().unwrap_or_default().chars().filter(char::is_ascii_digit).collect();
    if parts.any(|decimals| decimals.bytes().any(|digit| digit != b'0')) {
        return Err("is not a whole number");
    }
    let number: i64 = digits.parse().map_err(|_| "is too large")?;
    Ok(if negative.is_some() { -number } else { number })
}

pub fn id<T: FromStr<Err = IdError>>(cell: &Cell) -> Result<T, String> {
    const FIX: &str = "format the column as text, and enter the ids again";
    // A spreadsheet keeps 15 digits of a number, and turns the rest into zeros.
    const EXACT_BELOW: f64 = 1e15;
    let parsed = match cell {
        Cell::Number(number) if number.fract() == 0.0 && number.abs() < EXACT_BELOW => number.to_string().parse(),
        Cell::Number(number) => {
            return Err(format!("{number:E} is an id that a spreadsheet has turned into a number: {FIX}"));
        }
        Cell::Text(text)
            if pattern!(r"^[0-9]+(?:(?:[.,][0-9]+)?[Ee]\+[0-9]+|[.,][0-9]+E[0-9]+|[.,]0+)$").is_match(text) =>
        {
            return Err(format!("{} is an id that a spreadsheet has turned into a number: {FIX}", quote(text)));
        }
        Cell::Text(text) if pattern!(r"^#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$").is_match(text) => {
            return Err(format!("{text} is a formula's error, not an id"));
        }
        Cell::Text(text) => text.parse(),
        Cell::Other(what) => return Err(format!("is {what}, not an id: {FIX}")),
    };
    parsed.map_err(|error| format!("the id {error}"))
}

fn quote(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(40)])
}
