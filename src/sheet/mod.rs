//! Curves, grants, imports and lists of players, from sheets as people save them: CSV, TSV or xlsx.

mod cell;
mod curves;
mod date;
mod grid;
mod hidden;
mod number;
mod problems;
mod quotes;
mod rules;
mod table;

use std::collections::BTreeSet;

pub use curves::curves;
pub use problems::SheetError;
pub use rules::rules;
use table::{Column, Table};

use crate::curves::{Level, MAX_LEVELS, MAX_XP};
use crate::ops::grant::{Amount, Amounts, Paid};
use crate::primitives::PlayerId;

pub const MAX_BYTES: u64 = 256 << 20;

const PLAYER: Column = Column::required("player", &["player_id"]);
const MINI: Column = Column::required("mini", &["mini_id"]);
const XP: Column = Column::required("xp", &[]);
const PAID_LEVEL: Column = Column::required("paid_level", &[]).optional();

/// Rows for one player's mini add up. `paid` stands where no row gives a `paid_level`.
/// `tab` chooses among the sheets of a workbook. `warn` hears of ignored columns and hidden rows.
pub fn amounts(bytes: &[u8], tab: Option<&str>, paid: Paid, warn: impl FnMut(&str)) -> Result<Amounts, SheetError> {
    let mut amounts = Amounts::new();
    let mut table = Table::open(bytes, tab, [PLAYER, MINI, XP, PAID_LEVEL])?;
    let xp_marks = table.marks(XP);
    let level_marks = table.marks(PAID_LEVEL);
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

pub fn players(bytes: &[u8], tab: Option<&str>, warn: impl FnMut(&str)) -> Result<BTreeSet<PlayerId>, SheetError> {
    let mut table = Table::open(bytes, tab, [PLAYER])?;
    let mut players = BTreeSet::new();
    table.each_row(|_, [player]| {
        players.insert(cell::id(player).map_err(|cause| (PLAYER, cause))?);
        Ok(())
    })?;
    table.finish(warn)?;
    Ok(players)
}

#[cfg(test)]
mod tests;
