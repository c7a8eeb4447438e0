//! Each datacenter's throughput and lateness over the last day.

use std::iter::successors;
use std::time::Duration;

use maud::{Markup, html};

use super::chart::{self, Along, Series};
use super::widgets::empty;
use crate::ops::traffic::{RecentTraffic, TRAFFIC_PERIOD, TrafficPeriod};
use crate::primitives::Time;
use crate::wire::input::Source;

pub const PART: &str = "/console/parts/traffic";
const COLOURS: [&str; 6] = ["after", "second", "third", "fourth", "taken", "before"];
const UNITS: [(&str, f64); 4] = [("seconds", 1.0), ("minutes", 60.0), ("hours", 3600.0), ("days", 86_400.0)];
const SHOWN_AT_LEAST: Duration = Duration::from_secs(3600);

pub fn charts(RecentTraffic { sources }: &RecentTraffic, now: Time) -> Markup {
    let datacenters = || sources.iter().filter(|(name, _)| *name != Source::GRANTS);
    let Some(first) = datacenters().filter_map(|(_, periods)| periods.first()).map(|period| period.from).min() else {
        return empty("No matches in the last day", "Each datacenter's awards and lateness will be drawn here.");
    };
    let first = first.min(now.before(SHOWN_AT_LEAST).floor(TRAFFIC_PERIOD));
    let starts = successors(Some(first), |start| Some(start.after(TRAFFIC_PERIOD))).take_while(|start| *start <= now);
    let starts = Vec::from_iter(starts);
    let labels =
        Vec::from_iter(starts.iter().map(|start| start.to_string().get(11..16).unwrap_or_default().to_owned()));

    let series = |value: &dyn Fn(&TrafficPeriod) -> f64| {
        let values = |periods: &[TrafficPeriod]| {
            let at = |start: &Time| periods.binary_search_by_key(start, |period| period.from).ok();
            starts.iter().map(|start| at(start).map_or(0, |index| value(&periods[index]).round() as i64)).collect()
        };
        let coloured = datacenters().zip(COLOURS.into_iter().cycle());
        Vec::from_iter(coloured.map(|((name, periods), class)| Series { class, name, values: values(periods) }))
    };
    // The last period is not over yet.
    let minutes = |period: &TrafficPeriod| (now.since(period.from).min(TRAFFIC_PERIOD).as_secs_f64() / 60.0).max(0.25);
    let worst =
        datacenters().flat_map(|(_, periods)| periods).map(|period| period.lateness_seconds).fold(0.0, f64::max);
    let (unit, seconds) = UNITS.into_iter().rfind(|(_, seconds)| worst >= 10.0 * seconds).unwrap_or(UNITS[0]);
    html! {
        div.columns {
            (chart::lines("Awards a minute", Along::Labels(&labels), &series(&|period| period.awards as f64 / minutes(period))))
            (chart::lines(&format!("Worst lateness, in {unit}"), Along::Labels(&labels), &series(&|period| period.lateness_seconds / seconds)))
        }
    }
}
