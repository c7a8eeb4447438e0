//! Instants, UTC days, and the periods that sums are kept for.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DAY_MS: i64 = 86_400_000;

/// Whole milliseconds, as Cassandra keeps them, between 1970 and the end of 9999.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(253_402_300_799_999);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::MIN.0, Self::MAX.0))
    }

    /// RFC 3339, or any other form of ISO 8601 that has a zone. jiff reads both, but it puts a leap second in the day
    /// before the one that ledgers hold it in, and a replay would then count that match twice.
    pub fn with_zone(text: &str) -> Option<Self> {
        let rfc_3339 = DateTime::parse_from_rfc3339(text).map(|time| time.timestamp_millis());
        rfc_3339.or_else(|_| text.parse().map(jiff::Timestamp::as_millisecond)).ok().map(Self::from_millis)
    }

    /// For a column of a table, whose reader takes the format of the first row for that of all.
    pub fn with_millis(self) -> String {
        self.utc().to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    /// The start of its period of this length, counted from 1970.
    pub fn floor(self, period: Duration) -> Self {
        Self(self.0 - self.0 % (period.as_millis() as i64).max(1))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn day(self) -> Day {
        Day((self.0 / DAY_MS) as i32)
    }

    /// The next millisecond, which ends a range that includes this one.
    pub fn next(self) -> Self {
        Self::from_millis(self.0 + 1)
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }

    pub fn after(self, time: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(i64::try_from(time.as_millis()).unwrap_or(i64::MAX)))
    }

    pub fn before(self, time: Duration) -> Self {
        Self::from_millis(self.0 - i64::try_from(time.as_millis()).unwrap_or(i64::MAX))
    }

    /// The cutoff that an event at this time makes due: a day leaves the tail `grace` after its end.
    pub fn due_cutoff(self, grace: Duration) -> Day {
        self.before(grace).day()
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("is not a time with a zone, such as 2026-03-02T14:00:00Z, or a date, such as 2026-03-02")]
    Unreadable,
    #[error("has a space before its zone: in a URL, write the + as %2B")]
    BarePlus,
}

impl FromStr for Time {
    type Err = TimeError;

