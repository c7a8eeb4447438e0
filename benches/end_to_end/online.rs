//! The players of a real game: many, with many minis each, who played yesterday and come back today.

use std::time::{Duration, Instant};

use crate::gauges::{peak_mb, percentile, setting, spread, with_cpu};
use crate::peer::{Framework, Peer};
use crate::population::{AWARDS_A_MATCH, Earned, Heard, Population};
use crate::race::{AFTERMATH, in_turns};
use crate::rig::{PARTITIONS, deployment, start_owner};
use crate::sizing::nodetool;
use crate::support::clients::{Producer, Subscriber};
use crate::support::deployment::{Deployment, Instance};
use crate::support::model::{DAY, MONDAY, played};
use crate::support::servers::host;
use crate::support::v1::{Award, MatchEnded};

const CURVE: [i64; 10] = [100; 10];
const ORDINARY: Population = Population { players: 100_000, minis: 12, curve: &CURVE };
const LARGE: Population = Population { players: 500_000, minis: 40, curve: &CURVE };
const ROUNDS: usize = 3;
const HOUR: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Entrant {
    Xpledger,
    XpledgerWithProgress,
    /// Before each round, so that it must read every player.
    XpledgerRestarted,
    Peer(Framework),
}

const STREAMS: Entrant = Entrant::Peer(Framework::KafkaStreams);

/// One entrant's figures in one run.
#[derive(Debug)]
struct Lap {
    awards_a_second: f64,
    rounds: [f64; ROUNDS],
    /// Of the service, Kafka and Cassandra.
    micros_an_award: [f64; 3],
    p50_ms: f64,
    p99_ms: f64,
    peak_mb: f64,
}

pub fn run() {
    let entrants = [
        Entrant::Xpledger,
        Entrant::XpledgerWithProgress,
        Entrant::XpledgerRestarted,
        STREAMS,
        Entrant::Peer(Framework::Flink),
    ];
    race(ORDINARY, &entrants, setting("BENCH_RUNS", 3));
}

pub fn large() {
    race(LARGE, &[Entrant::Xpledger, STREAMS], 1);
}

/// Without the rivals, for trying out a change.
pub fn alone() {
    for entrant in [Entrant::Xpledger, Entrant::XpledgerWithProgress, Entrant::XpledgerRestarted] {
        lap(ORDINARY, entrant);
    }
}

fn race(population: Population, entrants: &[Entrant], runs: usize) {
    for entrant in entrants {
        if let Entrant::Peer(framework) = entrant {
            framework.build();
        }
    }
    let laps = in_turns(entrants, runs, |entrant| lap(population, *entrant));

    let of_streams = &laps[entrants.iter().position(|entrant| *entrant == STREAMS).unwrap()];
    let print_row = |measure: &str, figure: fn(&Lap) -> f64| {
        let cell = |laps: &Vec<Lap>| {
            let ratios = laps.iter().zip(of_streams).map(|(lap, streams)| figure(lap) / figure(streams));
            format!("{}; {}x", spread(&Vec::from_iter(laps.iter().map(figure)), 0), spread(&Vec::from_iter(ratios), 2))
        };
        println!("| {measure} | {} |", Vec::from_iter(laps.iter().map(cell)).join(" | "));
    };
    println!("Median (range), and the ratio to Kafka Streams within a run, of {entrants:?}");
    print_row("awards a second", |lap| lap.awards_a_second);
    print_row("the same in the first round", |lap| lap.rounds[0]);
    print_row("latency, p50 in ms", |lap| lap.p50_ms);
    print_row("latency, p99 in ms", |lap| lap.p99_ms);
    print_row("peak memory in MB", |lap| lap.peak_mb);
    print_row("the service, µs an award", |lap| lap.micros_an_award[0]);
    print_row("Kafka, µs an award", |lap| lap.micros_an_award[1]);
    print_row("Cassandra, µs an award", |lap| lap.micros_an_award[2]);
}

enum Service {
    Xpledger(Instance, Deployment),
    Peer(Peer),
}

impl Service {
    fn start(entrant: Entrant) -> Self {
        if let Entrant::Peer(framework) = entrant {
            return Self::Peer(Peer::start(framework, &CURVE));
        }
        let mut xp = deployment(PARTITIONS);
        xp.env.insert("XPLEDGER_KAFKA__PROGRESS", (entrant == Entrant::XpledgerWithProgress).to_string());
        let steps: String = (1..).zip(CURVE).map(|(level, xp)| format!("{level},{xp}\n")).collect();
        xp.write("curve.csv", &format!("level,xp_to_next\n{steps}"));
        xp.ok("curve apply curve.csv");
        Self::Xpledger(start_owner(&xp, PARTITIONS), xp)
    }

    fn name(&self) -> &str {
        match self {
            Self::Xpledger(_, xp) => &xp.name,
            Self::Peer(peer) => &peer.name,
        }
    }

    fn process(&self) -> u32 {
        match self {
            Self::Xpledger(instance, _) => instance.process.id(),
            Self::Peer(peer) => peer.process.id(),
        }
    }

    fn restarted(self) -> Self {
        let Self::Xpledger(instance, xp) = self else { panic!("only xpledger is restarted") };
        instance.stop();
        Self::Xpledger(start_owner(&xp, PARTITIONS), xp)
    }
}

