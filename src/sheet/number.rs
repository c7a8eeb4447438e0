//! A cell as a whole number. Where `12,000` could be twelve, only the rest of its column may decide.

use std::ops::RangeInclusive;

use super::cell::{Cell, pattern, quote, unwrapped};

/// What a mark before three digits means in one column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Thousands,
    Decimals,
}

/// `meaning` is asked about a comma or a point only where the cell itself leaves it open.
pub fn whole(cell: &Cell, range: RangeInclusive<i64>, meaning: impl Fn(char) -> Option<Mark>) -> Result<i64, String> {
    let number = match cell {
        Cell::Number(number) | Cell::FormattedNumber(number) if number.fract() == 0.0 => *number as i64,
        Cell::Number(number) | Cell::FormattedNumber(number) => return Err(format!("{number} is not a whole number")),
        Cell::Text(text) if text.is_empty() => return Err("is empty".into()),
        Cell::Text(text) => {
            text.parse().or_else(|_| spelled(text, meaning).map_err(|cause| format!("{} {cause}", quote(text))))?
        }
        other => return Err(format!("is {}, not a number", other.kind())),
    };
    if !range.contains(&number) {
        return Err(format!("{number} is not from {} to {}", range.start(), range.end()));
    }
    Ok(number)
}

/// A whole number with zeros after its decimal mark, or with its thousands marked beyond doubt.
fn spelled(text: &str, meaning: impl Fn(char) -> Option<Mark>) -> Result<i64, &'static str> {
    const AMBIGUOUS: &str = "is ambiguous, since the mark may be for thousands or for decimals: write plain digits";
    let (sign, unsigned) = split_sign(text);
    let (whole, decimals) = match open_mark(unsigned) {
        Some(mark) => match meaning(mark).ok_or(AMBIGUOUS)? {
            Mark::Thousands => (unsigned, ""),
            Mark::Decimals => unsigned.split_once(mark).unwrap_or_default(),
        },
        None => split_decimals(unsigned).ok_or("is not a whole number in plain digits")?,
    };
    if decimals.bytes().skip_while(|byte| b".,".contains(byte)).any(|digit| digit != b'0') {
        return Err("is not a whole number");
    }
    let digits: String = whole.chars().filter(char::is_ascii_digit).collect();
    digits.parse().map(|number: i64| sign * number).map_err(|_| "is too large")
}

fn split_sign(text: &str) -> (i64, &str) {
    let text = unwrapped(text).unwrap_or(text);
    match text.strip_prefix(['-', '\u{2212}']) {
        Some(unsigned) => (-1, unsigned),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The mark of a number such as `12,000` or `1.500`.
fn open_mark(unsigned: &str) -> Option<char> {
    let is_open = pattern!(r"^[1-9][0-9]{0,2}[.,][0-9]{3}$").is_match(unsigned);
    unsigned.chars().nth_back(3).filter(|_| is_open)
}

/// The whole part, and the decimals with their mark before them.
fn split_decimals(unsigned: &str) -> Option<(&str, &str)> {
    let number = pattern!(
        r"(?x)^(?: ([0-9]+) (?:[.,][0-9]*)?
             | ([0-9]{1,3}(?:[\s'’][0-9]{3})+) (?:[.,][0-9]*)?
             | ([0-9]{1,3}(?:,[0-9]{3})+) (?:\.[0-9]*)?
             | ([0-9]{1,3}(?:\.[0-9]{3})+) (?:,[0-9]*)? )$"
    );
    let whole = number.captures(unsigned)?.iter().skip(1).flatten().next()?;
    Some(unsigned.split_at(whole.end()))
}

/// What the cells of one column show about its commas and points.
#[derive(Default)]
pub struct Evidence {
    comma: Uses,
    point: Uses,
    /// A number below 1,000 with no decimals, so the column is not formatted to three of them.
    has_plain_small: bool,
    /// A number from 1,000 up with no mark for its thousands.
    has_plain_large: bool,
}

#[derive(Default)]
struct Uses {
    for_thousands: bool,
    for_decimals: bool,
    for_three_decimals: bool,
    /// Such as `1,250`: a spreadsheet writes that zero among decimals only if it writes three in every cell.
    open_with_last_zero: bool,
    /// Such as `1,250`, which as a fraction could be no XP.
    open_and_not_round: bool,
}

impl Evidence {
    pub fn add(&mut self, cell: &Cell) {
        let Cell::Text(text) = cell else { return };
        let (_, unsigned) = split_sign(text);
        if let Some(mark) = open_mark(unsigned) {
            let uses = if mark == ',' { &mut self.comma } else { &mut self.point };
            uses.open_with_last_zero |= unsigned.ends_with('0');
            uses.open_and_not_round |= !unsigned.ends_with("000");
        } else if let Some((whole, decimals)) = split_decimals(unsigned) {
            self.has_plain_small |= whole.len() <= 3 && decimals.is_empty();
            self.has_plain_large |= whole.len() > 3 && whole.bytes().all(|byte| byte.is_ascii_digit());
            for (mark, uses) in [(',', &mut self.comma), ('.', &mut self.point)] {
                uses.for_thousands |= whole.contains(mark);
                uses.for_decimals |= decimals.starts_with(mark);
                uses.for_three_decimals |= decimals.starts_with(mark) && decimals.len() == 4;
            }
        }
    }

    /// `None` if the column shows nothing, or shows both.
    pub fn meaning(&self, mark: char) -> Option<Mark> {
        let (uses, other) = if mark == ',' { (&self.comma, &self.point) } else { (&self.point, &self.comma) };
        let only_thousands_fit = self.has_plain_small
            && !self.has_plain_large
            && uses.open_with_last_zero
            && uses.open_and_not_round
            && !(other.open_with_last_zero || other.open_and_not_round);
        let for_thousands = uses.for_thousands || other.for_decimals || only_thousands_fit;
        match (for_thousands, uses.for_decimals || other.for_thousands) {
            (true, false) => Some(Mark::Thousands),
            (false, true) if uses.for_three_decimals => Some(Mark::Decimals),
            _ => None,
        }
    }
}
