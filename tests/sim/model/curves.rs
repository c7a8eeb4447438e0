//! The naive account of the curves topic.

use std::collections::{BTreeMap, BTreeSet};

use xpledger::curves::{CurveEdit, CurveRecord, CurveSet, Scheduled};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    /// Steps, and rewards by level. A step that repeats is listed as often as any schedule can need.
    curves: BTreeMap<String, (Vec<i64>, BTreeMap<u32, String>)>,
    rules: BTreeMap<String, String>,
}

/// What the topic's records add up to.
#[derive(Default)]
pub struct History {
    pub versions: Vec<Version>,
    /// The numbers of the versions that were made to keep levels.
    pub keeping_levels: BTreeSet<u32>,
    /// Those of them for which no record says that the grant is applied.
    pub owed: BTreeSet<u32>,
}

impl Version {
    pub fn of(set: &CurveSet) -> Self {
        Self::default().after(&set.whole_edit()).unwrap()
    }

    pub fn curve_name(&self, mini: &str) -> &str {
        let fits =
            |(rule, _): &(&String, &String)| rule.strip_suffix('*').is_some_and(|prefix| mini.starts_with(prefix));
        let by_prefix = || self.rules.iter().filter(fits).max_by_key(|(rule, _)| rule.len()).map(|(_, curve)| curve);
        self.rules.get(mini).or_else(by_prefix).map_or("default", String::as_str)
    }

    pub fn level(&self, mini: &str, xp: i64) -> u32 {
        let steps = &self.curves[self.curve_name(mini)].0;
        1 + (1..=steps.len()).take_while(|count| steps[..*count].iter().sum::<i64>() <= xp).count() as u32
    }

    pub fn reward(&self, mini: &str, level: u32) -> &str {
        self.curves[self.curve_name(mini)].1.get(&level).map_or("", String::as_str)
    }

    fn after(&self, edit: &CurveEdit) -> Option<Self> {
        let mut next = self.clone();
        for (name, curve) in &edit.curves {
            next.curves.remove(name.as_str());
            if let Some(curve) = curve {
                let rewards = curve.rewards().iter().map(|(level, text)| (*level, text.to_string())).collect();
                next.curves.insert(name.to_string(), unrolled(curve.steps(), rewards, curve.repeats()));
            }
        }
        if let Some(rules) = &edit.rules {
            next.rules = rules.iter().map(|(minis, rule)| (minis.to_string(), rule.curve.to_string())).collect();
        }
        next.rules.values().all(|curve| next.curves.contains_key(curve)).then_some(next)
    }
}

fn unrolled(
    mut steps: Vec<i64>,
    mut rewards: BTreeMap<u32, String>,
    repeats: bool,
) -> (Vec<i64>, BTreeMap<u32, String>) {
    let last_row = steps.len() as u32;
    for level in (last_row + 1..200).filter(|_| repeats) {
        steps.push(*steps.last().unwrap());
        if let Some(reward) = rewards.get(&last_row).cloned() {
            rewards.entry(level).or_insert(reward);
        }
    }
    (steps, rewards)
}

fn all_fit(version: &Version, waiting: &[Scheduled]) -> bool {
    waiting.iter().try_fold(version.clone(), |version, next| version.after(&next.change.edit)).is_some()
}

/// A scheduled change is made once, not before its time, and on top of whatever was made meanwhile.
pub fn history(records: impl Iterator<Item = CurveRecord>) -> History {
    let History { mut versions, mut keeping_levels, mut owed } = History::default();
    let mut waiting = Vec::<Scheduled>::new();
    let mut schedules = 0;
    for record in records {
        let current = versions.last().cloned().unwrap_or_default();
        let change = match record {
            CurveRecord::Change { change, only_as_version } => {
                only_as_version.is_none_or(|version| version as usize == versions.len() + 1).then_some(change)
            }
            CurveRecord::Schedule(new) => {
                let mut with_it = [waiting.clone(), vec![new.clone()]].concat();
                with_it.sort_by_key(|scheduled| (scheduled.change.applied_at, scheduled.number));
                if new.number == schedules + 1 && all_fit(&current, &with_it) {
                    schedules = new.number;
                    waiting = with_it;
                }
                None
            }
            CurveRecord::Cancel { number } => {
                let without_it = Vec::from_iter(waiting.iter().filter(|waiting| waiting.number != number).cloned());
                if all_fit(&current, &without_it) {
                    waiting = without_it;
                }
                None
            }
            CurveRecord::Start { number, at } => {
                waiting.first().is_some_and(|first| first.number == number).then(|| {
                    let started = waiting.remove(0);
                    assert!(at >= started.change.applied_at, "started early");
                    started.change
                })
            }
            CurveRecord::Kept { version } => {
                owed.remove(&version);
                None
            }
        };
        let Some(change) = change else { continue };
        let Some(next) = current.after(&change.edit).filter(|next| *next != current) else { continue };
        if !all_fit(&next, &waiting) {
            continue;
        }
        versions.push(next);
        if change.keep_levels {
            keeping_levels.insert(versions.len() as u32);
            owed.insert(versions.len() as u32);
        }
    }
    History { versions, keeping_levels, owed }
}

impl History {
    /// At rest no grant is owed, and none was sent for a version that owed none.
    pub fn check_grants<'a>(&self, grant_ids: impl Iterator<Item = &'a String>) {
        assert_eq!(self.owed, BTreeSet::new(), "these versions still owe their grants");
        for version in grant_ids.filter_map(|id| id.strip_prefix("keep-levels-v")) {
            assert!(self.keeping_levels.contains(&version.parse().unwrap()), "version {version} owed no grant");
        }
    }
}
