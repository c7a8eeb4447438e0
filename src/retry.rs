//! Every retry and every pause between attempts.

use std::time::Duration;

use backoff::backoff::Backoff as _;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

use crate::ports::{Fault, Result};
use crate::telemetry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryPolicy {
    /// For the service at its start, which outlasts any outage.
    Endless,
    /// For an instance that holds partitions, which then lets another try.
    For(Duration),
    /// For a request, whose caller would rather hear at once.
    None,
}

impl RetryPolicy {
    /// For a command, which rides out a hiccup and then names the server.
    pub const BRIEF: Self = Self::For(Duration::from_secs(5));

    /// Repeats `call` while its server is unavailable. The call must be safe to repeat.
    pub async fn retry<T, F: Future<Output = Result<T>>>(self, call: impl Fn() -> F) -> Result<T> {
        let mut failing: Option<(Backoff, tokio::time::Instant)> = None;
        loop {
            match call().await {
                Err(fault @ Fault::Unavailable(..)) if self != Self::None => {
                    let (pause, since) =
                        failing.get_or_insert_with(|| (Backoff::default(), tokio::time::Instant::now()));
                    if matches!(self, Self::For(longest) if since.elapsed() > longest) {
                        return Err(fault);
                    }
                    pause.after(Err(fault)).await?;
                }
                done => return done,
            }
        }
    }
}

/// The wait between attempts, which doubles while they fail.
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self::between(Duration::from_millis(50), longest)
    }

    pub fn between(first: Duration, longest: Duration) -> Self {
        // No jitter, so that a simulation can be replayed. The calls in flight are bounded anyway.
        let schedule = ExponentialBackoffBuilder::new()
            .with_initial_interval(first)
            .with_multiplier(2.0)
            .with_randomization_factor(0.0)
            .with_max_interval(longest)
            .with_max_elapsed_time(None)
            .build();
        Self(schedule)
    }

    pub fn lengthen(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    /// Reports how an attempt ended, and waits if a server failed it. A fault that will not pass is passed on.
    pub async fn after(&mut self, attempt: Result<()>) -> Result<()> {
        telemetry::pulse::beat();
        match attempt {
            Ok(()) => self.0.reset(),
            Err(Fault::Interrupted(why)) => {
                telemetry::interrupted(&why);
                self.0.reset();
            }
            Err(Fault::Unavailable(server, cause)) => {
                telemetry::retrying(server.name(), &cause);
                tokio::time::sleep(self.lengthen()).await;
            }
            Err(lasting @ (Fault::Refused(_) | Fault::Invalid(_) | Fault::Fatal(_))) => {
                return Err(lasting);
            }
        }
        Ok(())
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self::up_to(Duration::from_secs(1))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::ports::Server;

    /// Whether a call that fails this often comes through, and after how many virtual milliseconds.
    async fn retried(retry_policy: RetryPolicy, fault: Fault, failures: u32) -> (bool, u128) {
        let calls = Cell::new(0);
        let started = tokio::time::Instant::now();
        let call = || async { if calls.replace(calls.get() + 1) < failures { Err(fault.clone()) } else { Ok(()) } };
        (retry_policy.retry(call).await.is_ok(), started.elapsed().as_millis())
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_service_outlasts_an_outage_and_nobody_retries_a_lasting_fault() {
        let down = || Fault::Unavailable(Server::Cassandra, "down".into());
        assert_eq!(retried(RetryPolicy::Endless, down(), 3).await, (true, 50 + 100 + 200));
        assert!(retried(RetryPolicy::Endless, down(), 3600).await.0);
        assert!(retried(RetryPolicy::BRIEF, down(), 8).await.0);
        assert!(!retried(RetryPolicy::BRIEF, down(), 12).await.0);
        assert_eq!(retried(RetryPolicy::None, down(), 1).await, (false, 0));
        for lasting in [Fault::Fatal, Fault::Refused, Fault::Invalid] {
            assert_eq!(retried(RetryPolicy::Endless, lasting("no".into()), 1).await, (false, 0));
        }
    }
}
