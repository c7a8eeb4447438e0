//! A long run at a steady rate, beside an instance that is killed again and again.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::gauges::{percentile, resident_mb, setting, with_cpu};
use crate::population::{AWARDS_A_MATCH, Earned, Heard, Population};
use crate::rig::Rig;
use crate::support::clients::Producer;
use crate::support::model::{DEFAULT_CURVE, MONDAY, played};
use crate::support::servers::{host, wait_for};
use crate::workloads::CROWD;

const POPULATION: Population = Population { players: CROWD, minis: 7, curve: &DEFAULT_CURVE };
const MATCHES_A_SECOND: u32 = 1424;
/// A line is printed for each such span, and a kill falls in the middle of it.
const SPAN: Duration = Duration::from_secs(300);

/// `BENCH_MINUTES` says for how long.
pub fn run() {
    let length = Duration::from_secs(60) * setting("BENCH_MINUTES", 45) as u32;
    println!("  Memory and files are of the instance that is never killed.");
    println!("| Until minute | p50, ms | p99, ms | Longest, ms | Memory, MB | Open files |\n|---|---|---|---|---|---|");
    let Rig { instance: survivor, players, xp } = Rig::start();
    let mut heard = Heard::new(POPULATION, players.level_ups);
    let started = Instant::now();
    let is_over = AtomicBool::new(false);
    let due = |number: u32| started + Duration::from_secs(1) * number / MATCHES_A_SECOND;
    let matches = MATCHES_A_SECOND * length.as_secs() as u32;
    let (earned, [_, kafka, cassandra]) = with_cpu(&[], || {
        let earned = std::thread::scope(|scope| {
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

        while heard.level_ups < earned.level_ups {
            wait_for("more level-ups", || !heard.take().is_empty());
        }
        xp.settle();
        earned
    });
    let awards = f64::from(matches) * AWARDS_A_MATCH as f64;
    let [kafka, cassandra] = [kafka, cassandra].map(|seconds| seconds * 1e6 / awards);
    println!("  on an award, Kafka spent {kafka:.0} us, and Cassandra {cassandra:.0} with its compactions");
    heard.check(&earned);
    survivor.expect(&earned.sample());
    println!("  {} level-ups, each announced once and in order", heard.level_ups);
}

fn send(topic: &str, count: u32, due: impl Fn(u32) -> Instant) -> Earned {
    let producer = Producer::new(&host());
    let mut earned = Earned::new(POPULATION);
    for number in 0..count {
        if due(number) > Instant::now() {
            std::thread::sleep(Duration::from_millis(5));
        }
        let first = earned.dice.usize(..CROWD);
        let second = (first + earned.dice.usize(1..CROWD)) % CROWD;
        let seconds = MONDAY + (due(number) - due(0)).as_secs() as i64;
        producer.queue_without_key(topic, &played(&number.to_string(), seconds, earned.play([first, second])));
    }
    producer.flush();
    earned
}
