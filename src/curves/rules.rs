//! The rules that assign minis to curves, and to seasons.

use std::collections::BTreeMap;
use std::ops::Bound;

use smol_str::SmolStr;

use crate::primitives::{CurveName, MiniId, MiniPattern, Time};

/// An exact id beats a prefix, and a longer prefix a shorter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    exact: BTreeMap<MiniId, Rule>,
    prefixes: BTreeMap<SmolStr, Rule>,
    has_seasons: bool,
}

/// What holds for the minis of one pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub curve: CurveName,
    pub season: Season,
}

/// The times at which a match must have ended to count. Grants always count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Season {
    pub from: Option<Time>,
    /// Not included.
    pub until: Option<Time>,
}

impl Season {
    pub fn contains(self, time: Time) -> bool {
        self.from.is_none_or(|from| from <= time) && self.until.is_none_or(|until| time < until)
    }

    /// Such as "from 2026-03-01T00:00:00Z until 2026-04-01T00:00:00Z", or empty for all time.
    pub fn describe(self) -> String {
        let bounds = [self.from.map(|from| format!("from {from}")), self.until.map(|until| format!("until {until}"))];
        Vec::from_iter(bounds.into_iter().flatten()).join(" ")
    }
}

impl Rule {
    pub fn describe(&self) -> String {
        format!("{} {}", self.curve, self.season.describe()).trim_end().to_owned()
    }
}

impl From<CurveName> for Rule {
    fn from(curve: CurveName) -> Self {
        Self { curve, season: Season::default() }
    }
}

impl Rules {
    /// Exact ids, and then prefixes.
    pub fn iter(&self) -> impl Iterator<Item = (MiniPattern, &Rule)> {
        let exact = self.exact.iter().map(|(mini, rule)| (MiniPattern::Exact(mini.clone()), rule));
        exact.chain(self.prefixes.iter().map(|(prefix, rule)| (MiniPattern::Prefix(prefix.clone()), rule)))
    }

    pub fn of(&self, mini: &MiniId) -> Option<&Rule> {
        self.exact.get(mini).or_else(|| self.of_prefix(mini.as_str()))
    }

    /// The rule of the minis that start so, and that no longer prefix or exact id names.
    pub(super) fn of_prefix(&self, prefix: &str) -> Option<&Rule> {
        Some(self.longest_prefix(prefix)?.1)
    }

    pub fn has_seasons(&self) -> bool {
        self.has_seasons
    }

    /// The pattern of the rule that assigns a mini, if any does.
    pub fn deciding(&self, mini: &MiniId) -> Option<MiniPattern> {
        let exact = self.exact.contains_key(mini).then(|| MiniPattern::Exact(mini.clone()));
        exact.or_else(|| Some(MiniPattern::Prefix(self.longest_prefix(mini.as_str())?.0.clone())))
    }

    /// Looks at the last rule that sorts before the text. If that is not a prefix of the text, any rule that is must
    /// lie within what the two have in common, so the search goes on with that part.
    fn longest_prefix(&self, mut text: &str) -> Option<(&SmolStr, &Rule)> {
        loop {
            let (prefix, rule) =
                self.prefixes.range::<str, _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            let common = prefix.bytes().zip(text.bytes()).take_while(|(one, other)| one == other).count();
            if common == prefix.len() {
                return Some((prefix, rule));
            }
            text = &text[..text.floor_char_boundary(common)];
        }
    }
}

impl FromIterator<(MiniPattern, Rule)> for Rules {
    fn from_iter<I: IntoIterator<Item = (MiniPattern, Rule)>>(all: I) -> Self {
        let mut rules = Self::default();
        for (minis, rule) in all {
            rules.has_seasons |= rule.season != Season::default();
            match minis {
                MiniPattern::Exact(mini) => rules.exact.insert(mini, rule),
                // `*` on the default curve says nothing new, and would make equal sets of rules compare unequal.
                MiniPattern::Prefix(prefix) if prefix.is_empty() && rule == CurveName::DEFAULT.into() => None,
                MiniPattern::Prefix(prefix) => rules.prefixes.insert(prefix, rule),
            };
        }
        rules
    }
}
