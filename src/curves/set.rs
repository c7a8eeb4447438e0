//! The named curves of one version, with the rules that assign minis to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Curve, Rule, Rules};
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

    /// The letter case of a curve's name is of no account.
    pub fn spelling_of(&self, name: &CurveName) -> Option<&CurveName> {
        let wanted = name.as_str().to_lowercase();
        self.curves.keys().find(|known| known.as_str().to_lowercase() == wanted)
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn of(&self, mini: &MiniId) -> &Curve {
        self.named_of(mini).1
    }

    pub fn named_of(&self, mini: &MiniId) -> (&CurveName, &Arc<Curve>) {
        self.named(self.rules.of(mini))
    }

    fn named(&self, rule: Option<&Rule>) -> (&CurveName, &Arc<Curve>) {
        self.curves
            .get_key_value(rule.map_or(&CurveName::DEFAULT, |rule| &rule.curve))
            .expect("`edited` admits no rule without a curve")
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
        let named = rules.iter().map(|(_, rule)| &rule.curve);
        let missing = named.chain([&CurveName::DEFAULT]).find(|name| !curves.contains_key(name)).cloned();
        missing.map_or(Ok(Self { curves, rules }), |name| Err(CurveSetError::Missing(name)))
    }

    /// For a change that is yet to be made. What is stored is read whatever its size.
    pub fn check_size(&self) -> Result<(), CurveSetError> {
        let curve_bytes = |(name, curve): (&CurveName, &Arc<Curve>)| {
            let rewards: usize = curve.rewards().values().map(|text| 8 + text.len()).sum();
            name.as_str().len() + 8 * curve.last_listed_level() as usize + rewards
        };
        let rule_bytes = |(minis, rule): (MiniPattern, &Rule)| 8 + minis.to_string().len() + rule.curve.as_str().len();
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
        let patterns = self.rules.iter().chain(old.rules.iter()).map(|(minis, _)| minis);
        let curves_of = |minis: MiniPattern| match minis {
            MiniPattern::Exact(mini) => [self, old].map(|set| set.named_of(&mini).0),
            MiniPattern::Prefix(prefix) => [self, old].map(|set| set.named(set.rules.of_prefix(&prefix)).0),
        };
        let pairs: BTreeSet<[&CurveName; 2]> =
            patterns.chain([MiniPattern::Prefix("".into())]).map(curves_of).collect();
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

impl CurveEdit {
    /// Whether both set one curve, or both replace the rules.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.curves.keys().any(|name| other.curves.contains_key(name))
            || (self.rules.is_some() && other.rules.is_some())
    }
}
