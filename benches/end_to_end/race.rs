//! xpledger and its rivals in turn, on the same backlogs and the same servers.

use std::path::PathBuf;
use std::time::Duration;

use crate::gauges::{peak_mb, percentile, setting, spread, with_cpu};
use crate::peer::{Framework, Peer};
use crate::players::Players;
use crate::rig::{PARTITIONS, Rig};
use crate::support::model::DEFAULT_CURVE;
use crate::support::v1::MatchEnded;
use crate::workloads::{self, awards, monday};

/// A backlog's CPU is counted for this long after its last level-up, since a service may leave writes for later.
pub const AFTERMATH: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
enum Entrant {
    Xpledger,
    /// Another build of it.
    Baseline(PathBuf),
    Peer(Framework),
}

/// One service's figures on one backlog.
#[derive(Debug)]
struct Lap {
    awards_a_second: f64,
    /// Of the service, Kafka and Cassandra.
    micros_an_award: [f64; 3],
    peak_mb: f64,
}

/// `BENCH_RUNS` says how many times.
fn runs() -> usize {
    setting("BENCH_RUNS", 3)
}

pub fn run() {
    let [streams, flink] = [Framework::KafkaStreams, Framework::Flink].map(|framework| {
        framework.build();
        Entrant::Peer(framework)
    });
    race("live", &workloads::live(), &[streams.clone(), flink]);
    race("backfill", &workloads::backfill(), std::slice::from_ref(&streams));
    race("crowd", &workloads::crowd(), &[streams]);
}

/// For trying out a change. The only rival is the binary that `BENCH_BASELINE` names, if it is set.
pub fn against_baseline() {
    let baseline = std::env::var_os("BENCH_BASELINE").map(|program| Entrant::Baseline(program.into()));
    for (name, backlog) in workloads::all() {
        race(name, &backlog, baseline.as_slice());
    }
}

/// Each entrant's laps, one for each run. An entrant meets what the one before left the servers to tidy up, so they
/// take turns to go first.
pub fn in_turns<E, L>(entrants: &[E], runs: usize, lap: impl Fn(&E) -> L) -> Vec<Vec<L>> {
    let mut laps: Vec<Vec<L>> = entrants.iter().map(|_| Vec::new()).collect();
    for run in 0..runs {
        for index in (0..entrants.len()).map(|index| (index + run) % entrants.len()) {
            laps[index].push(lap(&entrants[index]));
        }
    }
    laps
}

/// A ratio is taken within each run, whose laps met the machine in the same state.
fn race(name: &str, backlog: &[MatchEnded], rivals: &[Entrant]) {
    let entrants = [&[Entrant::Xpledger], rivals].concat();
    let laps = in_turns(&entrants, runs(), |entrant| lap_of(entrant, backlog));
    for (entrant, its) in entrants.iter().zip(&laps) {
        let column = |figure: &dyn Fn(&Lap) -> f64| Vec::from_iter(its.iter().map(figure));
        let ratios = laps[0].iter().zip(its).map(|(ours, theirs)| ours.awards_a_second / theirs.awards_a_second);
        let cpu = [0, 1, 2].map(|user| percentile(&column(&|lap| lap.micros_an_award[user]), 0.5));
        println!(
            "  {name}, {entrant:?}: {} awards a second, and ours over that {}; {} MB; \
             µs an award in the service, Kafka and Cassandra {cpu:.1?}",
            spread(&column(&|lap| lap.awards_a_second), 0),
            spread(&Vec::from_iter(ratios), 2),
            spread(&column(&|lap| lap.peak_mb), 0),
        );
    }
}

pub fn many_partitions() {
    let with = |partitions: i32| {
        let mut rig = Rig::with_partitions(partitions);
        rig.drain(&monday());
        let p50_ms = percentile(&rig.players.latencies(15_000, 1000), 0.5);
        rig.check(&DEFAULT_CURVE);
        eprintln!("  {partitions} partitions: {p50_ms:.0} ms");
        p50_ms
    };
    let pairs: Vec<[f64; 2]> = (0..runs()).map(|_| [PARTITIONS, 96].map(with)).collect();
    let column = |of: fn(&[f64; 2]) -> f64, decimals: usize| spread(&Vec::from_iter(pairs.iter().map(of)), decimals);
    let few = column(|[few, _]| *few, 0);
    let many = column(|[_, many]| *many, 0);
    println!("  p50 with 12 partitions {few} ms, with 96 {many} ms; ratio {}", column(|[few, many]| many / few, 2));
}

fn lap_of(entrant: &Entrant, backlog: &[MatchEnded]) -> Lap {
    match entrant {
        Entrant::Xpledger => {
            let mut rig = Rig::start();
            let lap = lap(rig.process(), &mut rig.players, backlog);
            rig.check(&DEFAULT_CURVE);
            lap
        }
        Entrant::Baseline(program) => {
            let mut rig = Rig::of_program(program.clone());
            lap(rig.process(), &mut rig.players, backlog)
        }
        Entrant::Peer(framework) => {
            let peer = Peer::start(*framework, &DEFAULT_CURVE);
            lap(peer.process.id(), &mut Players::of(&peer.name), backlog)
        }
    }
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
    let peak_mb = peak_mb(process).unwrap();
    players.check_level_ups(&DEFAULT_CURVE);
    Lap { awards_a_second: awards / seconds, micros_an_award: cpu.map(|seconds| seconds * 1e6 / awards), peak_mb }
}
