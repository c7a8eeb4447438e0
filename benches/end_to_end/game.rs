//! What a game with many curves, and a screen after each match, costs.

use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant, SystemTime};

use crate::gauges::{compare, cpu_seconds, percentile, timed};
use crate::rig::Rig;
use crate::support::clients::Producer;
use crate::support::deployment::{Instance, agent};
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, season};
use crate::support::servers::wait_for;
use crate::workloads::{self, awards, monday};

/// Every curve has the default steps, so that the model still holds. Each mini is found by a prefix.
fn with_many_curves(rig: &Rig) {
    let curve =
        |curve: usize| (1..).zip(DEFAULT_CURVE).map(move |(level, step)| format!("c{curve},{level},{step},gold\n"));
    let rule =
        |rule: usize| format!("mini-{}{},c{}\n", rule / 2, if rule.is_multiple_of(2) { "*" } else { "x" }, rule % 100);
    rig.xp.write(
        "curves.csv",
        &format!("curve,level,xp_to_next,reward\n{}", (0..100).flat_map(curve).collect::<String>()),
    );
    rig.xp.write("minis.csv", &format!("mini,curve\n{}", (0..1000).map(rule).collect::<String>()));
    rig.xp.ok("curve apply curves.csv --minis minis.csv");
}

pub fn many_curves() {
    for (name, backlog) in workloads::all() {
        let [one, many] = [false, true].map(|many| {
            let mut rig = Rig::start();
            if many {
                with_many_curves(&rig);
            }
            rig.drain(&monday());
            let before = cpu_seconds(rig.process());
            let rate = awards(&backlog) / rig.drain(&backlog);
            let cpu = (cpu_seconds(rig.process()) - before) * 1e6 / awards(&backlog);
            rig.check(&DEFAULT_CURVE);
            (rate, cpu)
        });
        compare(&format!("{name}, with one curve and with 100"), "awards/s", [one.0, many.0]);
        compare("  the service's CPU", "us an award", [one.1, many.1]);
    }
}

pub fn screen() {
    let mut rig = Rig::start();
    rig.drain(&monday());
    let reader = rig.xp.start_with("run --only http");
    wait_for("the reader", || reader.get("/readyz").0 == 200);
    after_storing(&mut rig, &reader, 1);
    let taken = after_storing(&mut rig, &reader, 2);
    let p50 = percentile(&taken, 0.5);
    let p99 = percentile(&taken, 0.99);
    println!("  the match route at 200 matches/s, from the write of the entry: p50 {p50:.1} ms, p99 {p99:.1} ms");

    let mut dice = fastrand::Rng::with_seed(1);
    let mut taken = [vec![], vec![]];
    for _ in 0..3000 {
        let ids: Vec<String> = (0..10).map(|_| format!("id=p-{}", dice.u32(..10_000))).collect();
        let paths = [format!("/v1/players/p-{}", dice.u32(..10_000)), format!("/v1/players?{}", ids.join("&"))];
        for (taken, path) in taken.iter_mut().zip(paths) {
            taken.push(timed(|| assert_eq!(reader.text(&path).0, 200)) * 1e3);
        }
    }
    compare("a read of one player and of ten, p50", "ms", taken.map(|taken| percentile(&taken[1000..], 0.5)));

    rig.xp.write(
        "later.csv",
        "level,xp_to_next,reward\n1,1,gold\n2,3,\n3,6,\n4,10,\n5,20,\n6,35,\n7,60,\n8,100,\n9,160,\n10,250,",
    );
    let at = SystemTime::now() + Duration::from_secs(15);
    rig.xp.ok(&format!("curve apply later.csv --at {}", humantime::format_rfc3339_millis(at)));
    wait_for("the change", || {
        reader.get("/v1/curve").1["version"] == 2 && rig.instance.metric("xpledger_curve_version") == 2.0
    });
    println!("  a scheduled change, from its time until the owner and reads use it: {:.2?}", at.elapsed().unwrap());
    rig.check(&DEFAULT_CURVE);
}

/// Milliseconds from when Cassandra took each match's row until the reply. Each request is made as its match is sent.
fn after_storing(rig: &mut Rig, reader: &Instance, day: i64) -> Vec<f64> {
    const CLIENTS: usize = 100;
    let matches = season("p", 4000, 10_000, MONDAY + day * DAY..MONDAY + day * DAY + DAY / 2);
    rig.players.note(&matches);
    let producer = Producer::new(&rig.xp.host);
    let topic = rig.xp.topic("eu.match-end");
    let (to_clients, sent) = channel();
    let sent = Mutex::new(sent);
    let http = &reader.http;
    let client = || {
        let agent = agent();
        let mut answered = Vec::new();
        while let Some(index) = Some(&sent).and_then(|sent| sent.lock().unwrap().recv().ok()) {
            let game: &crate::support::v1::MatchEnded = &matches[index];
            let player = &game.awards[0].player_id;
            let ended_at = game.ended_at.unwrap();
            let url =
                format!("http://{http}/v1/players/{player}/matches/{}?ended_at={ended_at}&wait=10s", game.match_id);
            assert!(agent.get(url).call().unwrap().body_mut().read_to_string().unwrap().contains("after"));
            answered.push((player, ended_at.seconds, SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64));
        }
        answered
    };
    let answered: Vec<_> = std::thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|_| scope.spawn(client)));
        let started = Instant::now();
        for (index, game) in matches.iter().enumerate() {
            std::thread::sleep(
                (started + Duration::from_millis(5 * index as u64)).saturating_duration_since(Instant::now()),
            );
            producer.queue(&topic, game);
            to_clients.send(index).unwrap();
        }
        drop(to_clients);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let since_stored = |(player, seconds, micros): (&String, i64, i64)| {
        let query = format!(
            "SELECT writetime(arrived_at) FROM {{name}}.ledger WHERE player = '{player}' AND event_time = {seconds}000"
        );
        let (stored,): (i64,) = rig.xp.cql(&query).into_rows_result().unwrap().first_row().unwrap();
        (micros - stored) as f64 / 1e3
    };
    answered.into_iter().map(since_stored).collect()
}
