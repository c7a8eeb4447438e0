//! Sheets of curves.

use std::collections::BTreeMap;
use std::sync::Arc;

use smol_str::SmolStr;

use super::cell::Cell;
use super::table::{Column, Table};
use super::{SheetError, cell, number};
use crate::curves::{Curve, CurveSet, Level, MAX_CURVES, MAX_LEVELS, MAX_XP};
use crate::primitives::CurveName;

const MAX_REWARD_BYTES: usize = 1024;

const LEVEL: Column = Column::required("level", &[]);
const XP_TO_NEXT: Column = Column::required("xp_to_next", &["xp_to_next_level"]);
const TOTAL_XP: Column = Column::required("total_xp", &[]);
pub(super) const CURVE: Column = Column::required("curve", &["curve_name"]);
const REWARD: Column = Column::required("reward", &["rewards"]).optional();
const REPEAT: Column = Column::required("repeat", &["repeats"]).optional();
/// The console writes the deployment and the version here, in a sheet that it gives out.
pub(super) const DOWNLOADED_FROM: Column = Column::required("downloaded_from", &[]);

pub type NamedCurves = BTreeMap<CurveName, Option<Arc<Curve>>>;

/// One row. A bad amount still holds its level, so that no gap is reported on top.
struct LevelRow {
    row: usize,
    amount: XpCell,
    reward: SmolStr,
    repeats: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum XpCell {
    Xp(i64),
    Empty,
    Bad,
}

type LevelRows = BTreeMap<i64, LevelRow>;
type CellProblem = (usize, Column, String);

/// The letter case of a curve's name is of no account, so each name is taken as it was first spelt.
pub(super) struct Spellings(BTreeMap<String, CurveName>);

impl Spellings {
    pub fn of<'a>(names: impl Iterator<Item = &'a CurveName>) -> Self {
        Self(names.map(|name| (name.as_str().to_lowercase(), name.clone())).collect())
    }

    pub fn find(&self, name: &CurveName) -> Option<&CurveName> {
        self.0.get(&name.as_str().to_lowercase())
    }

    fn first(&mut self, name: CurveName) -> CurveName {
        self.0.entry(name.as_str().to_lowercase()).or_insert(name).clone()
    }
}

