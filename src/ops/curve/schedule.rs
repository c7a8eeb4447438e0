//! Changes of curves that wait for their time: adding one, and what they rule out meanwhile.

use super::error::ChangeError;
use super::publish;
use crate::control::Home;
use crate::curves::{CurveChange, CurveEdit, CurveRecord, CurveSet, Curves, MAX_SCHEDULED, Scheduled, after_all};
use crate::ports::{Log, Store};
use crate::primitives::Time;

/// The change that is scheduled already, if `wanted` only repeats it, whoever its author is.
fn same_as<'a>(curves: &'a Curves, wanted: &Scheduled) -> Option<&'a Scheduled> {
    let terms = |change: &'_ CurveChange| (change.applied_at, change.keep_levels);
    let is_same =
        |other: &&Scheduled| terms(&other.change) == terms(&wanted.change) && other.change.edit == wanted.change.edit;
    curves
        .scheduled()
        .iter()
        .find(is_same)
        .filter(|_| wanted.replaces.is_none_or(|number| !curves.is_scheduled(number)))
}

/// `current` is the set in force.
pub(super) fn check_can_add(
    curves: &Curves,
    current: &CurveSet,
    wanted: &Scheduled,
    now: Time,
) -> Result<(), ChangeError> {
    let schedule = curves.schedule_with(wanted);
    match wanted.replaces {
        _ if same_as(curves, wanted).is_some() => Ok(()),
        Some(number) if !curves.is_scheduled(number) => Err(ChangeError::NoLongerScheduled),
        _ if wanted.change.applied_at <= now => Err(ChangeError::TimeHasPassed { at: wanted.change.applied_at }),
        _ if schedule.len() > MAX_SCHEDULED => Err(ChangeError::TooManyScheduled),
        _ => check_all_fit(current, &schedule),
    }
}

/// Fails if one of these changes could not be made on top of `set` and the changes before it.
pub(super) fn check_all_fit(set: &CurveSet, schedule: &[Scheduled]) -> Result<(), ChangeError> {
    after_all(set, schedule).map(drop).map_err(|(at, cause)| ChangeError::BreaksScheduledChange { at, cause })
}

/// Fails if a scheduled change would replace a curve, or the rules, that `edit` sets.
pub(super) fn check_leaves_alone(curves: &Curves, edit: &CurveEdit) -> Result<(), ChangeError> {
    match curves.scheduled().iter().find(|scheduled| scheduled.change.edit.overlaps(edit)) {
        Some(Scheduled { change, .. }) => {
            Err(ChangeError::WouldBeOverwritten { author: change.author.clone(), at: change.applied_at })
        }
        None => Ok(()),
    }
}

/// `planned_on` is the curves as the plan read them. Returns `false` if the change was scheduled already.
pub(super) async fn add<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    planned_on: &Curves,
    wanted: Scheduled,
) -> Result<bool, ChangeError> {
    if let Some(same) = same_as(planned_on, &wanted) {
        // The first run may have died before it saved the copy.
        let after = publish(home, store, &[]).await?;
        let was_cancelled = after.records().contains(&CurveRecord::Cancel { number: same.number });
        return if was_cancelled { Err(ChangeError::Overtaken) } else { Ok(false) };
    }
    let Scheduled { number, replaces, .. } = wanted;
    let edit = wanted.change.edit.clone();
    let record = CurveRecord::Schedule(wanted);
    let after = publish(home, store, std::slice::from_ref(&record)).await?;
    if !after.records().contains(&record) {
        return Err(ChangeError::Overtaken);
    }
    // A schedule record cannot name its base version, so one that would overwrite a change of this very moment is
    // withdrawn again. One that replaces another stays, or both would be gone.
    let meanwhile = planned_on.current().zip(after.current()).map(|(before, now)| before.set.edit_to(&now.set));
    if replaces.is_none() && meanwhile.is_some_and(|other| other.overlaps(&edit)) && after.is_scheduled(number) {
        let after = publish(home, store, &[CurveRecord::Cancel { number }]).await?;
        return if after.is_scheduled(number) { Ok(true) } else { Err(ChangeError::Overtaken) };
    }
    Ok(true)
}
