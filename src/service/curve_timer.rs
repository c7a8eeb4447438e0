//! Starting a scheduled change of curves. No owner judges by its own clock: when the time has come,
//! any instance says so on the curves topic, and the first such record makes the version.

use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use tokio::time::sleep;

use crate::control::standby::TakeoverCheck;
use crate::control::{Home, curves};
use crate::curves::{CurveRecord, Curves, Scheduled};
use crate::group::membership::Timing;
use crate::ports::{Log, Result, Store};
use crate::telemetry;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Starts each scheduled change when its time comes.
pub struct CurveTimer<L, S> {
    pub home: Home<L>,
    /// It tells whether this is still the home, and holds the copy that reads use, should no owner be running.
    pub store: Shared<BoxFuture<'static, Result<S>>>,
    pub timing: Timing,
}

impl<L: Log, S: Store> CurveTimer<L, S> {
    pub async fn run(self) -> Result<()> {
        let mut takeover_check = TakeoverCheck::default();
        loop {
            let look = async {
                let reading = self.home.watcher.curves(&self.home.log, &self.home.names).await?;
                self.start_if_due(&reading.state.curves, &mut takeover_check).await
            };
            let pause = look.await.inspect_err(|fault| telemetry::chore_failed("look at the schedule", fault));
            sleep(pause.unwrap_or(LOOK_EVERY)).await;
        }
    }

    /// Returns the time until the next look.
    async fn start_if_due(&self, curves: &Curves, takeover_check: &mut TakeoverCheck) -> Result<Duration> {
        let time_left = |scheduled: &Scheduled| scheduled.change.applied_at.since(self.home.now());
        let is_due = |scheduled: &Scheduled| time_left(scheduled).is_zero();
        telemetry::schedule_seen(
            curves.scheduled().first().is_some_and(is_due) || !curves.versions_owing_a_grant().is_empty(),
        );
        let Some(scheduled) = curves.scheduled().first() else { return Ok(LOOK_EVERY) };
        let store = self.store.clone().await?;
        // At every look, so that a wait for a standby that is down is over before the change falls due.
        takeover_check.after_silence(&self.home, &store, self.timing).await?;
        if !is_due(scheduled) {
            return Ok(time_left(scheduled).min(LOOK_EVERY));
        }
        // A region that returns may have been replaced as the home, and the new one has made the change.
        takeover_check.check_home(&self.home, &store, self.timing).await?;
        let start = CurveRecord::Start { number: scheduled.number, at: self.home.now() };
        let after = curves::publish(&self.home, &store, &[start]).await?;
        Ok(after.scheduled().first().map_or(LOOK_EVERY, |next| time_left(next).min(LOOK_EVERY)))
    }
}
