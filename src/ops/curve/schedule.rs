//! A change of curves that waits for its time: scheduling it, and withdrawing it.

use super::publish;
use crate::control::{Home, curves};
use crate::curves::{CurveChange, CurveEdit, CurveRecord, CurveSet, Curves, Scheduled};
use crate::ports::{Fault, Log, Result, Store};
use crate::primitives::Time;

/// Whether `new` may be made now or, with `later`, scheduled for a time, by an edit, and keeping levels or not.
pub(super) fn check(curves: &Curves, new: &CurveSet, later: Option<(Time, &CurveEdit, bool)>, now: Time) -> Result<()> {
    let problem = match (curves.scheduled(), later) {
        (Some(Scheduled { change, .. }), Some(later)) => {
            let is_another = later != (change.applied_at, &change.edit, change.keep_levels);
            is_another
                .then(|| format!("another change is scheduled for {}: run `curve cancel` first", change.applied_at))
        }
        (Some(Scheduled { change, .. }), None) => new.edited(&change.edit).err().map(|error| {
            format!("after the change that is scheduled for {} {error}: run `curve cancel` first", change.applied_at)
        }),
        (None, Some((at, ..))) => (at <= now).then(|| format!("{at} has passed: leave out --at to apply it now")),
        (None, None) => None,
    };
    let fault = if curves.scheduled().is_some() { Fault::Conflict } else { Fault::Fatal };
    problem.map_or(Ok(()), |problem| Err(fault(format!("nothing was changed, because {problem}"))))
}

/// Says whether it was not scheduled already.
pub(super) async fn add<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    before: &Curves,
    change: CurveChange,
    based_on: Option<u32>,
) -> Result<bool> {
    if before.scheduled().is_some() {
        return publish(home, store, &[]).await.map(|_| false);
    }
    let number = before.next_schedule();
    let record = CurveRecord::Schedule(Scheduled { number, change });
    let after = publish(home, store, std::slice::from_ref(&record)).await?;
    let is_stale = based_on.is_some_and(|based_on| after.versions().len() != based_on as usize);
    let counted = after.records().contains(&record);
    if counted && is_stale && after.scheduled().is_some() {
        publish(home, store, &[CurveRecord::Cancel { number }]).await?;
    } else if counted {
        return Ok(true);
    }
    Err(Fault::Conflict("nothing was scheduled, because another change came first: try again".into()))
}

/// Returns the change that it withdrew, if there was one. With `due_at`, it withdraws no change of another time.
pub async fn cancel<L: Log, S: Store>(home: &Home<L>, store: &S, due_at: Option<Time>) -> Result<Option<Scheduled>> {
    let scheduled = curves::read(home).await?.scheduled().cloned();
    if let Some((Scheduled { change, .. }, due_at)) = scheduled.as_ref().zip(due_at)
        && change.applied_at != due_at
    {
        let CurveChange { author, applied_at, .. } = change;
        let problem = format!("the scheduled change is now that of {author}, for {applied_at}");
        return Err(Fault::Conflict(format!("nothing was cancelled, because {problem}")));
    }
    let record = scheduled.as_ref().map(|scheduled| CurveRecord::Cancel { number: scheduled.number });
    let after = publish(home, store, record.as_slice()).await?;
    if record.is_some_and(|record| !after.records().contains(&record)) {
        return Err(Fault::Conflict("the change has just taken effect: `curve rollback` takes it back".into()));
    }
    Ok(scheduled)
}
