//! Curves, grants and imports, from sheets as people save them: CSV, TSV or xlsx.

mod cell;
mod grid;
mod hidden;
mod number;
mod problems;
mod quotes;
mod table;

use std::collections::BTreeMap;

pub use problems::SheetError;
use table::{Column, Table};

use crate::ledger::{Curve, Level, MAX_LEVELS, MAX_XP};
use crate::ops::grant::{Amount, Amounts, Paid};

pub const MAX_BYTES: u64 = 256 << 20;

const LEVEL: Column = Column::required("level", &[]);
const XP_TO_NEXT: Column = Column::required("xp_to_next", &["xp_to_next_level"]);
const PLAYER: Column = Column::required("player", &["player_id"]);
const MINI: Column = Column::required("mini", &["mini_id"]);
const XP: Column = Column::required("xp", &[]);
const PAID_LEVEL: Column = Column::optional("paid_level");

/// `tab` chooses among the sheets of a workbook. `warn` hears of ignored columns and hidden rows.
pub fn curve(bytes: &[u8], tab: Option<&str>, warn: impl FnMut(&str)) -> Result<Curve, SheetError> {
    let (mut steps, mut bad_steps) = (BTreeMap::<i64, (usize, i64)>::new(), 0);
    let mut table = Table::open(bytes, tab, [LEVEL, XP_TO_NEXT])?;
    let (level_marks, step_marks) = (table.marks(LEVEL), table.marks(XP_TO_NEXT));
    table.each_row(|row, [level, step]| {
        let level = number::whole(level, 1..=MAX_LEVELS as i64, &level_marks).map_err(|cause| (LEVEL, cause))?;
        if let Some((first, _)) = steps.get(&level) {
            return Err((LEVEL, format!("level {level} is repeated: it is in row {first} too")));
        }
        let step = number::whole(step, 1..=MAX_XP, &step_marks).map_err(|cause| (XP_TO_NEXT, cause));
        // A row with a bad step still holds its level, so that no gap is reported on top.
        steps.insert(level, (row, *step.as_ref().unwrap_or(&1)));
        bad_steps += usize::from(step.is_err());
        step.map(drop)
    })?;
    // Any other bad row may be the one that fills a gap.
    let every_row_has_a_level = table.bad_rows() == bad_steps;
    let (mut expected, mut total, mut gaps) = (1, 0, 0);
    for (index, (&level, &(row, step))) in steps.iter().enumerate() {
        // 30 typed for 3 leaves a gap at 3, and is itself the last level, after a second gap.
        let is_explained = gaps > 0 && index + 1 == steps.len();
        if level != expected && every_row_has_a_level && !is_explained {
            table.complain(row, LEVEL, &format!("there is a gap before level {level}: level {expected} is missing"));
            gaps += 1;
        }
        if total <= MAX_XP && total + step > MAX_XP {
            table.complain(row, XP_TO_NEXT, &format!("the steps so far add up to more than {MAX_XP}"));
        }
        (expected, total) = (level + 1, total + step);
    }
    table.finish(warn)?;
    let steps: Vec<i64> = steps.into_values().map(|(_, step)| step).collect();
    Curve::new(&steps).map_err(|error| SheetError::File(error.to_string()))
}

/// Rows for one player's mini add up. `paid` stands where no row gives a `paid_level`.
pub fn amounts(bytes: &[u8], tab: Option<&str>, paid: Paid, warn: impl FnMut(&str)) -> Result<Amounts, SheetError> {
    let mut amounts = Amounts::new();
    let mut table = Table::open(bytes, tab, [PLAYER, MINI, XP, PAID_LEVEL])?;
    let (xp_marks, level_marks) = (table.marks(XP), table.marks(PAID_LEVEL));
    table.each_row(|_, [player, mini, xp, paid_level]| {
        let key = (cell::id(player).map_err(|cause| (PLAYER, cause))?, cell::id(mini).map_err(|cause| (MINI, cause))?);
        let xp = number::whole(xp, -MAX_XP..=MAX_XP, &xp_marks).map_err(|cause| (XP, cause))?;
        let amount = amounts.entry(key).or_insert(Amount { xp: 0, paid });
        if !paid_level.is_empty() {
            let level = number::whole(paid_level, 0..=MAX_LEVELS as i64 + 1, &level_marks);
            let level = level.map_err(|cause| (PAID_LEVEL, cause))? as Level;
            amount.paid = Paid::UpTo(if let Paid::UpTo(earlier) = amount.paid { earlier.max(level) } else { level });
        }
        if (amount.xp + xp).abs() > MAX_XP {
            return Err((XP, format!("the rows for this player and mini add up to more than {MAX_XP}")));
        }
        amount.xp += xp;
        Ok(())
    })?;
    table.finish(warn)?;
    Ok(amounts)
}

#[cfg(test)]
mod tests;
