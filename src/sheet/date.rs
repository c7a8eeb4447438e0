//! A date or a time in a cell, as spreadsheets spell them. One with no zone is in UTC.

use chrono::{NaiveDate, NaiveTime};

use super::cell::{Cell, pattern, quote};
use crate::primitives::Time;

const EXAMPLE: &str = "2026-03-02 or 2026-03-02 14:00";
const DAY_FORMATS: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
];
const CLOCK_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// `None` for an empty cell.
pub fn time(cell: &Cell) -> Result<Option<Time>, String> {
    let text = match cell {
        _ if cell.is_empty() => return Ok(None),
        Cell::Text(text) | Cell::Date(text) => text,
        Cell::Number(number) => return Err(format!("{number} is not a date, such as {EXAMPLE}")),
        other => return Err(format!("is {}, not a date such as {EXAMPLE}", other.kind())),
    };
    let mut readings = Time::with_zone(text).map_or_else(|| readings_without_zone(text), |time| vec![time]);
    // A year of two digits reads as one before 1970, which is the least time.
    readings.retain(|time| *time > Time::MIN);
    readings.dedup();
    match readings[..] {
        [time] => Ok(Some(time)),
        [] => Err(format!("{} is not a date, such as {EXAMPLE}", quote(text))),
        _ => Err(format!("{} could have the day or the month first: write it as {EXAMPLE}", quote(text))),
    }
}

fn readings_without_zone(text: &str) -> Vec<Time> {
    let (day, clock) = match pattern!(r"^(.*?),?[ T]+([0-9]{1,2}:.*?)(?: UTC)?$").captures(text) {
        Some(parts) => parts.extract::<2>().1.into(),
        None => (text, "00:00"),
    };
    let Some(clock) = CLOCK_FORMATS.iter().find_map(|format| NaiveTime::parse_from_str(clock, format).ok()) else {
        return Vec::new();
    };
    let days = DAY_FORMATS.iter().filter_map(|format| NaiveDate::parse_from_str(day, format).ok());
    days.map(|day| Time::from_millis(day.and_time(clock).and_utc().timestamp_millis())).collect()
}
