//! What has arrived from each source in the last day, and whether one has gone quiet against its own past.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::ports::TRAFFIC_PERIOD;
use crate::ports::{Result, Store};
use crate::primitives::Time;

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
const SHORTEST_SILENCE: Duration = Duration::from_secs(600);
/// A source that has sent less than these two says too little about its habits.
const FEWEST_PERIODS: usize = 3;
const FEWEST_AWARDS_IN_ITS_LAST_HOUR: u64 = 300;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RecentTraffic {
    /// Each source's periods of five minutes in which anything arrived, oldest first.
    pub sources: BTreeMap<String, Vec<TrafficPeriod>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TrafficPeriod {
    pub from: Time,
    /// Repeats included.
    pub awards: u64,
    /// The longest time from an event to its arrival.
    pub lateness_seconds: f64,
}

pub async fn read<S: Store>(store: &S, now: Time) -> Result<RecentTraffic> {
    let since = now.before(DAY);
    let (yesterday, today) = futures::try_join!(store.traffic(since.day()), store.traffic(since.day().plus(1)))?;
    let mut recent = RecentTraffic::default();
    for ((from, source), arrivals) in yesterday.into_iter().chain(today).filter(|((from, _), _)| *from >= since) {
        let period = TrafficPeriod { from, awards: arrivals.awards, lateness_seconds: arrivals.lateness.as_secs_f64() };
        recent.sources.entry(source).or_default().push(period);
    }
    Ok(recent)
}

/// Whether a source that was busy has been silent for twice as long as at any other time in these periods.
pub fn has_gone_quiet(periods: &[TrafficPeriod], last_heard: Time, now: Time) -> bool {
    let silences = periods.windows(2).map(|pair| pair[1].from.since(pair[0].from).saturating_sub(TRAFFIC_PERIOD));
    let last_hour = periods.iter().filter(|period| last_heard.since(period.from) <= HOUR);
    periods.len() >= FEWEST_PERIODS
        && last_hour.map(|period| period.awards).sum::<u64>() >= FEWEST_AWARDS_IN_ITS_LAST_HOUR
        && now.since(last_heard) >= SHORTEST_SILENCE.max(2 * silences.max().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_quiet_only_against_its_own_past() {
        let minute = |number: i64| Time::from_millis(number * 60_000);
        let is_quiet = |minutes: &[i64], awards: u64, now: i64| {
            let period = |from: &i64| TrafficPeriod { from: minute(*from), awards, lateness_seconds: 0.0 };
            has_gone_quiet(&Vec::from_iter(minutes.iter().map(period)), minute(100), minute(now))
        };
        assert!(is_quiet(&[90, 95, 100], 500, 116));
        assert!(!is_quiet(&[90, 95, 100], 500, 105), "too soon to say");
        assert!(!is_quiet(&[90, 95, 100], 5, 116), "it was never busy");
        assert!(!is_quiet(&[100], 5000, 116), "one batch is no habit");
        assert!(!is_quiet(&[40, 70, 100], 500, 130), "it sends in batches");
        assert!(is_quiet(&[40, 70, 100], 500, 160));
    }
}
