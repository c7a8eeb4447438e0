//! Handovers, reads and changes of curve.

use std::fs::File;
use std::time::{Duration, Instant};

use crate::gauges::{cpu_seconds, measured, percentile, timed};
use crate::rig::{PARTITIONS, Rig, deployment};
use crate::support::clients::{Load, level_up};
use crate::support::deployment::agent;
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, season, win};
use crate::support::servers::{host, root, wait_for};
use crate::support::v1::MatchEnded;
use crate::workloads::{live, monday};

/// From the signal until matches of new players in every partition have given their level-ups.
pub fn handover() {
    let xp = deployment(PARTITIONS);
    let survivor = xp.start();
    let mut level_ups = xp.subscribe();
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    let mut matches = Vec::new();
    for signal in ["KILL", "STOP"] {
        let trial = |number: usize| {
            let victim = xp.start();
            wait_for("two busy owners", || {
                victim.metric("xpledger_level_ups_total") > 100.0 && survivor.metric("xpledger_owned_partitions") == 6.0
            });
            let tag = format!("{signal}-{number}-");
            let probes: Vec<MatchEnded> =
                (0..200).map(|probe| format!("{tag}{probe}")).map(|id| win(&id, &id, 1)).collect();
            let from = level_ups.count();
            let seconds = timed(|| {
                victim.signal(signal);
                xp.play(&probes);
                wait_for("the handover", || {
                    level_ups.count();
                    level_ups.records[from..]
                        .iter()
                        .filter(|record| level_up(record).source_id.starts_with(&tag))
                        .count()
                        == probes.len()
                });
            });
            matches.extend(probes);
            seconds
        };
        println!("  after SIG{signal}: {:.1?} s", (0..4).map(trial).collect::<Vec<_>>());
    }
    matches.extend(load.stop());
    xp.expect(&survivor, &matches);
}

/// Milliseconds from when each read is due until its answer. `player` gives the id to read.
fn paced_reads(http: &str, per_second: u32, seconds: u32, player: fn(&mut fastrand::Rng) -> String) -> Vec<f64> {
    const CLIENTS: u32 = 20;
    let started = Instant::now();
    let client = |first: u32| {
        let agent = agent();
        let mut dice = fastrand::Rng::with_seed(first.into());
        let request = |number: u32| {
            let due = started + Duration::from_secs(1) * number / per_second;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let mut reply = agent.get(format!("http://{http}/v1/players/{}", player(&mut dice))).call().unwrap();
            assert!(reply.body_mut().read_to_string().unwrap().contains("total_xp"));
            due.elapsed().as_secs_f64() * 1e3
        };
        (first..seconds * per_second).step_by(CLIENTS as usize).map(request).collect::<Vec<f64>>()
    };
    std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|first| scope.spawn(move || client(first))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

fn any_player(dice: &mut fastrand::Rng) -> String {
    format!("p-{}", dice.u32(..10_000))
}

fn report_reads(what: &str, taken: &[f64]) {
    println!("  {what}: p50 {:.1} ms, p99 {:.1} ms", percentile(taken, 0.5), percentile(taken, 0.99));
}

/// Other players' reads, alone and beside 20 reads a second of a guild with 40,000 entries today.
pub fn guild() {
    let mut rig = Rig::start();
    rig.drain(&monday());
    rig.drain(&live());
    rig.drain(&Vec::from_iter((0..40_000).map(|number| win(&format!("share-{number}"), "guild", 1))));
    let http = &rig.instance.http;
    let others = |seconds: u32| paced_reads(http, 200, seconds, any_player);
    paced_reads(http, 1000, 10, any_player);
    report_reads("200 reads/s of others, alone", &others(20));
    std::thread::scope(|scope| {
        let guild = scope.spawn(|| paced_reads(http, 20, 20, |_| "guild".into()));
        report_reads("the same beside the guild's", &others(20));
        report_reads("400 reads of the guild, all answered", &guild.join().unwrap());
    });
    rig.check(&DEFAULT_CURVE);
}

pub fn reads() {
    let mut rig = Rig::start();
    rig.drain(&monday());
    rig.drain(&live());
    let http = &rig.instance.http;
    paced_reads(http, 1000, 15, any_player);
    let paused_before = cassandras_pauses();
    report_reads("1,000 reads/s", &paced_reads(http, 1000, 20, any_player));
    let pauses = cassandras_pauses().split_off(paused_before.len());
    println!("  in those 20 s, Cassandra's garbage collector paused for {pauses:.0?} ms");

    let before = cpu_seconds(rig.process());
    let seconds = timed(|| std::thread::sleep(Duration::from_secs(20)));
    println!("  idle: {:.1}% of a core", (cpu_seconds(rig.process()) - before) * 100.0 / seconds);
    rig.check(&DEFAULT_CURVE);
}

/// In milliseconds, since it started.
fn cassandras_pauses() -> Vec<f64> {
    let log = std::fs::read_to_string(root().join(".stack").join(host()).join("cassandra/gc.log")).unwrap();
    let pauses = log.lines().filter(|line| line.contains("Pause"));
    pauses.filter_map(|line| line.rsplit(' ').next()?.strip_suffix("ms")?.parse().ok()).collect()
}

pub fn curve() {
    const EASIER: [i64; 10] = [1, 2, 3, 10, 20, 35, 60, 100, 160, 250];
    let mut rig = Rig::start();
    rig.drain(&season("p", 250_000, 100_700, MONDAY..MONDAY + 2 * DAY));
    let sheet: String = (1..).zip(EASIER).map(|(level, step)| format!("{level},{step}\n")).collect();
    rig.xp.write("easier.csv", &format!("level,xp_to_next\n{sheet}"));

    let file = rig.xp.folder.path().join("preview.json");
    let (seconds, peak) =
        measured(rig.xp.command("curve preview easier.csv --json").stdout(File::create(&file).unwrap()));
    let found: serde_json::Value = serde_json::from_reader(File::open(file).unwrap()).unwrap();
    println!("  preview of {} players: {seconds:.1} s, peak {peak:.0} MB", found["players"]);

    // A fresh instance, so that its peak is the walk's.
    std::mem::replace(&mut rig.instance, rig.xp.start()).stop();
    wait_for("the owner", || rig.instance.metric("xpledger_owned_partitions") == 12.0);
    let before = rig.players.level_ups.count();
    let due = found["level_ups"].as_u64().unwrap() as usize;
    let seconds = timed(|| {
        rig.xp.ok("curve apply easier.csv");
        wait_for("the walk", || rig.players.level_ups.count() >= before + due);
    });
    println!("  walk, with {due} level-ups: {seconds:.1} s, peak {:.0} MB", rig.check(&EASIER));
}
