//! xpledger and Kafka Streams in turn, on the same backlogs and the same servers.

use std::time::Duration;

use crate::gauges::{peak_mb, percentile, setting, spread, with_cpu};
use crate::players::Players;
use crate::rig::{PARTITIONS, Rig};
use crate::streams::Streams;
use crate::support::model::DEFAULT_CURVE;
use crate::support::v1::MatchEnded;
use crate::workloads::{self, awards, monday};

/// A backlog's CPU is counted for this long after its last level-up, since a service may leave writes for later.
const AFTERMATH: Duration = Duration::from_secs(2);

/// One service's figures on one backlog.
#[derive(Debug)]
struct Lap {
    awards_a_second: f64,
    /// Of the service, Kafka and Cassandra.
    micros_an_award: [f64; 3],
    pace: Pace,
    peak_mb: f64,
}

/// At 1,000 matches a second.
#[derive(Debug)]
struct Pace {
    p50_ms: f64,
    p99_ms: f64,
    /// Of the service, Kafka and Cassandra.
    percent_of_a_core: [f64; 3],
}

/// `BENCH_RUNS` says how many times.
fn runs() -> usize {
    setting("BENCH_RUNS", 5)
}

/// Prints the tables of the README and the manual.
pub fn run() {
    Streams::build();
    theirs(&workloads::live());
    let race = |(name, backlog): (&'static str, Vec<MatchEnded>)| {
        let pair = |run: usize| {
            // Whoever goes second meets what the other left the servers to tidy up, so they take turns.
            let early = run.is_multiple_of(2).then(|| theirs(&backlog));
            let pair = [ours(&backlog), early.unwrap_or_else(|| theirs(&backlog))];
            eprintln!("  {name}, xpledger: {:.0?}\n  {name}, Kafka Streams: {:.0?}", pair[0], pair[1]);
            pair
        };
        (name, Vec::from_iter((0..runs()).map(pair)))
    };
    let races = workloads::all().map(race);
    let all = || races.iter().flat_map(|(_, pairs)| pairs);

    println!("| Median (range) | xpledger | Kafka Streams | Ratio |\n|---|---|---|---|");
    for (name, pairs) in &races {
        print_row(&format!("{name}, awards a second"), pairs, |lap| lap.awards_a_second);
    }
    print_row("latency, p50 in ms", all(), |lap| lap.pace.p50_ms);
    print_row("latency, p99 in ms", all(), |lap| lap.pace.p99_ms);
    print_row("peak memory in MB", all(), |lap| lap.peak_mb);

    println!("\n| CPU, for xpledger / for Kafka Streams | The service | Kafka | Cassandra |\n|---|---|---|---|");
    for (name, pairs) in &races {
        print_cpu(&format!("{name}, µs an award"), pairs, |lap| lap.micros_an_award);
    }
    print_cpu("1,000 matches a second, % of a core", all(), |lap| lap.pace.percent_of_a_core);
}

/// A ratio is taken within each pair of laps, which met the machine in the same state.
fn print_row<'a>(measure: &str, pairs: impl IntoIterator<Item = &'a [Lap; 2]>, figure: fn(&Lap) -> f64) {
    let pairs: Vec<[f64; 2]> = pairs.into_iter().map(|pair| pair.each_ref().map(figure)).collect();
    let column = |of: fn(&[f64; 2]) -> f64, decimals: usize| spread(&Vec::from_iter(pairs.iter().map(of)), decimals);
    let ours = column(|[ours, _]| *ours, 0);
    let theirs = column(|[_, theirs]| *theirs, 0);
    println!("| {measure} | {ours} | {theirs} | {} |", column(|[ours, theirs]| ours / theirs, 2));
}

fn print_cpu<'a>(measure: &str, pairs: impl IntoIterator<Item = &'a [Lap; 2]>, figures: fn(&Lap) -> [f64; 3]) {
    let pairs: Vec<[[f64; 3]; 2]> = pairs.into_iter().map(|pair| pair.each_ref().map(figures)).collect();
    let median = |side: usize, user: usize| percentile(&Vec::from_iter(pairs.iter().map(|pair| pair[side][user])), 0.5);
    let cells = [0, 1, 2].map(|user| format!("{:.1} / {:.1}", median(0, user), median(1, user)));
    println!("| {measure} | {} |", cells.join(" | "));
}

/// One lap of each workload without the rival, for trying out a change.
pub fn alone() {
    for (name, backlog) in workloads::all() {
        println!("  {name}: {:.1?}", ours(&backlog));
    }
}

pub fn many_partitions() {
    let with = |partitions: i32| {
        let mut rig = Rig::with_partitions(partitions);
        rig.drain(&monday());
        let pace = pace(rig.process(), &mut rig.players);
        rig.check(&DEFAULT_CURVE);
        eprintln!("  {partitions} partitions: {pace:.0?}");
        pace.p50_ms
    };
    let pairs: Vec<[f64; 2]> = (0..runs()).map(|_| [PARTITIONS, 96].map(with)).collect();
    let column = |of: fn(&[f64; 2]) -> f64, decimals: usize| spread(&Vec::from_iter(pairs.iter().map(of)), decimals);
    let few = column(|[few, _]| *few, 0);
    let many = column(|[_, many]| *many, 0);
    println!("  p50 with 12 partitions {few} ms, with 96 {many} ms; ratio {}", column(|[few, many]| many / few, 2));
}

fn ours(backlog: &[MatchEnded]) -> Lap {
    let mut rig = Rig::start();
    let lap = lap(rig.process(), &mut rig.players, backlog);
    rig.check(&DEFAULT_CURVE);
    lap
}

fn theirs(backlog: &[MatchEnded]) -> Lap {
    let streams = Streams::start();
    let mut players = Players::of(&streams.name);
    let lap = lap(streams.process.id(), &mut players, backlog);
    players.check_level_ups(&DEFAULT_CURVE);
    lap
}

fn lap(process: u32, players: &mut Players, backlog: &[MatchEnded]) -> Lap {
    let history = players.stage(&monday());
    players.release(history, || true);
    // New players at the end of every partition, whose level-ups show that the whole backlog is done.
    let ended_at = backlog.last().and_then(|game| game.ended_at).unwrap();
    let backlog = [backlog, &players.first_matches(2000, ended_at.seconds)].concat();
    let staged = players.stage(&backlog);
    let awards = awards(&backlog);
    let (seconds, cpu) = with_cpu(&[process], || {
        let seconds = players.release(staged, || true);
        std::thread::sleep(AFTERMATH);
        seconds
    });
    Lap {
        awards_a_second: awards / seconds,
        micros_an_award: cpu.map(|seconds| seconds * 1e6 / awards),
        pace: pace(process, players),
        peak_mb: peak_mb(process).unwrap(),
    }
}

fn pace(process: u32, players: &mut Players) -> Pace {
    const SECONDS: usize = 15;
    let (taken, cpu) = with_cpu(&[process], || players.latencies(SECONDS * 1000, 1000));
    let percent_of_a_core = cpu.map(|seconds| seconds * 100.0 / SECONDS as f64);
    Pace { p50_ms: percentile(&taken, 0.5), p99_ms: percentile(&taken, 0.99), percent_of_a_core }
}