/// `name` is the curve of a sheet that names none, or the only one to take from a sheet that names several.
/// With no column for rewards, or for the repeat, a curve keeps what it has in `current`.
pub fn curves(
    bytes: &[u8],
    tab: Option<&str>,
    name: Option<&CurveName>,
    current: &CurveSet,
    mut warn: impl FnMut(&str),
) -> Result<NamedCurves, SheetError> {
    let open = |amount: Column| {
        Table::open(bytes, tab, [LEVEL, amount, CURVE.optional(), REWARD, REPEAT, DOWNLOADED_FROM.optional()])
            .map(|table| (table, amount))
    };
    let (mut table, amount) = match (open(XP_TO_NEXT), open(TOTAL_XP)) {
        (Err(SheetError::NoHeader(problem)), Err(SheetError::NoHeader(_))) => {
            return Err(SheetError::NoHeader(format!("{problem}. total_xp may stand for xp_to_next")));
        }
        (Ok((steps, _)), Ok((totals, _))) if steps.tab() != totals.tab() => {
            let [first, second] = [steps, totals].map(|table| table.tab().unwrap_or_default().to_owned());
            return Err(SheetError::TwoTabs(first, second));
        }
        (Err(SheetError::NoHeader(_)), totals) | (Ok(_), totals @ Err(SheetError::TwoTabs(..))) => totals?,
        (steps, _) => steps?,
    };
    let mut spellings = Spellings::of(current.curves().keys());
    let wanted = name.map(|name| spellings.first(name.clone()));
    let names_curves = table.has(CURVE);
    let has_rewards = table.has(REWARD);
    let has_repeats = table.has(REPEAT);
    let level_marks = table.marks(LEVEL);
    let amount_marks = table.marks(amount);
    let mut all = BTreeMap::<CurveName, LevelRows>::new();
    let mut placed_bad_rows = 0;
    table.each_row(|row, [level, xp, curve, reward, repeat, _]| {
        let name = match names_curves {
            true => spellings.first(cell::id(curve).map_err(|cause| (CURVE, cause))?),
            false => wanted.clone().unwrap_or(CurveName::DEFAULT),
        };
        if all.len() == MAX_CURVES && !all.contains_key(&name) {
            return Err((CURVE, format!("there are more than {MAX_CURVES} curves")));
        }
        let level = number::whole(level, 1..=MAX_LEVELS as i64 + 1, &level_marks).map_err(|cause| (LEVEL, cause))?;
        let steps = all.entry(name).or_default();
        if let Some(first) = steps.get(&level) {
            return Err((LEVEL, format!("level {level} is repeated: it is in row {} too", first.row)));
        }
        let range = i64::from(amount == XP_TO_NEXT)..=MAX_XP;
        let xp = (!is_blank_or_a_dash(xp)).then(|| number::whole(xp, range, &amount_marks)).transpose();
        let reward = read_reward(reward);
        let read = xp.as_ref().map_or(XpCell::Bad, |xp| xp.map_or(XpCell::Empty, XpCell::Xp));
        let repeat = read_yes_or_no(repeat);
        steps.insert(
            level,
            LevelRow { row, amount: read, reward: reward.clone().unwrap_or_default(), repeats: repeat == Ok(true) },
        );
        placed_bad_rows += usize::from(xp.is_err() || reward.is_err() || repeat.is_err());
        xp.map_err(|cause| (amount, cause))?;
        reward.map_err(|cause| (REWARD, cause))?;
        repeat.map(drop).map_err(|cause| (REPEAT, cause))
    })?;

    // Any other bad row may be the one that fills a gap.
    let every_row_has_a_level = table.bad_rows() == placed_bad_rows;
    let mut xp_to_next = BTreeMap::new();
    for (name, steps) in &all {
        let first = if amount == TOTAL_XP && !steps.contains_key(&1) { 2 } else { 1 };
        let mut problems = if every_row_has_a_level { gaps(steps, first) } else { Vec::new() };
        let read =
            if amount == TOTAL_XP { from_totals(steps, &mut problems) } else { from_steps(steps, &mut problems) };
        problems.extend(misplaced_repeats(steps));
        // A sheet of totals may leave level 1 out, so a mistyped name in that row leaves no gap in the real curve.
        let may_be_mistyped = amount == TOTAL_XP && all.len() > 1 && !current.curves().contains_key(name);
        if let Some(step) = steps
            .values()
            .next()
            .filter(|_| may_be_mistyped && read.is_empty() && problems.is_empty() && table.bad_rows() == 0)
        {
            problems.push((step.row, amount, format!("curve {} would have no step", cell::quote(name.as_str()))));
        }
        problems.into_iter().for_each(|(row, column, cause)| table.complain(row, column, &cause));
        xp_to_next.insert(name, read);
    }
    table.finish(&mut warn)?;

    let mut curves = NamedCurves::new();
    for (name, steps) in all.iter().filter(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == *name)) {
        let curve =
            Curve::new(&xp_to_next[name]).map_err(|error| SheetError::File(format!("curve {name}: {error}")))?;
        let repeats_now = current.curves().get(name).is_some_and(|current| current.repeats());
        let curve = curve.with_repeat(if has_repeats { steps.values().any(|step| step.repeats) } else { repeats_now });
        let curve = match current.curves().get(name).filter(|_| !has_rewards) {
            Some(current) => curve.with_rewards(current.rewards().clone()),
            None => curve.with_rewards(steps.iter().map(|(level, step)| (*level as Level, step.reward.clone()))),
        };
        let reward_so_far = current.curves().get(name).map_or("", |current| current.reward(1));
        if !["", reward_so_far].contains(&curve.reward(1)) {
            warn(&format!("every mini starts at level 1, so that level's reward in curve {name} is never announced"));
        }
        curves.insert(name.clone(), Some(curve.into()));
    }
    match wanted.filter(|_| curves.is_empty()) {
        Some(wanted) => Err(SheetError::File(format!("no row has the curve {wanted}"))),
        None => Ok(curves),
    }
}

/// The first cell of the column `downloaded_from`, if the sheet has one.
pub fn downloaded_from(bytes: &[u8], tab: Option<&str>) -> Option<String> {
    let mut origin = None;
    let read = Table::open(bytes, tab, [DOWNLOADED_FROM]).ok()?.each_row(|_, [cell]| {
        if let Cell::Text(text) = cell {
            origin.get_or_insert_with(|| text.clone());
        }
        Ok(())
    });
    read.ok().and(origin)
}

