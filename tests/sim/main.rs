//! The simulator: the shipped pipeline and commands on twins of Kafka and Cassandra, under seeded
//! faults and a virtual clock, held against a naive model.
//!
//! `scripts/simulate 17` replays seed 17 and tells its story; `scripts/simulate 0..1000000` runs many.

mod broker;
mod contracts;
mod crash;
mod group;
mod letters;
mod link;
mod log;
mod model;
mod operator;
mod regions;
mod scenarios;
mod schedule;
mod store;
mod wire;
mod world;

use std::time::Instant;

/// A run goes on after a failure, up to this many.
const MOST_FAILURES: usize = 20;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The story of the schedule, unless it failed.
fn run(seed: u64, tell: bool) -> Option<Vec<String>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let outcome =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(schedule::run(seed, tell))));
    outcome.inspect_err(|_| eprintln!("seed {seed} failed; replay it with: scripts/simulate {seed}")).ok()
}

#[test]
fn the_promises_hold_in_random_schedules() {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or("0..1000".into());
    let (first, end) = match seeds.split_once("..") {
        Some((first, end)) => (first.parse().unwrap(), end.parse().unwrap()),
        None => (seeds.parse().unwrap(), seeds.parse::<u64>().unwrap() + 1),
    };
    assert!(first < end, "SIM_SEEDS names no seed");
    let started = Instant::now();
    let failed = (first..end).filter(|seed| run(*seed, end - first == 1).is_none());
    assert_eq!(Vec::from_iter(failed.take(MOST_FAILURES)), [0; 0], "these seeds failed");
    println!("seeds {seeds} passed, {:.0} a second", (end - first) as f64 / started.elapsed().as_secs_f64());
}

#[test]
fn a_seed_replays_exactly() {
    let stories: Vec<_> = (0..20).map(|seed| run(seed, false).unwrap()).collect();
    assert_eq!(stories, (0..20).map(|seed| run(seed, false).unwrap()).collect::<Vec<_>>());
    assert_ne!(stories[0], stories[1]);
}
