//! Sheets of grants and imports.

use std::collections::HashMap;

use super::table::{Column, Table};
use super::{MINI, PLAYER, SheetError, cell, number};
use crate::curves::{Level, MAX_LEVELS, MAX_XP};
use crate::ops::grant::doubts::{Doubts, SuspectRow, SuspectRows};
use crate::ops::grant::{Amount, Amounts, Paid};
use crate::primitives::{MiniId, PlayerId};

const XP: Column = Column::required("xp", &[]);
const PAID_LEVEL: Column = Column::required("paid_level", &[]).optional();
const MAX_SUSPECT_ROWS: usize = 1000;

struct AwardRow {
    number: usize,
    key: (PlayerId, MiniId),
    xp: i64,
    paid_level: Option<Level>,
}

/// Rows for one player's mini add up. `paid` stands where no row gives a `paid_level`.
/// `tab` chooses among the sheets of a workbook. `warn` hears of ignored columns and hidden rows.
pub fn amounts(bytes: &[u8], tab: Option<&str>, paid: Paid, warn: impl FnMut(&str)) -> Result<Amounts, SheetError> {
    let mut amounts = Amounts::new();
    each_award(bytes, tab, warn, |AwardRow { key, xp, paid_level, .. }| {
        let amount = amounts.entry(key).or_insert(Amount { xp: 0, paid });
        if let Some(level) = paid_level {
            amount.paid = Paid::UpTo(if let Paid::UpTo(earlier) = amount.paid { earlier.max(level) } else { level });
        }
        if (amount.xp + xp).abs() > MAX_XP {
            return Err(format!("the rows for this player and mini add up to more than {MAX_XP}"));
        }
        amount.xp += xp;
        Ok(())
    })?;
    Ok(amounts)
}

/// An error of `each` is about the row's XP.
fn each_award(
    bytes: &[u8],
    tab: Option<&str>,
    warn: impl FnMut(&str),
    mut each: impl FnMut(AwardRow) -> Result<(), String>,
) -> Result<(), SheetError> {
    let mut table = Table::open(bytes, tab, [PLAYER, MINI, XP, PAID_LEVEL])?;
    let xp_marks = table.marks(XP);
    let level_marks = table.marks(PAID_LEVEL);
    table.each_row(|number, [player, mini, xp, paid_level]| {
        let player = cell::id(player).map_err(|cause| (PLAYER, cause))?;
        let mini = cell::id(mini).map_err(|cause| (MINI, cause))?;
        let xp = number::whole(xp, -MAX_XP..=MAX_XP, &xp_marks).map_err(|cause| (XP, cause))?;
        let level =
            (!paid_level.is_empty()).then(|| number::whole(paid_level, 0..=MAX_LEVELS as i64 + 1, &level_marks));
        let paid_level = level.transpose().map_err(|cause| (PAID_LEVEL, cause))?.map(|level| level as Level);
        each(AwardRow { number, key: (player, mini), xp, paid_level }).map_err(|cause| (XP, cause))
    })?;
    table.finish(warn)
}

/// `doubts` are about the [`amounts`] of the same sheet.
pub fn suspect_rows(bytes: &[u8], tab: Option<&str>, doubts: &Doubts) -> Result<SuspectRows, SheetError> {
    let mut suspects = SuspectRows::default();
    let mut first_rows = HashMap::new();
    let check = |AwardRow { number, key, xp, .. }| {
        let mut causes = doubts.about(&key);
        let first = *first_rows.entry(key.clone()).or_insert(number);
        if first != number {
            causes.push(format!("row {first} has this player and mini too, and the two add up"));
        }
        suspects.count += usize::from(!causes.is_empty());
        if !causes.is_empty() && suspects.rows.len() < MAX_SUSPECT_ROWS {
            suspects.rows.push(SuspectRow { row: number, player_id: key.0, mini_id: key.1, xp, causes });
        }
        Ok(())
    };
    each_award(bytes, tab, |_| (), check)?;
    Ok(suspects)
}