fn is_blank_or_a_dash(cell: &Cell) -> bool {
    matches!(cell, Cell::Text(text) if ["", "-", "–", "—"].contains(&cell::unguarded(text)))
}

fn gaps(steps: &LevelRows, first: i64) -> Vec<CellProblem> {
    let mut expected = first;
    let mut gaps = Vec::new();
    for (index, (&level, step)) in steps.iter().enumerate() {
        // 30 typed for 3 leaves a gap at 3, and is itself the last level, after a second gap.
        let is_explained = !gaps.is_empty() && index + 1 == steps.len();
        if level != expected && !is_explained {
            gaps.push((step.row, LEVEL, format!("there is a gap before level {level}: level {expected} is missing")));
        }
        expected = level + 1;
    }
    gaps
}

fn misplaced_repeats(steps: &LevelRows) -> impl Iterator<Item = CellProblem> {
    let last_step =
        steps.values().rfind(|step| !matches!(step.amount, XpCell::Empty | XpCell::Xp(0))).map(|step| step.row);
    let misplaced = steps.values().filter(move |step| step.repeats && Some(step.row) != last_step);
    misplaced.map(|step| (step.row, REPEAT, "only the last row that has a step can repeat".into()))
}

fn read_yes_or_no(cell: &Cell) -> Result<bool, String> {
    let text = match cell {
        Cell::Text(text) => text.to_lowercase(),
        Cell::Number(number) | Cell::FormattedNumber(number) => number.to_string(),
        Cell::Truth(truth) => return Ok(*truth),
        Cell::Date(_) | Cell::NeverCalculated | Cell::Other(_) => return Err("must be yes, no or empty".into()),
    };
    match text.as_str() {
        "yes" | "y" | "true" | "x" | "1" => Ok(true),
        "no" | "n" | "false" | "" | "0" => Ok(false),
        _ => Err(format!("{} must be yes, no or empty", cell::quote(&text))),
    }
}

/// The top level may have a row of its own, with no step.
fn from_steps(steps: &LevelRows, problems: &mut Vec<CellProblem>) -> Vec<i64> {
    let mut read = Vec::new();
    let mut total = 0;
    for (index, LevelRow { row, amount, .. }) in steps.values().enumerate() {
        match *amount {
            XpCell::Xp(xp) => {
                if total <= MAX_XP && total + xp > MAX_XP {
                    problems.push((*row, XP_TO_NEXT, format!("the steps so far add up to more than {MAX_XP}")));
                }
                total += xp;
                read.push(xp);
            }
            XpCell::Empty if index + 1 < steps.len() => problems.push((*row, XP_TO_NEXT, "is empty".into())),
            XpCell::Empty | XpCell::Bad => {}
        }
    }
    read
}

fn from_totals(steps: &LevelRows, problems: &mut Vec<CellProblem>) -> Vec<i64> {
    let mut read = Vec::new();
    let mut before = 0;
    for (&level, LevelRow { row, amount, .. }) in steps {
        let mut complain = |cause: String| problems.push((*row, TOTAL_XP, cause));
        match *amount {
            XpCell::Xp(total @ 1..) if level == 1 => {
                complain(format!("is the total at which a level starts, so for level 1 it is 0, not {total}"));
            }
            _ if level == 1 => {}
            XpCell::Xp(total) => {
                if total <= before {
                    complain(format!("{total} is not above the {before} of the level before"));
                }
                read.push(total - std::mem::replace(&mut before, total));
            }
            XpCell::Empty => complain("is empty".into()),
            XpCell::Bad => {}
        }
    }
    read
}

/// As it was typed, without the apostrophe that stops a spreadsheet from taking it for a formula.
fn read_reward(cell: &Cell) -> Result<SmolStr, String> {
    let text = match cell {
        Cell::Text(text) => cell::unguarded(text),
        Cell::Number(number) => &number.to_string(),
        other => return Err(format!("is {}: format the column as text, and enter it again", other.kind())),
    };
    if text.len() > MAX_REWARD_BYTES {
        return Err(format!("is {} bytes long, and the limit is {MAX_REWARD_BYTES}", text.len()));
    }
    if text.contains(|letter: char| letter.is_control() && !"\r\n\t".contains(letter)) {
        return Err(format!("{} holds a control character", cell::quote(text)));
    }
    Ok(text.into())
}
