//! Sheets of the rules that assign minis to curves and seasons.

use std::collections::BTreeMap;

use super::curves::{CURVE, DOWNLOADED_FROM, Spellings};
use super::table::{Column, Table};
use super::{MINI, SheetError, cell, date};
use crate::curves::{MAX_RULES, Rule, Rules, Season};
use crate::primitives::{CurveName, MiniPattern};

const FROM: Column = Column::required("from", &[]).optional();
const UNTIL: Column = Column::required("until", &[]).optional();

/// `curves` are the names that a rule may use.
pub fn rules<'a>(
    bytes: &[u8],
    curves: impl Iterator<Item = &'a CurveName>,
    warn: impl FnMut(&str),
) -> Result<Rules, SheetError> {
    let mut table = Table::open(bytes, None, [MINI, CURVE, FROM, UNTIL, DOWNLOADED_FROM.optional()]).map_err(
        |error| match error {
            SheetError::TwoTabs(first, second) => {
                SheetError::File(format!("both {first:?} and {second:?} assign minis: keep the assignment in one tab"))
            }
            other => other,
        },
    )?;
    let known = Spellings::of(curves);
    let mut rules = BTreeMap::<MiniPattern, (usize, Rule)>::new();
    table.each_row(|row, [minis, curve, from, until, _]| {
        let minis: MiniPattern = cell::id(minis).map_err(|cause| (MINI, cause))?;
        let name: CurveName = cell::id(curve).map_err(|cause| (CURVE, cause))?;
        let unknown = || (CURVE, format!("there is no curve {}", cell::quote(name.as_str())));
        let name = known.find(&name).ok_or_else(unknown)?;
        let from = date::time(from).map_err(|cause| (FROM, cause))?;
        let until = date::time(until).map_err(|cause| (UNTIL, cause))?;
        if let Some((from, until)) = from.zip(until).filter(|(from, until)| from >= until) {
            return Err((UNTIL, format!("{until} is not after {from}, so no match would count")));
        }
        if let Some((first, _)) = rules.get(&minis) {
            return Err((
                MINI,
                format!("{} is assigned twice: it is in row {first} too", cell::quote(&minis.to_string())),
            ));
        }
        if rules.len() == MAX_RULES {
            return Err((MINI, format!("there are more than {MAX_RULES} rules: use prefixes, such as unit.*")));
        }
        rules.insert(minis, (row, Rule { curve: name.clone(), season: Season { from, until } }));
        Ok(())
    })?;
    table.finish(warn)?;
    Ok(rules.into_iter().map(|(minis, (_, rule))| (minis, rule)).collect())
}
