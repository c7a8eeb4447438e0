//! The simulator: the shipped pipeline and commands on twins of Kafka and Cassandra, under seeded
//! faults and a virtual clock, held against a naive model.
//!
//! `scripts/simulate 17` replays seed 17 and tells its story; `scripts/simulate 0..1000000` runs many.

mod broker;
mod contracts;
mod group;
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

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn run(seed: u64, tell: bool) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let outcome =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(schedule::run(seed, tell))));
    outcome.unwrap_or_else(|_| panic!("seed {seed} failed; replay it with: scripts/simulate {seed}"))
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
    for seed in first..end {
        run(seed, end - first == 1);
    }
    println!("seeds {seeds} passed, {:.0} a second", (end - first) as f64 / started.elapsed().as_secs_f64());
}

#[test]
fn a_seed_replays_exactly() {
    let stories: Vec<_> = (0..20).map(|seed| run(seed, false)).collect();
    assert_eq!(stories, (0..20).map(|seed| run(seed, false)).collect::<Vec<_>>());
    assert_ne!(stories[0], stories[1]);
}
