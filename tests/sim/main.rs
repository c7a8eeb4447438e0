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
mod rare;
mod regions;
mod scenarios;
mod schedule;
mod store;
mod wire;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rare::{RARE_STATES, RareState};
use schedule::{Narration, Played};

const DEFAULT_SEEDS: Range<u64> = 0..200;
/// A run goes on after a failure, up to this many.
const MOST_FAILURES: usize = 20;
/// A run of this many seeds fails unless it reaches every rare state.
const SEEDS_FOR_EVERY_STATE: u64 = 10_000;
/// In virtual time. Without it, a command that waits for ever would hang the run and name no seed.
const LONGEST_SCHEDULE: Duration = Duration::from_secs(3600);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `None` if the schedule failed.
fn play(seed: u64, narration: Narration) -> Option<Played> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let schedule = async {
        let played = tokio::time::timeout(LONGEST_SCHEDULE, schedule::run(seed, narration)).await;
        played.expect("the schedule waits for something that never comes")
    };
    let played = catch_unwind(AssertUnwindSafe(|| runtime.block_on(schedule)));
    played.inspect_err(|_| eprintln!("seed {seed} failed; replay it with: scripts/simulate {seed}")).ok()
}

/// `SIM_SEEDS` is one seed, or a range such as `0..1000`.
fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIM_SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("SIM_SEEDS is a seed or a range");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// What the threads of one run share.
#[derive(Default)]
struct Run {
    unplayed: Range<u64>,
    failed: Vec<u64>,
    /// How many schedules reached each state.
    reached: BTreeMap<RareState, u64>,
}

fn play_until_done(run: &Mutex<Run>, narration: Narration) {
    loop {
        let Some(seed) = run.lock().unwrap().unplayed.next() else { return };
        let played = play(seed, narration);
        let mut run = run.lock().unwrap();
        match played {
            Some(played) => played.reached.into_iter().for_each(|state| *run.reached.entry(state).or_default() += 1),
            None => run.failed.push(seed),
        }
        if run.failed.len() >= MOST_FAILURES {
            return;
        }
    }
}

#[test]
fn the_promises_hold_in_random_schedules() {
    let seeds = chosen_seeds();
    assert!(!seeds.is_empty(), "SIM_SEEDS names no seed");
    let count = seeds.end - seeds.start;
    let narration = if count == 1 { Narration::Printed } else { Narration::Silent };
    let started = Instant::now();
    let run = Mutex::new(Run { unplayed: seeds.clone(), ..Run::default() });
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| play_until_done(&run, narration));
        }
    });

    let Run { mut failed, reached, .. } = run.into_inner().unwrap();
    println!("schedules in which");
    for (state, meaning) in RARE_STATES {
        println!("{:9}  {meaning}", reached.get(state).unwrap_or(&0));
    }
    failed.sort();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    let missed = Vec::from_iter(RARE_STATES.iter().filter(|(state, _)| !reached.contains_key(state)));
    assert!(count < SEEDS_FOR_EVERY_STATE || missed.is_empty(), "no schedule reached {missed:?}");
    println!("seeds {seeds:?} passed, {:.1} a second", count as f64 / started.elapsed().as_secs_f64());
}

#[test]
fn a_seed_replays_exactly() {
    let stories = || Vec::from_iter((0..20).map(|seed| play(seed, Narration::Silent).unwrap().story));
    let first = stories();
    assert_eq!(first, stories());
    assert_ne!(first[0], first[1]);
}
