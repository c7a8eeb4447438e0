//! Putting an edit on top of changes that were made while it was being typed, cell by cell.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{Curve, CurveEdit, CurveSet, Level, Rules};
use crate::primitives::{CurveName, MiniPattern};

/// A cell that both sides have changed, each in its own way. An empty text is no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clash {
    pub cell: Cell,
    pub was: String,
    pub theirs: String,
    pub ours: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell {
    Step(CurveName, Level),
    Reward(CurveName, Level),
    /// One side has removed or added it, or has shortened it to below a level that the other has changed.
    Curve(CurveName),
    Rule(MiniPattern),
}

/// The edit to make to `current`, and the clashes in it, each of which has been settled for `edit`.
pub fn merge(base: &CurveSet, current: &CurveSet, edit: &CurveEdit) -> (CurveEdit, Vec<Clash>) {
    let mut clashes = Vec::new();
    let mut merged = CurveEdit::default();
    for (name, ours) in &edit.curves {
        let [was, theirs] = [base, current].map(|set| set.curves().get(name));
        let curve = unless_both_changed(was, theirs, ours.as_ref()).map(|curve| curve.cloned()).unwrap_or_else(|| {
            let by_cell = was.zip(theirs).zip(ours.as_ref());
            by_cell.and_then(|((was, theirs), ours)| merge_curve(name, [was, theirs, ours], &mut clashes)).or_else(
                || {
                    let [was, theirs, ours_said] = [was, theirs, ours.as_ref()].map(describe_curve);
                    clashes.push(Clash { cell: Cell::Curve(name.clone()), was, theirs, ours: ours_said });
                    ours.clone()
                },
            )
        });
        merged.curves.insert(name.clone(), curve);
    }
    if let Some(ours) = &edit.rules {
        let sides = [base.rules(), current.rules(), ours].map(|rules| BTreeMap::from_iter(rules.iter()));
        let rules = merge_cells(sides, |minis| Cell::Rule(minis.clone()), |rule| rule.describe(), &mut clashes);
        merged.rules = Some(Rules::from_iter(rules.into_iter().map(|(minis, rule)| (minis, rule.clone()))).into());
    }
    (merged, clashes)
}

/// The value of whichever side has changed it.
fn unless_both_changed<T: PartialEq>(was: T, theirs: T, ours: T) -> Option<T> {
    if ours == was { Some(theirs) } else { (theirs == was || theirs == ours).then_some(ours) }
}

/// `None` if the cells do not make a curve. The sides are in the order of [`Clash`]'s fields.
fn merge_curve(name: &CurveName, sides: [&Arc<Curve>; 3], clashes: &mut Vec<Clash>) -> Option<Arc<Curve>> {
    let mut found = Vec::new();
    let steps = sides.map(|curve| (1..).zip(curve.steps()).collect());
    let steps = merge_cells(steps, |level| Cell::Step(name.clone(), *level), i64::to_string, &mut found);
    let rewards = sides.map(|curve| curve.rewards().clone());
    let rewards = merge_cells(rewards, |level| Cell::Reward(name.clone(), *level), |text| text.to_string(), &mut found);
    let [was, theirs, ours] = sides.map(|curve| curve.repeats());

    let has_no_hole = steps.keys().next_back().is_none_or(|last| *last as usize == steps.len());
    let curve = Curve::new(&Vec::from_iter(steps.into_values())).ok().filter(|_| has_no_hole)?;
    let curve = curve.with_rewards(rewards.clone()).with_repeat(unless_both_changed(was, theirs, ours)?);
    (*curve.rewards() == rewards).then(|| {
        clashes.append(&mut found);
        curve.into()
    })
}

fn merge_cells<K: Ord + Clone, V: PartialEq + Clone>(
    sides: [BTreeMap<K, V>; 3],
    cell: impl Fn(&K) -> Cell,
    describe: impl Fn(&V) -> String,
    clashes: &mut Vec<Clash>,
) -> BTreeMap<K, V> {
    let mut merged = BTreeMap::new();
    for key in BTreeSet::from_iter(sides.iter().flat_map(BTreeMap::keys)) {
        let values @ [was, theirs, ours] = sides.each_ref().map(|side| side.get(key));
        let value = unless_both_changed(was, theirs, ours).unwrap_or_else(|| {
            let [was, theirs, ours_said] = values.map(|value| value.map(&describe).unwrap_or_default());
            clashes.push(Clash { cell: cell(key), was, theirs, ours: ours_said });
            ours
        });
        merged.extend(value.map(|value| (key.clone(), value.clone())));
    }
    merged
}

fn describe_curve(curve: Option<&Arc<Curve>>) -> String {
    let describe =
        |curve: &Arc<Curve>| format!("up to level {}, at {} XP", curve.top_level(), curve.start_of(Level::MAX));
    curve.map(describe).unwrap_or_default()
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Step(curve, level) => write!(formatter, "the step of level {level} on {curve}"),
            Self::Reward(curve, level) => write!(formatter, "the reward of level {level} on {curve}"),
            Self::Curve(curve) => write!(formatter, "the curve {curve}"),
            Self::Rule(minis) => write!(formatter, "the rule for {minis}"),
        }
    }
}
