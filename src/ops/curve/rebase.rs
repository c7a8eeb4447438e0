//! What becomes of an edit when others have changed the curves since its author read them.

use super::error::ChangeError;
use crate::curves::{CurveEdit, CurveVersion, merge};

/// For the curves, or the rules, that the edit sets. A change to any other curve never matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfChanged {
    #[default]
    Refuse,
    /// Keep the changes of both, and refuse if both have changed one cell.
    Merge,
    /// As `Merge`, but the edit wins a cell, as long as this version is in force. Its author has been shown those cells.
    MergeOver(u32),
}

/// The edit to make to `current`.
pub(super) fn rebase(
    edit: CurveEdit,
    base: &CurveVersion,
    current: &CurveVersion,
    if_changed: IfChanged,
) -> Result<CurveEdit, ChangeError> {
    // The repeat of a change that was made passes, so that it can finish what the first run left.
    let is_made = current.set.edited(&edit).is_ok_and(|new| new == *current.set);
    if is_made || !base.set.edit_to(&current.set).overlaps(&edit) {
        return Ok(edit);
    }
    if if_changed == IfChanged::Refuse {
        return Err(stale(base, current));
    }
    let (merged, clashes) = merge(&base.set, &current.set, &edit);
    if clashes.is_empty() || if_changed == IfChanged::MergeOver(current.version) {
        return Ok(merged);
    }
    Err(ChangeError::Clashes { version: current.version, author: current.author.clone(), clashes })
}

pub(super) fn stale(base: &CurveVersion, current: &CurveVersion) -> ChangeError {
    ChangeError::StaleBase { based_on: base.version, version: current.version, author: current.author.clone() }
}
