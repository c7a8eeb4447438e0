//! A long run at half the crowd's rate, beside an instance that is killed again and again.
//! It sends too much to keep, so its account is two small numbers for each mini.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::gauges::{percentile, resident_mb, setting, with_cpu};
use crate::rig::Rig;
use crate::support::clients::{Producer, Subscriber, level_up};
use crate::support::model::{DEFAULT_CURVE, MONDAY, Totals, award, level, played};
use crate::support::servers::{host, wait_for};
use crate::workloads::{CROWD, crowd, monday};

const MINIS: usize = 7;
/// Each of a match's two players earns XP for so many.
const MINIS_A_SIDE: usize = 3;
/// A line is printed for each such span, and a kill falls in the middle of it.
const SPAN: Duration = Duration::from_secs(300);

/// `BENCH_MINUTES` says for how long.
pub fn run() {
    let per_second = crowds_rate() / 2;
    let length = Duration::from_secs(60) * setting("BENCH_MINUTES", 45) as u32;
    println!("  {per_second} matches a second. Memory and files are of the instance that is never killed.");
    println!("| Until minute | p50, ms | p99, ms | Longest, ms | Memory, MB | Open files |\n|---|---|---|---|---|---|");
    let Rig { instance: survivor, players, xp } = Rig::start();
    let mut heard = Heard::new(players.level_ups);
    let started = Instant::now();
    let is_over = AtomicBool::new(false);
    let due = |number: u32| started + Duration::from_secs(1) * number / per_second;
    let matches = per_second * length.as_secs() as u32;
    let ((totals, owed), [_, kafka, cassandra]) = with_cpu(&[], || {
        let totals = std::thread::scope(|scope| {
            let sender = scope.spawn(|| send(&players.topic, matches, due));
            scope.spawn(|| {
                let mut victim = xp.start();
                let mut kill_at = started + SPAN / 2;
                while !is_over.load(Relaxed) && kill_at < started + length + SPAN {
                    if kill_at <= Instant::now() {
                        drop(victim);
                        victim = xp.start();
                        kill_at += SPAN;
                    }
                    std::thread::sleep(Duration::from_millis(200));
                }
                victim.stop();
            });
            for span in 1..=length.as_secs().div_ceil(SPAN.as_secs()) as u32 {
                let mut taken = Vec::new();
                let until = length.min(SPAN * span);
                while started.elapsed() < until {
                    taken.extend(heard.take().into_iter().map(|number| due(number).elapsed().as_secs_f64() * 1e3));
                    std::thread::sleep(Duration::from_millis(5));
                }
                let [p50, p99, longest] = [0.5, 0.99, 1.0].map(|share| percentile(&taken, share));
                let minute = until.as_secs() / 60;
                let process = survivor.process.id();
                let files = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
                let memory = resident_mb(process).unwrap();
                println!("| {minute} | {p50:.0} | {p99:.0} | {longest:.0} | {memory:.0} | {files} |");
            }
            is_over.store(true, Relaxed);
            sender.join().unwrap()
        });

        let owed: Vec<u8> = totals.iter().map(|xp| level(&DEFAULT_CURVE, (*xp).into()) as u8).collect();
        let count: usize = owed.iter().map(|level| usize::from(*level - 1)).sum();
        while heard.count < count {
            wait_for("more level-ups", || !heard.take().is_empty());
        }
        xp.settle();
        (totals, owed)
    });
    let awards = f64::from(matches) * 2.0 * MINIS_A_SIDE as f64;
    let [kafka, cassandra] = [kafka, cassandra].map(|seconds| seconds * 1e6 / awards);
    println!("  on an award, Kafka spent {kafka:.0} us, and Cassandra {cassandra:.0} with its compactions");
    heard.level_ups.catch_up();
    heard.take();
    assert!(heard.levels == owed, "the levels announced are not those reached");
    let sample = (0..CROWD).step_by(CROWD / 1000).flat_map(|player| (0..MINIS).map(move |mini| (player, mini)));
    let total = |(player, mini): (usize, usize)| {
        ((format!("c-{player}"), format!("mini-{mini}")), totals[player * MINIS + mini].into())
    };
    survivor.expect(&sample.map(total).filter(|(_, xp)| *xp > 0).collect::<Totals>());
    println!("  {} level-ups, each announced once and in order", heard.count);
}

/// In matches a second.
fn crowds_rate() -> u32 {
    let mut rig = Rig::start();
    let backlog = crowd();
    rig.drain(&monday());
    (backlog.len() as f64 / rig.drain(&backlog)) as u32
}

/// Each match has its number as its id. Returns every mini's total.
fn send(topic: &str, count: u32, due: impl Fn(u32) -> Instant) -> Vec<u16> {
    let producer = Producer::new(&host());
    let mut dice = fastrand::Rng::with_seed(1);
    let mut totals = vec![0; CROWD * MINIS];
    for number in 0..count {
        if due(number) > Instant::now() {
            std::thread::sleep(Duration::from_millis(5));
        }
        let first = dice.usize(..CROWD);
        let mut awards = Vec::new();
        for player in [first, (first + dice.usize(1..CROWD)) % CROWD] {
            for mini in dice.choose_multiple(0..MINIS, MINIS_A_SIDE) {
                totals[player * MINIS + mini] += 3;
                awards.push(award(&format!("c-{player}"), &format!("mini-{mini}"), 3));
            }
        }
        let seconds = MONDAY + (due(number) - due(0)).as_secs() as i64;
        producer.queue_without_key(topic, &played(&number.to_string(), seconds, awards));
    }
    producer.flush();
    totals
}

struct Heard {
    level_ups: Subscriber,
    /// The last that was announced for each mini.
    levels: Vec<u8>,
    count: usize,
}

impl Heard {
    fn new(level_ups: Subscriber) -> Self {
        Self { level_ups, levels: vec![1; CROWD * MINIS], count: 0 }
    }

    /// Checks that each new level-up is its mini's next, and returns the numbers of their matches.
    fn take(&mut self) -> Vec<u32> {
        self.count += self.level_ups.count();
        let number = |id: &str| id.rsplit('-').next().unwrap().parse::<usize>().unwrap();
        let check = |record| {
            let told = level_up(&record);
            let last = &mut self.levels[number(&told.player_id) * MINIS + number(&told.mini_id)];
            *last += 1;
            assert_eq!(told.level, u32::from(*last), "{told:?}");
            number(&told.source_id) as u32
        };
        self.level_ups.records.drain(..).map(check).collect()
    }
}
