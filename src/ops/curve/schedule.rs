//! The one change of curves that may wait for its time: adding it, and what it rules out meanwhile.

use super::error::ChangeError;
use super::publish;
use crate::control::Home;
use crate::curves::{CurveChange, CurveEdit, CurveRecord, CurveSet, Curves, Scheduled};
use crate::ports::{Log, Store};
use crate::primitives::Time;

/// The repeat of the change that is scheduled passes, whoever its author is.
pub(super) fn check_can_add(curves: &Curves, wanted: &CurveChange, now: Time) -> Result<(), ChangeError> {
    match curves.scheduled() {
        Some(Scheduled { change, .. }) => {
            let is_repeat = change.applied_at == wanted.applied_at
                && change.edit == wanted.edit
                && change.keep_levels == wanted.keep_levels;
            if is_repeat { Ok(()) } else { Err(ChangeError::AnotherIsScheduled { at: change.applied_at }) }
        }
        None if wanted.applied_at <= now => Err(ChangeError::TimeHasPassed { at: wanted.applied_at }),
        None => Ok(()),
    }
}

/// Fails if the scheduled change could not be made on top of `new`.
pub(super) fn check_still_fits(curves: &Curves, new: &CurveSet) -> Result<(), ChangeError> {
    let Some(Scheduled { change, .. }) = curves.scheduled() else { return Ok(()) };
    let after = new.edited(&change.edit);
    after.map(drop).map_err(|cause| ChangeError::BreaksScheduledChange { at: change.applied_at, cause })
}

/// Fails if the scheduled change would replace a curve, or the rules, that `edit` sets.
pub(super) fn check_leaves_alone(curves: &Curves, edit: &CurveEdit) -> Result<(), ChangeError> {
    let Some(Scheduled { change, .. }) = curves.scheduled() else { return Ok(()) };
    let replaces_a_curve = edit.curves.keys().any(|name| change.edit.curves.contains_key(name));
    let replaces_the_rules = edit.rules.is_some() && change.edit.rules.is_some();
    if replaces_a_curve || replaces_the_rules {
        return Err(ChangeError::WouldBeOverwritten { author: change.author.clone(), at: change.applied_at });
    }
    Ok(())
}

/// `planned_on` is the curves as the plan read them. Returns `false` if the change was scheduled already.
pub(super) async fn add<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    planned_on: &Curves,
    change: CurveChange,
) -> Result<bool, ChangeError> {
    if let Some(same) = planned_on.scheduled() {
        // The first run may have died before it saved the copy.
        let after = publish(home, store, &[]).await?;
        let was_cancelled = after.records().contains(&CurveRecord::Cancel { number: same.number });
        return if was_cancelled { Err(ChangeError::Overtaken) } else { Ok(false) };
    }
    let number = planned_on.next_schedule();
    let record = CurveRecord::Schedule(Scheduled { number, change });
    let after = publish(home, store, std::slice::from_ref(&record)).await?;
    if !after.records().contains(&record) {
        return Err(ChangeError::Overtaken);
    }
    // A schedule record cannot name its base version, so one that another change has overtaken is withdrawn again.
    if after.versions().len() != planned_on.versions().len() && after.scheduled().is_some() {
        publish(home, store, &[CurveRecord::Cancel { number }]).await?;
        return Err(ChangeError::Overtaken);
    }
    Ok(true)
}