    /// A time with a zone, or a date, which means its first instant in UTC.
    fn from_str(text: &str) -> Result<Self, TimeError> {
        let midnight = |date: NaiveDate| Self::from_millis(date.and_time(NaiveTime::MIN).and_utc().timestamp_millis());
        // Without the check of length, 01-02-03 would be a day of the year 1.
        let date = || text.parse().ok().filter(|_| text.len() == 10).map(midnight);
        let with_a_plus = || text.rsplit_once(' ').and_then(|(time, zone)| Self::with_zone(&format!("{time}+{zone}")));
        Self::with_zone(text)
            .or_else(date)
            .ok_or_else(|| with_a_plus().map_or(TimeError::Unreadable, |_| TimeError::BarePlus))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// A UTC day. As a cutoff, it stands for the midnight that starts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(i32);

impl Day {
    /// From the number of days since 1970-01-01.
    pub fn from_number(number: i32) -> Self {
        Time::from_millis(i64::from(number) * DAY_MS).day()
    }

    pub fn number(self) -> i32 {
        self.0
    }

    /// Stops at either end of time.
    pub fn plus(self, days: i32) -> Self {
        Self::from_number(self.0.saturating_add(days))
    }

    /// Each day from this one up to, and not including, `end`.
    pub fn up_to(self, end: Self) -> impl Iterator<Item = Self> {
        (self.0..end.0).map(Self)
    }

    pub fn start(self) -> Time {
        Time(i64::from(self.0) * DAY_MS)
    }

    pub fn end(self) -> Time {
        Time::from_millis(self.start().0 + DAY_MS)
    }

    /// Spans that cover these rising days. Days within a week share one, since a second read would
    /// cost more than the rows between them.
    pub fn spans(days: impl Iterator<Item = Self>) -> Vec<Range<Time>> {
        let days: Vec<Self> = days.collect();
        days.chunk_by(|day, next| next.0 - day.0 <= 7).map(|run| run[0].start()..run[run.len() - 1].end()).collect()
    }

    pub fn period(self) -> Period {
        let date = self.start().utc();
        Period(date.year() * 10_000 + (date.month() * 100 + date.day()) as i32)
    }
}

/// A year, month or day, written as 2026, 202603 or 20260302. Years hang under [`Period::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub i32);

impl Period {
    pub const ALL: Self = Self(0);

    pub fn parent(self) -> Self {
        if self.0 < 10_000 { Self::ALL } else { Self(self.0 / 100) }
    }

    /// This period and those that hold it, up to its year.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |period| Some(period.parent())).take_while(|period| *period != Self::ALL)
    }

    /// Whether all of it lies before this day.
    pub fn is_before(self, day: Day) -> bool {
        day.period().lineage().any(|own| own.tier() == self.tier() && self < own)
    }

    pub fn is_a_day(self) -> bool {
        self.tier() == Self::TIER_OF_DAYS
    }

    const TIER_OF_DAYS: usize = 3;

    /// 1 for a year, 2 for a month and 3 for a day.
    fn tier(self) -> usize {
        self.lineage().count()
    }

    /// `None` unless this is a real year, month or day.
    pub fn first_day(self) -> Option<Day> {
        let day = (self.tier()..Self::TIER_OF_DAYS).fold(self.0, |number, _| number * 100 + 1);
        let date = NaiveDate::from_ymd_opt(day / 10_000, (day / 100 % 100) as u32, (day % 100) as u32)?;
        Some(Time::from_millis(date.and_time(NaiveTime::MIN).and_utc().timestamp_millis()).day())
    }

    pub fn children(self) -> Range<Self> {
        if self == Self::ALL { self..Self(10_000) } else { Self(self.0 * 100)..Self(self.0 * 100 + 100) }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parent() {
            Self::ALL => write!(f, "{}", self.0),
            parent => write!(f, "{parent}-{:02}", self.0 % 100),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse().unwrap()
    }

    #[test]
    fn a_day_leaves_the_tail_once_the_grace_has_passed() {
        let hour = Duration::from_secs(3600);
        assert_eq!(at("2026-03-03T00:59:59.999Z").due_cutoff(hour).start(), at("2026-03-02"));
        assert_eq!(at("2026-03-03T01:00:00Z").due_cutoff(hour).start(), at("2026-03-03"));
        assert_eq!(at("2026-03-03").due_cutoff(Duration::MAX), Day::default());
    }

    #[test]
    fn a_time_needs_a_zone_and_is_cut_to_milliseconds() {
        assert_eq!(at("2026-03-02T16:00:00.123999+02:00").to_string(), "2026-03-02T14:00:00.123Z");
        assert_eq!(at("2026-03-02").next().to_string(), "2026-03-02T00:00:00.001Z");
        for unclear in ["2026-03-02T14:00:00", "02/03/2026", "01-02-03", ""] {
            assert_eq!(unclear.parse::<Time>(), Err(TimeError::Unreadable));
        }
        for zoned in ["2026-03-02T14:00:00+0000", "2026-03-02T15:00:00+01", "2026-03-02T14:00Z"] {
            assert_eq!(at(zoned).with_millis(), "2026-03-02T14:00:00.000Z");
        }
        assert_eq!("2026-03-02T15:00:00 01:00".parse::<Time>(), Err(TimeError::BarePlus));
    }

    #[test]
    fn days_within_a_week_share_a_span() {
        let days = ["2026-03-01", "2026-03-08", "2026-03-16"].map(|day| at(day).day());
        let spans = [at("2026-03-01")..at("2026-03-09"), at("2026-03-16")..at("2026-03-17")];
        assert_eq!(Day::spans(days.into_iter()), spans);
    }

    #[test]
    fn a_day_lies_in_its_month_and_year() {
        let day = at("2024-02-29T23:59:59Z").day();
        let lineage: Vec<_> = day.period().lineage().map(|period| period.to_string()).collect();
        assert_eq!(lineage, ["2024-02-29", "2024-02", "2024"]);
        let starts = day.period().lineage().map(|period| period.first_day().unwrap().start());
        assert_eq!(Vec::from_iter(starts), ["2024-02-29", "2024-02-01", "2024-01-01"].map(at));
        assert_eq!(day.end(), at("2024-03-01"));
        assert_eq!(day.end().since(day.start()), Duration::from_secs(86_400));
        assert_eq!(Day::from_number(day.number()), day);
        assert_eq!(Day::from_number(i32::MAX).period(), Period(99_991_231));
    }
}
