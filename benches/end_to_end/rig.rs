//! One deployment under measurement, and the account of all that it was sent.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::clients::{Producer, Subscriber, level_up};
use crate::support::deployment::{Deployment, Instance};
use crate::support::model::{self, DEFAULT_CURVE, Totals, award, played};
use crate::support::servers::{host, wait_for};
use crate::support::staff::users;
use crate::support::v1::MatchEnded;

pub struct Rig {
    pub instance: Instance,
    pub level_ups: Subscriber,
    pub totals: Totals,
    pub xp: Deployment,
    probes: usize,
}

pub fn deployment() -> Deployment {
    let mut xp = Deployment::configured(&host(), &format!("source = [{{ name = 'eu' }}]\n{}", users()));
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", "12".into());
    xp.ok("init");
    xp
}

impl Rig {
    pub fn start() -> Self {
        let xp = deployment();
        let instance = xp.start();
        wait_for("the owner", || instance.metric("xpledger_owned_partitions") > 0.0);
        Self { instance, level_ups: xp.subscribe(), totals: Totals::new(), xp, probes: 0 }
    }

    pub fn note(&mut self, matches: &[MatchEnded]) {
        model::totals(matches).into_iter().for_each(|(key, xp)| *self.totals.entry(key).or_default() += xp);
    }

    /// Produces a backlog that stays unseen until the producer commits.
    pub fn stage(&mut self, matches: &[MatchEnded]) -> Producer {
        self.note(matches);
        let producer = Producer::transactional(&self.xp.host);
        producer.play(&self.xp.topic("eu.match-end"), matches);
        producer
    }

    /// Seconds from when the whole backlog appears until it is stored and its level-ups are read.
    pub fn drain(&mut self, matches: &[MatchEnded]) -> f64 {
        let (producer, entries) = (self.stage(matches), self.entries() + awards(matches));
        let level_ups = self.totals.values().map(|xp| model::level(&DEFAULT_CURVE, *xp) as usize - 1).sum();
        producer.commit();
        let started = Instant::now();
        while self.level_ups.count() < level_ups || self.entries() < entries {
            assert!(started.elapsed() < Duration::from_secs(900), "the backlog does not drain");
            std::thread::sleep(Duration::from_millis(20));
        }
        started.elapsed().as_secs_f64()
    }

    pub fn entries(&self) -> f64 {
        self.instance.metric("xpledger_entries_total")
    }

    /// Milliseconds from the time at which each new player's match is due until its level-up is read.
    pub fn latencies(&mut self, count: usize, per_second: u32) -> Vec<f64> {
        let probe = |number| {
            played(&format!("probe-{number}"), model::MONDAY, vec![award(&format!("probe-{number}"), "mini-0", 1)])
        };
        let probes: Vec<MatchEnded> = (self.probes..self.probes + count).map(probe).collect();
        self.probes += count;
        self.note(&probes);
        let (producer, topic) = (Producer::new(&self.xp.host), self.xp.topic("eu.match-end"));
        let (mut due, mut taken, mut read, started) =
            (HashMap::new(), Vec::new(), self.level_ups.count(), Instant::now());
        while taken.len() < count {
            assert!(started.elapsed() < Duration::from_secs(300), "probes were lost");
            while let at = started + Duration::from_secs(1) * due.len() as u32 / per_second
                && let Some(probe) = probes.get(due.len()).filter(|_| at <= Instant::now())
            {
                producer.queue(&topic, probe);
                due.insert(&probe.match_id, at);
            }
            let from = std::mem::replace(&mut read, self.level_ups.count());
            let arrived =
                self.level_ups.records[from..].iter().filter_map(|record| due.get(&level_up(record).source_id));
            taken.extend(arrived.map(|at: &Instant| at.elapsed().as_secs_f64() * 1e3));
            std::thread::sleep(Duration::from_millis(1));
        }
        taken
    }

    /// Checks every level-up and a sample of the totals, and returns the instance's peak memory.
    pub fn check(mut self, curve: &[i64]) -> f64 {
        self.xp.settle();
        let peak = peak_mb(self.instance.process.id()).unwrap();
        model::assert_announced(&self.level_ups.catch_up().level_ups(), &model::reached(&self.totals, curve));
        let sample: Vec<String> =
            self.totals.keys().step_by(self.totals.len() / 200 + 1).map(|(player, _)| player.clone()).collect();
        self.totals.retain(|(player, _), _| sample.binary_search(player).is_ok());
        self.instance.expect(&self.totals);
        peak
    }
}

pub fn awards(matches: &[MatchEnded]) -> f64 {
    matches.iter().map(|game| game.awards.len() as f64).sum()
}

/// The most that the process has had resident. `None` once it has ended.
fn peak_mb(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// Runs a command that must succeed, and returns its seconds and its peak memory.
pub fn measured(command: &mut Command) -> (f64, f64) {
    let (mut process, mut peak) = (command.spawn().unwrap(), 0.0);
    let seconds = timed(|| {
        while process.try_wait().unwrap().is_none() {
            peak = peak_mb(process.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    assert!(process.wait().unwrap().success());
    (seconds, peak)
}

/// User and system time, which Linux gives in hundredths of a second.
pub fn cpu_seconds(instance: &Instance) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", instance.process.id())).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

pub fn percentile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}
