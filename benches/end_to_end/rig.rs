//! One deployment of xpledger under measurement.

use std::path::PathBuf;

use crate::gauges::{peak_mb, with_cpu};
use crate::players::Players;
use crate::support::deployment::{Deployment, Instance};
use crate::support::servers::{host, wait_for};
use crate::support::staff::users;
use crate::support::v1::MatchEnded;
use crate::workloads::awards;

pub const PARTITIONS: i32 = 12;

pub struct Rig {
    pub instance: Instance,
    pub players: Players,
    pub xp: Deployment,
}

pub fn deployment(partitions: i32) -> Deployment {
    let mut xp = Deployment::configured(&host(), &format!("source = [{{ name = 'eu' }}]\n{}", users()));
    xp.env.insert("XPLEDGER_HTTP__OPEN", "true".into());
    xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", partitions.to_string());
    xp.ok("init");
    xp
}

/// Returns once it applies every partition.
pub fn start_owner(xp: &Deployment, partitions: i32) -> Instance {
    let instance = xp.start();
    wait_for("the owner", || instance.partitions("live") == partitions);
    instance
}

impl Rig {
    pub fn start() -> Self {
        Self::with_partitions(PARTITIONS)
    }

    pub fn with_partitions(partitions: i32) -> Self {
        Self::on(deployment(partitions), partitions)
    }

    /// Another build of xpledger, with nothing set that an earlier version may not know.
    pub fn of_program(program: PathBuf) -> Self {
        let mut xp = Deployment::configured(&host(), "source = [{ name = 'eu' }]");
        xp.program = program;
        xp.env.insert("XPLEDGER_KAFKA__PARTITIONS", PARTITIONS.to_string());
        xp.ok("init");
        Self::on(xp, PARTITIONS)
    }

    fn on(xp: Deployment, partitions: i32) -> Self {
        Self { instance: start_owner(&xp, partitions), players: Players::of(&xp.name), xp }
    }

    pub fn process(&self) -> u32 {
        self.instance.process.id()
    }

    /// Seconds from when the whole backlog appears until it is stored and its level-ups are read.
    pub fn drain(&mut self, matches: &[MatchEnded]) -> f64 {
        self.drain_with_cpu(matches).0
    }

    /// Also gives the CPU seconds of the instance, Kafka and Cassandra in that time.
    pub fn drain_with_cpu(&mut self, matches: &[MatchEnded]) -> (f64, [f64; 3]) {
        let backlog = self.players.stage(matches);
        let wanted = entries(&self.instance) + awards(matches);
        with_cpu(&[self.process()], || self.players.release(backlog, || entries(&self.instance) >= wanted))
    }

    /// Checks every level-up and a sample of the totals, and returns the instance's peak memory.
    pub fn check(mut self, curve: &[i64]) -> f64 {
        self.xp.settle();
        let peak = peak_mb(self.process()).unwrap();
        self.players.check_level_ups(curve);
        let totals = &mut self.players.totals;
        let sample: Vec<String> = totals.keys().step_by(totals.len() / 200 + 1).map(|(id, _)| id.clone()).collect();
        totals.retain(|(player, _), _| sample.binary_search(player).is_ok());
        self.instance.expect(totals);
        peak
    }
}

pub fn entries(instance: &Instance) -> f64 {
    instance.metric("xpledger_entries_total")
}
