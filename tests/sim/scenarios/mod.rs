//! Short stories on the twins, each with one visible outcome.

mod copies;
mod corrections;
mod cost;
mod crashes;
mod curves;
mod gaps;
mod grants;
mod init;
mod keep_levels;
mod letter_index;
mod letters;
mod levels;
mod moves;
mod plans;
mod privacy;
mod reads;
mod recovery;
mod rewards;
mod sources;
mod stalls;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use xpledger::apply::owner::Limits;
use xpledger::curves::Curve;
use xpledger::ledger::{Balance, Mark, Sum, Write};
use xpledger::ops::grant::{Amount, Earlier, Grant, Paid};
use xpledger::ops::verify::{self, Flaw, FlawKind, Verified};
use xpledger::ops::{grant, loader, owners, read};
use xpledger::ports::{
    Checkpoint, CheckpointStore, JournalStore, KeyspaceStore, LedgerStore, Result, SourceStore, TopicPartition,
};
use xpledger::primitives::{Day, Period, PlayerId, Time};
use xpledger::wire::v1::Cause;

use super::link::START_MS;
use super::world::{MATCHES, PARTITIONS, Process, World, limits};

const DAY_MS: i64 = 86_400_000;

fn at(text: &str) -> Time {
    text.parse().unwrap()
}

fn ana() -> PlayerId {
    "ana".parse().unwrap()
}

async fn running(cache_bytes: usize) -> World {
    let world = World::new(1, &[10, 10, 10]).await;
    world.start_route();
    world.start_apply(limits(cache_bytes));
    world
}

/// Virtual time, so it costs nothing to wait for long.
async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds().await {
        assert!(Instant::now() < deadline, "timed out");
        sleep(Duration::from_millis(10)).await;
    }
}

impl World {
    async fn win(&self, id: &str, time: Time, xp: i32) {
        self.play(id, time, &[("ana", "gnoll", xp)]);
        self.settle().await;
    }

    async fn send_grant(&self, id: &str, xp: i64, paid: Paid) -> Result<Earlier> {
        let Process { home, store, .. } = self.process();
        let curve = Curve::new(&[10, 10, 10]).unwrap().into();
        let amounts = [((ana(), "gnoll".parse().unwrap()), Amount { xp, paid })].into();
        let grant = Grant { amounts, ..Grant::new(id.parse().unwrap(), String::new(), String::new()) };
        Ok(grant::send(&home, Some(&store), &grant, &curve).await?)
    }

    async fn grant(&self, id: &str, xp: i64, paid: Paid) {
        assert_eq!(self.send_grant(id, xp, paid).await, Ok(Earlier::Nothing));
        self.settle().await;
    }

    async fn apply_curve(&self, steps: &[i64]) {
        self.process().change_curves(Curve::new(steps).unwrap().into(), false, None).await.unwrap();
    }

    /// The codes of what `status` finds.
    async fn findings(&self) -> Vec<&'static str> {
        let codes = self.process().status().await.findings.into_iter().map(|finding| finding.code);
        BTreeSet::from_iter(codes).into_iter().collect()
    }

    /// The checkpoint of Ana's partition.
    fn checkpoint(&self) -> Checkpoint {
        let tables = self.keyspace.memory.tables();
        let checkpoints = tables.id.and_then(|id| tables.checkpoints.get(&id));
        checkpoints.and_then(|all| all.get(&ana().partition(PARTITIONS))).cloned().unwrap_or_default()
    }

    /// Kills every instance, and returns once another owns ana's partition.
    async fn hand_over(&self) {
        self.kill_instances();
        let killed_at = super::link::now();
        until(async || self.checkpoint().saved_at > killed_at).await;
    }

    async fn lose_store(&self) {
        self.drop_keyspace();
        self.init(Curve::default(), false).await;
        self.settle().await;
    }

    async fn total(&self) -> i64 {
        let store = self.process().store;
        let curves = self.keyspace.memory.tables().curves.clone();
        read::player(&loader(&store), &curves, ana(), &Default::default()).await.unwrap().minis[0].total_xp
    }

    fn levels(&self) -> Vec<u32> {
        self.level_ups().iter().map(|up| up.level).collect()
    }

    /// Requests and rows, read and written, since the last call.
    fn cost(&self) -> [usize; 4] {
        let cost = &self.keyspace.cost;
        [&cost.reads, &cost.rows_read, &cost.writes, &cost.rows_written].map(|count| count.swap(0, Relaxed))
    }

    async fn play_daily(&self, days: i64) {
        for day in (1..=days).rev() {
            self.play(&format!("m{day}"), Time::from_millis(START_MS - day * DAY_MS), &[("ana", "gnoll", 1)]);
        }
        self.settle().await;
    }

    async fn verify(&self, repair: bool) -> Vec<(FlawKind, bool)> {
        self.verified(repair).await.0
    }

    async fn verified(&self, repair: bool) -> (Vec<(FlawKind, bool)>, Verified) {
        let process = self.process();
        let mut found = Vec::new();
        let deployment = process.deployment();
        let mut report = |flaw: Flaw| found.push((flaw.kind, flaw.repaired));
        let verified = if repair {
            verify::repair(&deployment, None, &crate::operator::author(), &mut report, &|_, _| ()).await.unwrap()
        } else {
            verify::check(&deployment, None, &mut report, &|_, _| ()).await.unwrap()
        };
        found.dedup();
        (found, verified)
    }

    fn rollup_cutoff(&self) -> Day {
        self.keyspace.memory.tables().sums[&ana()].0.rollup.cutoff
    }
}

#[test]
fn every_scenario_that_the_design_page_names_exists() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let design = std::fs::read_to_string(root.join("docs/design.md")).unwrap();
    let (_, section) = design.split_once("## Simpler designs").unwrap();
    let section = section.split("\n## ").next().unwrap();
    let named: Vec<_> = section.split('`').filter_map(|code| code.split_once("::")).collect();
    assert!(!named.is_empty());
    for (file, start_of_name) in named {
        let source = std::fs::read_to_string(root.join(format!("tests/sim/scenarios/{file}.rs"))).unwrap();
        assert_eq!(source.matches(&format!("async fn {start_of_name}")).count(), 1, "{file}::{start_of_name}");
    }
}
