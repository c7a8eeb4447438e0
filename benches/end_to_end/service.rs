//! Takeover, reads and changes of curve.

use std::fs::File;
use std::time::{Duration, Instant};

use crate::gauges::{cpu_seconds, measured, percentile, timed};
use crate::rig::{PARTITIONS, Rig, deployment};
use crate::support::clients::{Load, level_up};
use crate::support::deployment::agent;
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, season, win};
use crate::support::servers::wait_for;
use crate::support::v1::MatchEnded;
use crate::workloads::{live, monday};

/// From the signal until matches of new players in every partition have given their level-ups.
pub fn takeover() {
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
                wait_for("the takeover", || {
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

pub fn reads() {
    const CLIENTS: u32 = 20;
    let mut rig = Rig::start();
    rig.drain(&monday());
    rig.drain(&live());
    let http = &rig.instance.http;
    let at_1000_a_second = |seconds: u32| -> Vec<f64> {
        let started = Instant::now();
        let client = |first: u32| {
            let agent = agent();
            let mut dice = fastrand::Rng::with_seed(first.into());
            let request = |number: u32| {
                let due = started + Duration::from_millis(number.into());
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                let mut reply = agent.get(format!("http://{http}/v1/players/p-{}", dice.u32(..10_000))).call().unwrap();
                assert!(reply.body_mut().read_to_string().unwrap().contains("total_xp"));
                due.elapsed().as_secs_f64() * 1e3
            };
            (first..seconds * 1000).step_by(CLIENTS as usize).map(request).collect::<Vec<f64>>()
        };
        std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|first| scope.spawn(move || client(first))).collect();
            clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
        })
    };
    at_1000_a_second(15);
    let taken = at_1000_a_second(20);
    println!("  1,000 reads/s: p50 {:.1} ms, p99 {:.1} ms", percentile(&taken, 0.5), percentile(&taken, 0.99));

    let before = cpu_seconds(rig.process());
    let seconds = timed(|| std::thread::sleep(Duration::from_secs(20)));
    println!("  idle: {:.1}% of a core", (cpu_seconds(rig.process()) - before) * 100.0 / seconds);
    rig.check(&DEFAULT_CURVE);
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
