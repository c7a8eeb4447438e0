//! The console: a long-lived player's page, and what jobs cost everybody else.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::gauges::{compare, percentile, timed};
use crate::rig::Rig;
use crate::support::deployment::agent;
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, season};
use crate::support::staff::token;

pub fn run() {
    let mut rig = Rig::start();
    // Ten years, at 100 ledger rows a week.
    rig.drain(&season("decade", 522 * 100 * 2, 4, MONDAY - 522 * 7 * DAY..MONDAY));
    let page = |round: usize| {
        let (status, page) =
            rig.instance.text_as("viewer", "get", &format!("/console/player?id=decade-{}", round % 4), "");
        assert!(status == 200 && page.contains("Earned each month") && page.contains("Older entries"));
    };
    let taken: Vec<f64> = (0..200).map(|round| timed(|| page(round)) * 1e3).collect();
    let [first, p50, p99] = [taken[0], percentile(&taken, 0.5), percentile(&taken, 0.99)];
    println!("  the page of a player of ten years: first {first:.0} ms, p50 {p50:.0} ms, p99 {p99:.0} ms");

    rig.drain(&season("p", 25_000, 50_000, MONDAY..MONDAY + DAY));
    let quiet = others(&mut rig);
    let stop = AtomicBool::new(false);
    let url = format!("http://{}/v1/curves", rig.instance.http);
    let preview = json!({ "based_on": 1, "dry_run": true, "curves": { "text": "level,xp_to_next\n1,5" } }).to_string();
    let previews = || {
        while !stop.load(Relaxed) {
            let reply =
                agent().post(&url).header("Authorization", format!("Bearer {}", token("designer"))).send(&preview);
            assert_eq!(reply.unwrap().status(), 200);
        }
    };
    let busy = std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(previews)));
        let busy = others(&mut rig);
        stop.store(true, Relaxed);
        busy
    });
    for (index, what) in ["a level-up, p50", "a level-up, p99", "a read, p50", "a read, p99"].iter().enumerate() {
        compare(&format!("{what}, with no job and with four previews"), "ms", [quiet[index], busy[index]]);
    }
    rig.check(&DEFAULT_CURVE);
}

/// The p50 and p99 of level-ups at 200 matches a second, and then of reads.
fn others(rig: &mut Rig) -> [f64; 4] {
    let level_ups = rig.players.latencies(2000, 200);
    let read = |round: usize| assert_eq!(rig.instance.text(&format!("/v1/players/p-{round}")).0, 200);
    let reads: Vec<f64> = (0..300).map(|round| timed(|| read(round)) * 1e3).collect();
    [(&level_ups, 0.5), (&level_ups, 0.99), (&reads, 0.5), (&reads, 0.99)]
        .map(|(taken, share)| percentile(taken, share))
}
