//! A change of curves that waits for its time. No owner judges by its own clock: when the time has come,
//! any instance says so on the curves topic, and the first such record makes the version.

use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use tokio::time::{sleep, timeout};

use super::{keep_levels, publish, send};
use crate::ledger::{CurveChange, CurveEdit, CurveRecord, CurveSet, Curves, Scheduled, Time};
use crate::ops::wait;
use crate::pipeline::Home;
use crate::pipeline::curves::{self, CurveReader};
use crate::pipeline::ports::{Fault, Log, Outcome, Store};
use crate::pipeline::route::Feed;
use crate::pipeline::standby;
use crate::telemetry;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const COPY_WITHIN: Duration = Duration::from_secs(10);

/// Whether `new` may be made now or, with `later`, scheduled for a time, by an edit, and keeping levels or not.
pub(super) fn check(
    curves: &Curves,
    new: &CurveSet,
    later: Option<(Time, &CurveEdit, bool)>,
    now: Time,
) -> Outcome<()> {
    let problem = match (curves.scheduled(), later) {
        (Some(Scheduled { change, keep_levels, .. }), Some(later)) => {
            let is_another = later != (change.applied_at, &change.edit, *keep_levels);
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
    keep_levels: bool,
    based_on: Option<u32>,
) -> Outcome<bool> {
    if before.scheduled().is_some() {
        return publish(home, store, &[]).await.map(|_| false);
    }
    let number = before.next_schedule();
    let record = CurveRecord::Schedule(Scheduled { number, change, keep_levels });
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
pub async fn cancel<L: Log, S: Store>(home: &Home<L>, store: &S, due_at: Option<Time>) -> Outcome<Option<Scheduled>> {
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

/// Starts the scheduled change when its time comes.
pub struct Timer<L, S> {
    pub home: Home<L>,
    /// For the copy that reads use, should no owner be running to make it.
    pub store: Shared<BoxFuture<'static, Outcome<S>>>,
}

impl<L: Log, S: Store> Timer<L, S> {
    pub async fn run(self) -> Outcome<()> {
        let (mut reader, mut topic) = (CurveReader::default(), None);
        loop {
            let look = async {
                // A reader's place means nothing in another topic of the same name.
                let id = Some(self.home.topic_id(&self.home.names.curves).await?);
                if std::mem::replace(&mut topic, id) != id {
                    reader = CurveReader::default();
                }
                reader.caught_up(&self.home).await?.into_iter().for_each(|newer| reader = newer);
                self.start_if_due(&reader.curves).await
            };
            let pause = look.await.inspect_err(|fault| telemetry::chore_failed("look at the schedule", fault));
            sleep(pause.unwrap_or(LOOK_EVERY)).await;
        }
    }

    /// Returns the time until the next look.
    async fn start_if_due(&self, curves: &Curves) -> Outcome<Duration> {
        let now = self.home.now();
        let left = curves.scheduled().map(|scheduled| (scheduled.number, scheduled.change.applied_at.since(now)));
        telemetry::schedule_seen(left.is_some_and(|(_, left)| left.is_zero()) || !curves.unkept().is_empty());
        let Some((number, Duration::ZERO)) = left else {
            return Ok(left.map_or(LOOK_EVERY, |(_, left)| left.min(LOOK_EVERY)));
        };
        send(&self.home, &[CurveRecord::Start { number, at: now }]).await?;
        let copy = async {
            let store = self.store.clone().await?;
            standby::check_datacenter(&store).await?;
            publish(&self.home, &store, &[]).await
        };
        timeout(COPY_WITHIN, copy).await.ok().transpose()?;
        Ok(LOOK_EVERY)
    }
}

/// Sends the grant of each scheduled change that was to keep levels, and has been made.
pub async fn send_grants_due<L: Log, S: Store>(home: &Home<L>, store: &S, grants: &Feed<L>) -> Outcome<()> {
    // The copy costs less to look at than the topic. If it cannot be read, Apply says so.
    if store.curves().await.unwrap_or_default().unkept().is_empty() {
        return Ok(());
    }
    let (curves, quietly) = (curves::read(home).await?, &|_, _| ());
    for &version in curves.unkept() {
        wait::whole_totals(home, store, grants, quietly).await?;
        keep_levels::send(home, store, &curves, version, quietly).await?;
        publish(home, store, &[CurveRecord::Kept { version }]).await?;
    }
    Ok(())
}
