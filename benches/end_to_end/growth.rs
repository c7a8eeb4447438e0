//! What must not grow: each measure is taken at two sizes.

use std::process::Command;
use std::time::Duration;

use crate::gauges::{compare, percentile, server, timed};
use crate::rig::{Rig, entries};
use crate::support::clients::Producer;
use crate::support::deployment::succeeds;
use crate::support::model::{DAY, DEFAULT_CURVE, MONDAY, award, played, season};
use crate::support::servers::wait_for;
use crate::support::v1::MatchEnded;
use crate::workloads::awards;

/// A week of play, and ten years, at 100 ledger rows a week.
pub fn age() {
    const PLAYERS: usize = 10;
    let groups = [("week", 1), ("decade", 522)];
    // Late in a month and a year, when a rollup is made of the most sums.
    let end = MONDAY - 64 * DAY + DAY / 2;
    let mut rig = Rig::start();
    for (tag, weeks) in groups {
        rig.drain(&season(tag, weeks * 100 * PLAYERS / 2, PLAYERS, end - weeks as i64 * 7 * DAY..end));
    }
    let mut dice = fastrand::Rng::with_seed(1);
    let mut reads = [vec![], vec![]];
    let mut late = [vec![], vec![]];
    for round in 0..200 {
        for (index, (tag, weeks)) in groups.into_iter().enumerate() {
            let player = format!("{tag}-{}", round % PLAYERS);
            reads[index].extend(
                (0..10).map(|_| timed(|| assert_eq!(rig.instance.text(&format!("/v1/players/{player}")).0, 200)) * 1e3),
            );

            let in_cassandra = |rig: &Rig| -> f64 {
                let series = |operation| {
                    format!("xpledger_request_seconds_sum{{server=\"cassandra\",operation=\"{operation}\"}}")
                };
                ["read_rows", "read_sums", "write"]
                    .map(|operation| rig.instance.metric(&series(operation)))
                    .iter()
                    .sum()
            };
            let before = in_cassandra(&rig);
            let time = end - dice.i64(DAY..weeks as i64 * 7 * DAY);
            rig.drain(&[played(&format!("late-{tag}-{round}"), time, vec![award(&player, "mini-0", 1)])]);
            late[index].push((in_cassandra(&rig) - before) * 1e3);
        }
    }
    compare("a read, after a week and ten years", "ms", reads.map(|taken| percentile(&taken, 0.5)));
    compare("a late entry's time in Cassandra", "ms", late.map(|taken| percentile(&taken, 0.5)));
    rig.check(&DEFAULT_CURVE);
}

pub fn length() {
    let [short, long] = [18, 180].map(|days| {
        let mut rig = Rig::start();
        let backlog = season("p", 3500 * days as usize, 1500, MONDAY..MONDAY + days * DAY);
        let seconds = [rig.drain(&backlog), timed(|| drop(rig.xp.ok("replay")))];
        rig.check(&DEFAULT_CURVE);
        seconds.map(|seconds| seconds * 1e6 / awards(&backlog))
    });
    compare("a backfill of 18 and 180 days", "us an award", [short[0], long[0]]);
    compare("its replay", "us an award", [short[1], long[1]]);
}

/// Every run fills the cache.
pub fn memory() {
    let backlog = |matches: usize, players: usize| season("p", matches, players, MONDAY..MONDAY + DAY);
    let peak = |matches: usize, players: usize| {
        let mut rig = Rig::start();
        rig.drain(&backlog(matches, players));
        rig.check(&DEFAULT_CURVE)
    };
    let base = peak(50_000, 50_000);
    compare("50,000 matches of 50,000 players, and ten times the backlog", "MB", [base, peak(500_000, 50_000)]);
    compare("and ten times both", "MB", [base, peak(500_000, 500_000)]);

    let mut rig = Rig::start();
    let cassandra = server("cassandra");
    let signal = |name: &str| succeeds(Command::new("sh").args(["-c", &format!("kill -{name} {cassandra}")]));
    rig.players.stage(&backlog(50_000, 50_000)).producer.commit();
    wait_for("the first entries", || entries(&rig.instance) > 0.0);
    signal("STOP");
    std::thread::sleep(Duration::from_secs(30));
    signal("CONT");
    compare("and with Cassandra frozen for 30 s", "MB", [base, rig.check(&DEFAULT_CURVE)]);
}

/// One player's day of matches, of 1 XP each.
pub fn day_of(bot: &str, rows: i64) -> Vec<MatchEnded> {
    (0..rows)
        .map(|row| played(&format!("{bot}-{row:030}"), MONDAY + row * DAY / rows, vec![award(bot, "mini-0", 1)]))
        .collect()
}

fn report_others(when: &str, taken: &[f64]) {
    println!("  other players {when}: p50 {:.0} ms, at worst {:.0} ms", percentile(taken, 0.5), percentile(taken, 1.0));
}

pub fn bot() {
    let mut rig = Rig::start();
    let times = [10_000, 100_000].map(|rows| rig.drain(&day_of(&format!("bot-{rows}"), rows)) * 1e6 / rows as f64);
    compare("one player with 10,000 and 100,000 rows in a day", "us a row", times);
    rig.players.stage(&day_of("another-bot", 100_000)).producer.commit();
    report_others("meanwhile", &rig.players.latencies(1000, 200));
    bot_past_the_limit(&mut rig);
    rig.check(&DEFAULT_CURVE);
}

/// 400,000 matches in a day, and then 200 more a second.
fn bot_past_the_limit(rig: &mut Rig) {
    const LIMIT: usize = 100_000;
    const SENT: usize = 400_000;
    let day = day_of("greedy-bot", SENT as i64 + 1000);
    let producer = Producer::new(&rig.xp.host);
    let topic = rig.xp.topic("eu.match-end");
    rig.xp.settle();
    rig.drain(&day[..LIMIT]);
    // The rest are dead letters, so they stay out of the rig's account.
    producer.play(&topic, &day[LIMIT..SENT]);
    rig.xp.settle();
    let taken = std::thread::scope(|scope| {
        scope.spawn(|| {
            for game in &day[SENT..] {
                producer.queue(&topic, game);
                std::thread::sleep(Duration::from_millis(5));
            }
            producer.flush();
        });
        rig.players.latencies(1000, 200)
    });
    report_others("while a bot goes on after 400,000 matches in a day", &taken);

    let read = || {
        let (status, bot) = rig.instance.get("/v1/players/greedy-bot");
        assert_eq!((status, bot["minis"][0]["total_xp"].as_u64()), (200, Some(LIMIT as u64)));
    };
    let reads: Vec<f64> = (0..11).map(|_| timed(read) * 1e3).collect();
    println!("  a read of that bot, at the limit of 100,000: p50 {:.0} ms", percentile(&reads, 0.5));
}