fn lap(population: Population, entrant: Entrant) -> Lap {
    let mut service = Service::start(entrant);
    let mut game = Game::new(population, service.name());
    game.play_yesterday();
    nodetool("flush", service.name());

    let awards = (population.players / 2 * AWARDS_A_MATCH) as f64;
    let mut seconds = [0.0; ROUNDS];
    let mut cpu_seconds = [0.0; 3];
    let mut peak: f64 = 0.0;
    for (round, seconds) in seconds.iter_mut().enumerate() {
        if entrant == Entrant::XpledgerRestarted {
            peak = peak.max(peak_mb(service.process()).unwrap());
            service = service.restarted();
        }
        let matches = game.round(round, population.players / 2);
        let staged = game.stage(&matches);
        let ((), cpu) = with_cpu(&[service.process()], || {
            *seconds = game.release(&staged);
            std::thread::sleep(AFTERMATH);
        });
        cpu_seconds = std::array::from_fn(|user| cpu_seconds[user] + cpu[user]);
    }
    if entrant == Entrant::XpledgerRestarted {
        service = service.restarted();
    }
    let latencies = game.latencies();

    let lap = Lap {
        awards_a_second: awards * ROUNDS as f64 / seconds.iter().sum::<f64>(),
        rounds: seconds.map(|seconds| awards / seconds),
        micros_an_award: cpu_seconds.map(|seconds| seconds * 1e6 / (awards * ROUNDS as f64)),
        p50_ms: percentile(&latencies, 0.5),
        p99_ms: percentile(&latencies, 0.99),
        peak_mb: peak.max(peak_mb(service.process()).unwrap()),
    };
    if let Service::Xpledger(instance, xp) = &service {
        xp.settle();
        instance.expect(&game.earned.sample());
    }
    game.heard.check(&game.earned);
    eprintln!("  {entrant:?}: {lap:.0?}");
    lap
}

/// The game servers and the subscriber.
struct Game {
    population: Population,
    topic: String,
    earned: Earned,
    heard: Heard,
    matches_played: u32,
}

impl Game {
    fn new(population: Population, name: &str) -> Self {
        let heard = Heard::new(population, Subscriber::new(&host(), &format!("{name}.level-up")));
        let topic = format!("{name}.eu.match-end");
        Self { population, topic, earned: Earned::new(population), heard, matches_played: 0 }
    }

    /// Its id is as long as a UUID, and nearly as random.
    fn ended(&mut self, seconds: i64, awards: Vec<Award>) -> MatchEnded {
        self.matches_played += 1;
        played(&format!("{:028x}-{}", self.earned.dice.u128(..1 << 112), self.matches_played), seconds, awards)
    }

    /// Leaves each mini anywhere within a level, so that three in a hundred of today's awards give a level-up.
    fn play_yesterday(&mut self) {
        const PLAYERS_AT_ONCE: usize = 50_000;
        let Population { players, minis, .. } = self.population;
        for first in (0..players).step_by(PLAYERS_AT_ONCE) {
            let one_match = |player: usize| {
                let award = |mini: usize| {
                    // The first mini's level-up shows that the match has been applied.
                    let xp = self.earned.dice.u16(1..100) + if mini == 0 { 100 } else { 0 };
                    self.earned.award(player, mini, xp)
                };
                let awards = (0..minis).map(award).collect();
                self.ended(MONDAY + 12 * HOUR, awards)
            };
            let matches: Vec<MatchEnded> = (first..first + PLAYERS_AT_ONCE).map(one_match).collect();
            let staged = self.stage(&matches);
            self.release(&staged);
        }
    }

    /// Matches of today, in none of which a player comes twice.
    fn round(&mut self, round: usize, matches: usize) -> Vec<MatchEnded> {
        let mut players: Vec<usize> = (0..self.population.players).collect();
        self.earned.dice.shuffle(&mut players);
        let start = MONDAY + DAY + (12 + round as i64) * HOUR;
        let one_match = |(index, pair): (usize, &[usize])| {
            let awards = self.earned.play([pair[0], pair[1]]);
            self.ended(start + HOUR * index as i64 / matches as i64, awards)
        };
        players.chunks(2).take(matches).enumerate().map(one_match).collect()
    }

    /// Produces a backlog that stays unseen until it is released.
    fn stage(&self, matches: &[MatchEnded]) -> Producer {
        let producer = Producer::transactional(&host());
        producer.play(&self.topic, matches);
        producer
    }

    /// Seconds from when the backlog appears until its last level-up is read.
    fn release(&mut self, staged: &Producer) -> f64 {
        staged.commit();
        let started = Instant::now();
        while self.heard.level_ups < self.earned.level_ups {
            assert!(started.elapsed() < Duration::from_secs(900), "the backlog does not drain");
            std::thread::sleep(Duration::from_millis(20));
            self.heard.take();
        }
        started.elapsed().as_secs_f64()
    }

    /// For 15 s at 1,000 matches a second: milliseconds from when a match is due until each of its level-ups is read.
    fn latencies(&mut self) -> Vec<f64> {
        /// The first two seconds, in which the producer connects, are left out.
        const UNTIMED: u32 = 2000;
        let first = self.matches_played + 1;
        let matches = self.round(ROUNDS, 17_000);
        let producer = Producer::new(&host());
        let started = Instant::now();
        let due = |index: u32| started + Duration::from_millis(index.into());
        let mut sent = 0;
        let mut taken = Vec::new();
        while self.heard.level_ups < self.earned.level_ups || sent < matches.len() {
            assert!(started.elapsed() < Duration::from_secs(300), "level-ups are missing");
            while sent < matches.len() && due(sent as u32) <= Instant::now() {
                producer.queue_without_key(&self.topic, &matches[sent]);
                sent += 1;
            }
            let timed = self.heard.take().into_iter().map(|number| number - first).filter(|index| *index >= UNTIMED);
            taken.extend(timed.map(|index| due(index).elapsed().as_secs_f64() * 1e3));
            std::thread::sleep(Duration::from_millis(2));
        }
        producer.flush();
        taken
    }
}
