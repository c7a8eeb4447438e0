//! Short stories on the twins, each with one visible outcome.

mod cost;
mod levels;
mod recovery;
mod sources;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::link::START_MS;
use super::world::{PARTITIONS, Process, World};
use xpledger::ledger::{Balance, Curve, CurveChange, Day, Period, PlayerId, Sum, Time, Write};
use xpledger::ops::grant::{self, Amount, Grant, Paid};
use xpledger::ops::verify::{FlawKind, Verifier};
use xpledger::ops::{curve, loader, players, read, replay};
use xpledger::pipeline::curves::CurveReader;
use xpledger::pipeline::owner::Limits;
use xpledger::pipeline::ports::{Outgoing, Store, TopicPartition};
use xpledger::wire::v1::Cause;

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
    world.start_apply(Limits::with_cache(cache_bytes));
    world
}

impl World {
    async fn win(&self, id: &str, time: Time, xp: i32) {
        self.play(id, time, &[("ana", "gnoll", xp)]);
        self.settle().await;
    }

    async fn grant(&self, id: &str, xp: i64, paid: Paid) {
        let amounts = [((ana(), "gnoll".parse().unwrap()), Amount { xp, paid })].into();
        let grant = Grant { id: id.parse().unwrap(), reason: String::new(), author: String::new(), amounts };
        grant::send(&self.process().home, &grant, &Curve::new(&[10, 10, 10]).unwrap()).await.unwrap();
        self.settle().await;
    }

    async fn apply_curve(&self, steps: &[i64]) {
        let process = self.process();
        let change = CurveChange { curve: Curve::new(steps).unwrap(), ..CurveChange::default() };
        curve::apply(&process.home, &process.store, &change).await.unwrap();
    }

    async fn total(&self) -> i64 {
        let (store, curves) = (self.process().store, self.keyspace.memory.tables().curves.clone());
        read::player(&loader(&store), &curves, ana(), None).await.unwrap().minis[0].total_xp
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
        let (process, mut found) = (self.process(), Vec::new());
        let verifier = Verifier { home: &process.home, store: &process.store, repair, progress: &|_, _| () };
        verifier.run(None, &mut |finding| found.push((finding.kind, finding.repaired))).await.unwrap();
        found.dedup();
        found
    }

    fn rollup_cutoff(&self) -> Day {
        self.keyspace.memory.tables().sums[&ana()].0.rollup.cutoff
    }
}
