//! A process's link to the servers. Every call passes through it, so any step can be the one where
//! the process dies, freezes, or hears of a timeout for a write that lands later.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use xpledger::ports::{Fault, Result, Server};
use xpledger::primitives::Time;

thread_local! {
    static STARTED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// 2026-01-02T00:30:00Z: inside the grace of one day, and near the ends of a month and a year.
pub const START_MS: i64 = 1_767_313_800_000;

pub fn now() -> Time {
    Time::from_millis(START_MS + STARTED.get().unwrap().elapsed().as_millis() as i64)
}

/// The chance of each fault at each step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Odds {
    pub crash: f32,
    pub freeze: f32,
    /// The chance that a step takes long while the heartbeats go on.
    pub hang: f32,
    pub timeout: f32,
    /// The chance that a poll looks like part of a backlog, so that Route holds it back.
    pub backlog: f32,
}

pub struct Conditions {
    pub dice: Rng,
    pub odds: Odds,
    pub outage: Option<(Server, Instant)>,
    /// When the last freeze ends and the last delayed write lands.
    pub calm_at: Instant,
}

/// The faults that all the processes of one deployment share, and the dice that decide them.
#[derive(Clone)]
pub struct Weather(Arc<Mutex<Conditions>>);

impl Weather {
    pub fn new(seed: u64) -> Self {
        STARTED.set(Some(Instant::now()));
        let conditions =
            Conditions { dice: Rng::with_seed(seed), odds: Odds::default(), outage: None, calm_at: Instant::now() };
        Self(Arc::new(Mutex::new(conditions)))
    }

    pub fn get(&self) -> MutexGuard<'_, Conditions> {
        self.0.lock().unwrap()
    }

    pub fn link(&self) -> Link {
        Link {
            weather: self.clone(),
            exposure: 1.0,
            steps_left: Arc::new(i64::MAX.into()),
            steps_left_at_writes: Arc::default(),
            calls_before_timeout: Arc::new(i64::MAX.into()),
            refused: Arc::default(),
            is_deaf: Arc::default(),
            silence: Arc::new(Mutex::new(Instant::now()..Instant::now())),
            dead: CancellationToken::new(),
        }
    }
}

impl Conditions {
    pub fn happens(&mut self, chance: f32) -> bool {
        chance > 0.0 && self.dice.f32() < chance
    }

    /// Any time from a millisecond to a few seconds from now, each scale as likely as the next.
    fn later(&mut self) -> Instant {
        let scale = self.dice.u32(1..=12);
        let at = Instant::now() + Duration::from_millis(self.dice.u64(1 << (scale - 1)..1 << scale));
        self.calm_at = self.calm_at.max(at);
        at
    }
}

#[derive(Clone)]
pub struct Link {
    pub weather: Weather,
    /// Scales the odds of every fault.
    pub exposure: f32,
    /// The process dies when it has taken this many steps. Each call to a server is two.
    pub steps_left: Arc<AtomicI64>,
    /// How many steps were left at each write that the process has made.
    pub steps_left_at_writes: Arc<Mutex<Vec<i64>>>,
    /// The one call that follows this many times out.
    pub calls_before_timeout: Arc<AtomicI64>,
    /// Cassandra refuses this process's writes for good, as it does if its clock is a day ahead.
    pub refused: Arc<AtomicBool>,
    /// Its polls bring neither records nor news of a rebalance, as in the first moments after a freeze.
    pub is_deaf: Arc<AtomicBool>,
    /// The time during which the process is frozen or dead, and sends no heartbeat.
    pub silence: Arc<Mutex<std::ops::Range<Instant>>>,
    pub dead: CancellationToken,
}

impl Link {
    pub fn kill(&self) {
        self.freeze_until(Instant::now() + Duration::from_secs(86_400));
        self.dead.cancel();
    }

    pub fn freeze_until(&self, until: Instant) {
        let mut silence = self.silence.lock().unwrap();
        *silence = if silence.end > Instant::now() { silence.start } else { Instant::now() }..until.max(silence.end);
    }

    /// For how long no heartbeat has come.
    pub fn silent_for(&self) -> Duration {
        let silence = self.silence.lock().unwrap();
        if silence.end > Instant::now() { silence.start.elapsed() } else { Duration::ZERO }
    }

    pub async fn step(&self) {
        let delay = {
            let mut weather = self.weather.get();
            let odds = weather.odds;
            if self.steps_left.fetch_sub(1, Relaxed) == 0 || weather.happens(odds.crash * self.exposure) {
                self.kill();
            } else if weather.happens(odds.freeze * self.exposure) {
                self.freeze_until(weather.later().max(weather.later()));
            }
            match weather.dice.u64(0..32) {
                _ if weather.happens(odds.hang * self.exposure) => Some(weather.later().max(weather.later())),
                scale @ 0..3 => Some(Instant::now() + Duration::from_millis(1 << (2 * scale))),
                _ => None,
            }
        };
        if let Some(until) = delay {
            sleep_until(until).await;
        }
        loop {
            let until = self.silence.lock().unwrap().end;
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    /// Whether the call is to time out.
    async fn reach(&self, server: Server, share_of_timeouts: f32) -> Result<bool> {
        self.step().await;
        let mut weather = self.weather.get();
        if weather.outage.is_some_and(|(down, until)| down == server && until > Instant::now()) {
            return Err(unavailable(server, "down"));
        }
        let chance = weather.odds.timeout * share_of_timeouts * self.exposure;
        Ok(self.calls_before_timeout.fetch_sub(1, Relaxed) == 0 || weather.happens(chance))
    }

    /// Reads time out less often than writes: a recovery makes dozens, and would seldom get through.
    pub async fn read<T>(&self, server: Server, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let answer = if self.reach(server, 0.25).await? { Err(unavailable(server, "timed out")) } else { read() };
        self.step().await;
        answer
    }

    pub async fn write<T>(&self, server: Server, write: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        if !self.reach(server, 1.0).await? {
            self.steps_left_at_writes.lock().unwrap().push(self.steps_left.load(Relaxed));
            let answer = write();
            self.step().await;
            return answer;
        }
        let mut weather = self.weather.get();
        match weather.dice.u8(0..4) {
            0 => {}
            1 => drop(write()),
            _ => {
                let lands_at = weather.later();
                tokio::spawn(async move {
                    sleep_until(lands_at).await;
                    write().ok();
                });
            }
        }
        Err(unavailable(server, "timed out"))
    }
}

pub fn unavailable(server: Server, cause: &str) -> Fault {
    Fault::Unavailable(server, cause.to_owned())
}
