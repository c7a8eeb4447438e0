//! The named curves of one version, and the rules that assign minis to them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use smol_str::SmolStr;

use super::Curve;
use crate::primitives::{CurveName, MiniId, MiniPattern};

pub const MAX_CURVES: usize = 2000;
pub const MAX_RULES: usize = 20_000;
/// A version must fit in one write to Cassandra.
const MAX_BYTES: usize = 8 << 20;

/// It always has the curve `default`, and every curve that a rule names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurveSet {
    curves: BTreeMap<CurveName, Arc<Curve>>,
    rules: Arc<Rules>,
}

/// An exact id beats a prefix, and a longer prefix a shorter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    exact: BTreeMap<MiniId, CurveName>,
    prefixes: BTreeMap<SmolStr, CurveName>,
}

/// What a change does to a set. Curves that it does not name stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurveEdit {
    /// `None` removes the curve.
    pub curves: BTreeMap<CurveName, Option<Arc<Curve>>>,
    /// Replaces all the rules.
    pub rules: Option<Arc<Rules>>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CurveSetError {
    #[error("there would be no curve {0}, and minis are assigned to it")]
    Missing(CurveName),
    #[error("there would be {0} curves, and the limit is {MAX_CURVES}")]
    TooMany(usize),
    #[error("the curves, rewards and rules would take {0} bytes, at 8 for a level, and the limit is {MAX_BYTES}")]
    TooLarge(usize),
}

impl CurveSet {
    pub fn curves(&self) -> &BTreeMap<CurveName, Arc<Curve>> {
        &self.curves
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn of(&self, mini: &MiniId) -> &Curve {
        self.named_of(mini).1
    }

    pub fn named_of(&self, mini: &MiniId) -> (&CurveName, &Arc<Curve>) {
        self.named(self.rules.exact.get(mini).or_else(|| Some(self.rules.longest_prefix(mini.as_str())?.1)))
    }

    fn named(&self, name: Option<&CurveName>) -> (&CurveName, &Arc<Curve>) {
        self.curves.get_key_value(name.unwrap_or(&CurveName::DEFAULT)).expect("`edited` admits no rule without a curve")
    }

    pub fn edited(&self, edit: &CurveEdit) -> Result<Self, CurveSetError> {
        let mut curves = self.curves.clone();
        let rules = edit.rules.as_ref().unwrap_or(&self.rules).clone();
        for (name, curve) in &edit.curves {
            match curve {
                Some(curve) => curves.insert(name.clone(), curve.clone()),
                None => curves.remove(name),
            };
        }
        let named = rules.exact.values().chain(rules.prefixes.values());
        let missing = named.chain([&CurveName::DEFAULT]).find(|name| !curves.contains_key(name)).cloned();
        missing.map_or(Ok(Self { curves, rules }), |name| Err(CurveSetError::Missing(name)))
    }

    /// For a change that is yet to be made. What is stored is read whatever its size.
    pub fn check_size(&self) -> Result<(), CurveSetError> {
        let curve_bytes = |(name, curve): (&CurveName, &Arc<Curve>)| {
            let rewards: usize = curve.rewards().values().map(|text| 8 + text.len()).sum();
            name.as_str().len() + 8 * curve.top_level() as usize + rewards
        };
        let rule_bytes = |(minis, curve): (MiniPattern, &CurveName)| 8 + minis.to_string().len() + curve.as_str().len();
        match self.curves.iter().map(curve_bytes).chain(self.rules.iter().map(rule_bytes)).sum() {
            _ if self.curves.len() > MAX_CURVES => Err(CurveSetError::TooMany(self.curves.len())),
            ..=MAX_BYTES => Ok(()),
            bytes => Err(CurveSetError::TooLarge(bytes)),
        }
    }

    /// An edit that gives this set, and says nothing of curves that it lacks.
    pub fn whole_edit(&self) -> CurveEdit {
        let curves = self.curves.iter().map(|(name, curve)| (name.clone(), Some(curve.clone()))).collect();
        CurveEdit { curves, rules: (*self.rules != Rules::default()).then(|| self.rules.clone()) }
    }

    /// The least edit that turns this set into `other`.
    pub fn edit_to(&self, other: &Self) -> CurveEdit {
        let names = self.curves.keys().chain(other.curves.keys());
        let changed = names.filter(|name| self.curves.get(name) != other.curves.get(name));
        CurveEdit {
            curves: changed.map(|name| (name.clone(), other.curves.get(name).cloned())).collect(),
            rules: (self.rules != other.rules).then(|| other.rules.clone()),
        }
    }

    /// Whether any mini that there could be has, at some total, a higher level here than under `old`.
    pub fn is_easier_somewhere_than(&self, old: &Self) -> bool {
        // Every other mini is on the same two curves as the longest of these prefixes that it has.
        let prefixes = self.rules.prefixes.keys().chain(old.rules.prefixes.keys()).map(SmolStr::as_str).chain([""]);
        let by_prefix = prefixes
            .map(|prefix| [self, old].map(|set| set.named(set.rules.longest_prefix(prefix).map(|rule| rule.1)).0));
        let by_id = self.rules.exact.keys().chain(old.rules.exact.keys());
        let pairs: BTreeSet<[&CurveName; 2]> =
            by_prefix.chain(by_id.map(|mini| [self, old].map(|set| set.named_of(mini).0))).collect();
        pairs.into_iter().any(|[to, from]| self.curves[to].is_easier_somewhere_than(&old.curves[from]))
    }
}

impl Default for CurveSet {
    fn default() -> Self {
        Curve::default().into()
    }
}

impl From<Curve> for CurveSet {
    /// Every mini on one curve.
    fn from(curve: Curve) -> Self {
        Self { curves: [(CurveName::DEFAULT, curve.into())].into(), rules: Arc::default() }
    }
}

impl From<Curve> for CurveEdit {
    /// Sets the curve `default`.
    fn from(curve: Curve) -> Self {
        Self { curves: [(CurveName::DEFAULT, Some(curve.into()))].into(), rules: None }
    }
}

impl Rules {
    /// Exact ids, and then prefixes.
    pub fn iter(&self) -> impl Iterator<Item = (MiniPattern, &CurveName)> {
        let exact = self.exact.iter().map(|(mini, curve)| (MiniPattern::Exact(mini.clone()), curve));
        exact.chain(self.prefixes.iter().map(|(prefix, curve)| (MiniPattern::Prefix(prefix.clone()), curve)))
    }

