//! XP by the build of the game server. A build's name comes from input, so only a few get a series of their own. They
//! are kept here and not in the recorder, which could never drop the series of a build that has been retired.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, Instant};

use metrics_exporter_prometheus::formatting::sanitize_label_value;
use parking_lot::Mutex;

use crate::ledger::Tally;

const MOST_BUILDS: usize = 20;
/// A build that has sent nothing for this long gives up its place.
const RETIRED_AFTER: Duration = Duration::from_secs(3600);
/// Stands for every build that has no place.
const OTHERS: &str = "other";

pub static BUILDS: Mutex<Builds> = Mutex::new(Builds(BTreeMap::new()));

pub struct Builds(BTreeMap<String, Counts>);

struct Counts {
    entries: u64,
    xp: u64,
    last_seen: Instant,
}

impl Builds {
    pub fn add(&mut self, build: &str, tally: Tally, now: Instant) {
        if !self.0.contains_key(build) {
            self.0.retain(|_, counts| now.duration_since(counts.last_seen) < RETIRED_AFTER);
        }
        let label = if self.0.contains_key(build) || self.0.len() < MOST_BUILDS { build } else { OTHERS };
        let counts = self.0.entry(label.to_owned()).or_insert(Counts { entries: 0, xp: 0, last_seen: now });
        counts.entries = counts.entries.saturating_add(tally.fresh);
        counts.xp = counts.xp.saturating_add(tally.xp);
        counts.last_seen = now;
    }

    /// In Prometheus's text format.
    pub fn render(&self, deployment: &str) -> String {
        self.counter(deployment, "xpledger_build_entries_total", "Awards counted, by build.", |counts| counts.entries)
            + &self.counter(deployment, "xpledger_build_xp_total", "XP that those awards gave, by build.", |counts| {
                counts.xp
            })
    }

    fn counter(&self, deployment: &str, name: &str, help: &str, value: impl Fn(&Counts) -> u64) -> String {
        let mut text = format!("# HELP {name} {help}\n# TYPE {name} counter\n");
        for (build, counts) in &self.0 {
            let build = sanitize_label_value(build);
            writeln!(text, "{name}{{deployment=\"{deployment}\",build=\"{build}\"}} {}", value(counts)).ok();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_past_the_limit_share_one_series_until_others_are_retired() {
        let mut builds = Builds(BTreeMap::new());
        let tally = Tally { fresh: 1, xp: 5, ..Tally::default() };
        let start = Instant::now();
        (0..MOST_BUILDS + 3).for_each(|number| builds.add(&number.to_string(), tally, start));
        assert_eq!(builds.0.len(), MOST_BUILDS + 1);
        assert!(builds.render("xp").contains("xpledger_build_xp_total{deployment=\"xp\",build=\"other\"} 15\n"));

        builds.add("new \"one\"\n", tally, start + RETIRED_AFTER);
        let rendered = builds.render("xp");
        let series: Vec<&str> = rendered.lines().filter(|line| line.starts_with("xpledger_build_xp")).collect();
        assert_eq!(series, [r#"xpledger_build_xp_total{deployment="xp",build="new \"one\"\n"} 5"#]);
    }
}
