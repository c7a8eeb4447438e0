//! Curves, grants and imports, from sheets as people save them: CSV, TSV or xlsx.

mod cell;
mod grid;
mod table;

use std::collections::BTreeMap;

pub use table::SheetError;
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

/// `tab` chooses among the sheets of a workbook.
pub fn curve(bytes: &[u8], tab: Option<&str>) -> Result<Curve, SheetError> {
    let mut steps = BTreeMap::<i64, (usize, i64)>::new();
    let mut table = Table::open(bytes, tab, [LEVEL, XP_TO_NEXT])?;
    table.each_row(|row, [level, step]| {
        let level = cell::whole(level, 1..=MAX_LEVELS as i64).map_err(|cause| (LEVEL, cause))?;
        let step = cell::whole(step, 1..=MAX_XP).map_err(|cause| (XP_TO_NEXT, cause));
        // A row with a bad step still holds its level, so that no gap is reported on top.
        match steps.insert(level, (row, *step.as_ref().unwrap_or(&1))) {
            Some((first, _)) => Err((LEVEL, format!("level {level} is repeated: it is in row {first} too"))),
            None => step.map(drop),
        }
    })?;
    let (mut expected, mut total) = (1, 0);
    for (&level, &(row, step)) in &steps {
        if level != expected {
            table.complain(row, LEVEL, &format!("there is a gap before level {level}: level {expected} is missing"));
        }
        if total <= MAX_XP && total + step > MAX_XP {
            table.complain(row, XP_TO_NEXT, &format!("the steps so far add up to more than {MAX_XP}"));
        }
        (expected, total) = (level + 1, total + step);
    }
    table.finish()?;
    let steps: Vec<i64> = steps.into_values().map(|(_, step)| step).collect();
    Curve::new(&steps).map_err(|error| SheetError::File(error.to_string()))
}

/// Rows for one player's mini add up. `paid` stands where no row gives a `paid_level`.
pub fn amounts(bytes: &[u8], tab: Option<&str>, paid: Paid) -> Result<Amounts, SheetError> {
    let mut amounts = Amounts::new();
    let mut table = Table::open(bytes, tab, [PLAYER, MINI, XP, PAID_LEVEL])?;
    table.each_row(|_, [player, mini, xp, paid_level]| {
        let key = (cell::id(player).map_err(|cause| (PLAYER, cause))?, cell::id(mini).map_err(|cause| (MINI, cause))?);
        let xp = cell::whole(xp, -MAX_XP..=MAX_XP).map_err(|cause| (XP, cause))?;
        let amount = amounts.entry(key).or_insert(Amount { xp: 0, paid });
        if !paid_level.is_empty() {
            let level =
                cell::whole(paid_level, 0..=MAX_LEVELS as i64 + 1).map_err(|cause| (PAID_LEVEL, cause))? as Level;
            amount.paid = Paid::UpTo(if let Paid::UpTo(earlier) = amount.paid { earlier.max(level) } else { level });
        }
        amount.xp = amount.xp.saturating_add(xp);
        if amount.xp.abs() > MAX_XP {
            return Err((XP, format!("the rows for this player and mini add up to more than {MAX_XP}")));
        }
        Ok(())
    })?;
    table.finish()?;
    Ok(amounts)
}

#[cfg(test)]
mod tests;
