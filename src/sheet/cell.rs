//! One cell, and the id in it. What a spreadsheet may have changed is refused, never guessed.

use std::str::FromStr;

use crate::primitives::{IdError, PlayerId};

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Without the space around it.
    Text(String),
    Number(f64),
    /// Its format may show it as something else, such as `000123` or `10%`. That only matters where it is text.
    FormattedNumber(f64),
    /// A formula with no stored result.
    NeverCalculated,
    Truth(bool),
    /// A workbook's date or time, in the order of ISO 8601.
    Date(String),
    /// Says what it is instead.
    Other(&'static str),
}

impl Cell {
    /// For a message that says what a cell is, when it should be something else.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Number(_) => "a number",
            Self::FormattedNumber(_) => "a number that its format may show as something else",
            Self::NeverCalculated => "a formula that was never calculated",
            Self::Truth(_) => "true or false",
            Self::Date(_) => "a date or time",
            Self::Other(what) => what,
        }
    }

    pub fn text(text: &str) -> Self {
        Self::Text(text.trim().to_owned())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }
}

macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &PATTERN
    }};
}
pub(super) use pattern;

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
        Cell::Text(text) => match unwrapped(text) {
            Some(id) => id.replace("\"\"", "\"").parse(),
            None if unguarded(text) != text => unguarded(text).parse(),
            None => check_bare(text).map(|()| text.parse())?,
        },
        other => return Err(format!("is {}, not an id: {FIX}", other.kind())),
    };
    parsed.map_err(|error| format!("the id {error}"))
}

/// With the apostrophe that stops a spreadsheet from taking text for a formula, if it needs one.
pub fn guarded(text: &str) -> String {
    format!("{}{text}", if needs_a_guard(text) { "'" } else { "" })
}

/// The reverse of [`guarded`].
pub fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_a_guard(rest)).unwrap_or(text)
}

/// Text that looks guarded gets a guard too, so that taking one off is never wrong.
fn needs_a_guard(text: &str) -> bool {
    pattern!(r"^'*\s*[=+@-]").is_match(text)
}

/// The cell that [`id`] reads as this id, for a sheet that is meant to come back.
pub fn id_cell(text: &str) -> String {
    let bare = guarded(text);
    let reads_back = id::<PlayerId>(&Cell::text(&bare)).is_ok_and(|read| read.as_str() == text);
    if reads_back { bare } else { format!("=\"{}\"", text.replace('"', "\"\"")) }
}

/// The text of `="007"`, which is how exporters keep a spreadsheet from making a number of it.
pub fn unwrapped(text: &str) -> Option<&str> {
    let inner = text.strip_prefix("=\"")?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then_some(inner)
}

/// Refuses the other things that exporters put around an id, since each could also be a part of it.
fn check_bare(text: &str) -> Result<(), String> {
    let cause = if text.contains(['\r', '\n', '\t']) {
        "has several lines or columns, and so may be several ids"
    } else if pattern!(r#"^=(?:["0-9]|[A-Za-z.]+\(|\$?[A-Z]{1,3}\$?[0-9]+$)"#).is_match(text) {
        "is a formula"
    } else if pattern!(r#"^(?:".*"|'.*'|“.*”|‘.*’)$"#).is_match(text) {
        "has quotes around it"
    } else if pattern!(r"^['`](?:[=+@-]|[0-9]+$)").is_match(text) {
        "starts with a spreadsheet's mark for text"
    } else if pattern!(r"^[1-9][0-9]{0,2}(?:,[0-9]{3})+$").is_match(text) {
        "has been formatted as a number"
    } else if pattern!(r"^\p{Cf}|[\x{200b}\x{200e}\x{200f}\x{202c}\x{2060}\x{2069}\x{feff}]$").is_match(text) {
        "has an invisible character at one end"
    } else {
        return Ok(());
    };
    Err(format!("{} {cause}: write the id alone, or as =\"ID\" if all of this is the id", quote(text)))
}

pub fn quote(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(40)])
}
