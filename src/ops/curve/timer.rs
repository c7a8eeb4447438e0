//! Starting a scheduled change of curves. No owner judges by its own clock: when the time has come,
//! any instance says so on the curves topic, and the first such record makes the version.

use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use tokio::time::{sleep, timeout};

use super::{publish, send};
use crate::ledger::{CurveRecord, Curves};
use crate::pipeline::curves::CurveReader;
use crate::pipeline::ports::{Log, Outcome, Store};
use crate::pipeline::{Home, standby};
use crate::telemetry;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const COPY_WITHIN: Duration = Duration::from_secs(10);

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
