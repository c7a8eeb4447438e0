//! Being in a consumer group for only as long as that does the group any good.
//!
//! An instance that cannot make progress would keep its partitions from instances that can. So it
//! *yields*: it says why, leaves the group, and tries again later.

use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::ports::{Call, Fault, Interruption, Log, Member, Result};
use crate::retry::{Backoff, RetryPolicy};
use crate::telemetry::health::PartHealth;
use crate::telemetry::pulse;

/// After a signal, a batch has this long to finish. Abandoning it is as safe as a crash.
const TIME_TO_FINISH: Duration = Duration::from_secs(4);
const TIME_TO_LEAVE: Duration = Duration::from_secs(3);

/// Route for one source, or Apply.
pub trait GroupWorker<L: Log>: Send {
    fn join(&self) -> Result<L::Member>;

    /// Works through one assignment, or waits a moment for one.
    fn serve(&mut self, member: &mut L::Member, session: &GroupSession<'_>) -> impl Call<()>;

    /// Succeeds if the servers that it needs answer.
    fn probe(&self) -> impl Call<()>;
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long a member may go without progress before it yields.
    pub stall_timeout: Duration,
    /// How long it then stays away. This doubles each time, up to 30 times as long.
    pub absence: Duration,
    /// How long a server may take to put an acknowledged write on disk.
    pub flush_time: Duration,
}

impl Default for Timing {
    /// The stall timeout outlasts a broker's restart, and ends before the poll interval does. By default Cassandra syncs its
    /// commit log every 10 s, and Linux writes Kafka's pages out within 35 s.
    fn default() -> Self {
        Self {
            stall_timeout: Duration::from_secs(45),
            absence: Duration::from_secs(10),
            flush_time: Duration::from_secs(45),
        }
    }
}

impl Timing {
    /// A Cassandra node or a region that has been out of touch for this long may have restarted, or been replaced.
    pub fn silence(&self) -> Duration {
        self.stall_timeout / 4
    }
}

/// One stay in the group.
pub struct GroupSession<'a> {
    pub stop: &'a CancellationToken,
    pub timing: Timing,
    health: &'a PartHealth,
    progressed_at: Mutex<Instant>,
}

impl GroupSession<'_> {
    /// Work was done, or there was none to do.
    pub fn progress(&self) {
        *self.progressed_at.lock() = Instant::now();
        self.health.working();
        pulse::beat();
    }

    /// Waiting for the group is no stall, but it does not show that the part works either.
    pub fn waiting_to_join(&self) {
        *self.progressed_at.lock() = Instant::now();
    }

    pub fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy::For(self.timing.stall_timeout)
    }
}

/// Returns when it is asked to stop, or at a fault that a restart with another configuration must mend.
pub async fn run<L: Log>(
    mut worker: impl GroupWorker<L>,
    timing: Timing,
    health: &PartHealth,
    stop: &CancellationToken,
) -> Result<()> {
    let longest = timing.absence * 30;
    let mut absence = Backoff::between(timing.absence, longest);
    loop {
        let mut member = worker.join()?;
        let joined_at = Instant::now();
        let session = GroupSession { stop, timing, health, progressed_at: joined_at.into() };
        let ended = finish(serve_until_stuck(&mut worker, &mut member, &session), stop).await;
        timeout(TIME_TO_LEAVE, member.leave()).await.ok();
        match ended {
            Ok(()) | Err(Fault::Fatal(_)) => return ended,
            Err(Fault::Interrupted(Interruption::Rearranged)) => continue,
            Err(fault) => health.yielding(&fault.to_string()),
        }
        if joined_at.elapsed() > longest {
            absence = Backoff::between(timing.absence, longest);
        }
        // Each return makes the whole group rebalance, so it is not tried while a server is down.
        let stay_away = async {
            let back_at = Instant::now() + absence.lengthen();
            while Instant::now() < back_at || worker.probe().await.is_err() {
                pulse::beat();
                sleep(timing.absence / 10).await;
            }
            worker
        };
        match stop.run_until_cancelled(stay_away).await {
            Some(rested) => worker = rested,
            None => return Ok(()),
        }
    }
}

async fn serve_until_stuck<L: Log>(
    worker: &mut impl GroupWorker<L>,
    member: &mut L::Member,
    session: &GroupSession<'_>,
) -> Result<()> {
    let mut backoff = Backoff::default();
    while !session.stop.is_cancelled() {
        match worker.serve(member, session).await {
            Err(Fault::Unavailable(server, cause))
                if session.progressed_at.lock().elapsed() > session.timing.stall_timeout =>
            {
                let seconds = session.timing.stall_timeout.as_secs();
                return Err(Fault::Unavailable(server, format!("no progress for {seconds} s: {cause}")));
            }
            rearranged @ Err(Fault::Interrupted(Interruption::Rearranged)) => return rearranged,
            served => backoff.after(served).await?,
        }
    }
    Ok(())
}

/// Gives work that watches `stop` a little time to end by itself.
pub async fn finish(work: impl Future<Output = Result<()>>, stop: &CancellationToken) -> Result<()> {
    tokio::select! {
        biased;
        ended = work => ended,
        () = stop.cancelled().then(|()| sleep(TIME_TO_FINISH)) => Ok(()),
    }
}
