//! Curves, grants, imports and lists of players, from sheets as people save them: CSV, TSV or xlsx.

mod cell;
mod curves;
mod date;
mod grants;
mod grid;
mod number;
mod problems;
mod quotes;
mod rules;
mod table;
mod xlsx;

use std::collections::BTreeSet;

pub use cell::{guarded, id_cell};
pub use curves::{curves, downloaded_from};
pub use grants::{amounts, suspect_rows};
pub use problems::SheetError;
pub use rules::rules;
use table::{Column, Table};

use crate::primitives::PlayerId;

pub const MAX_BYTES: u64 = 256 << 20;

const PLAYER: Column = Column::required("player", &["player_id"]);
const MINI: Column = Column::required("mini", &["mini_id"]);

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
#[cfg(test)]
mod workbook_tests;