    /// The rule that assigns a mini, if any does.
    pub fn deciding(&self, mini: &MiniId) -> Option<MiniPattern> {
        let exact = self.exact.contains_key(mini).then(|| MiniPattern::Exact(mini.clone()));
        exact.or_else(|| Some(MiniPattern::Prefix(self.longest_prefix(mini.as_str())?.0.clone())))
    }

    /// Looks at the last rule that sorts before the text. If that is not a prefix of the text, any rule that is must
    /// lie within what the two have in common, so the search goes on with that part.
    fn longest_prefix(&self, mut text: &str) -> Option<(&SmolStr, &CurveName)> {
        loop {
            let (prefix, curve) =
                self.prefixes.range::<str, _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            let common = prefix.bytes().zip(text.bytes()).take_while(|(one, other)| one == other).count();
            if common == prefix.len() {
                return Some((prefix, curve));
            }
            text = &text[..text.floor_char_boundary(common)];
        }
    }
}

impl FromIterator<(MiniPattern, CurveName)> for Rules {
    fn from_iter<I: IntoIterator<Item = (MiniPattern, CurveName)>>(all: I) -> Self {
        let mut rules = Self::default();
        for (minis, curve) in all {
            match minis {
                MiniPattern::Exact(mini) => rules.exact.insert(mini, curve),
                // `*` on the default curve says nothing new, and would make equal sets of rules compare unequal.
                MiniPattern::Prefix(prefix) if prefix.is_empty() && curve == CurveName::DEFAULT => None,
                MiniPattern::Prefix(prefix) => rules.prefixes.insert(prefix, curve),
            };
        }
        rules
    }
}
