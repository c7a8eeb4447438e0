//! What a game server reads.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

#[test]
fn many_players_come_in_the_order_asked_and_history_comes_newest_first() {
    let xp = Deployment::new();
    let instance = xp.start();
    let game = |day| {
        played(
            &format!("m{day}"),
            MONDAY + day * DAY,
            ["account", "unit.a", "unit.b"].map(|mini| award("bo", mini, 1)).into(),
        )
    };
    xp.play(&[game(0), game(2), win("w", "ana", 1)]);
    xp.settle();
    let players = &instance.get("/v1/players?id=bo&id=nobody&id=ana&id=bo&mini=unit.*&mini=gnoll").1["players"];
    assert_eq!(column(players, "player_id"), ["bo", "nobody", "ana", "bo"]);
    let minis = [0, 1, 2, 3].map(|index| column(&players[index]["minis"], "mini_id").join(" "));
    assert_eq!(minis, ["unit.a unit.b", "", "gnoll", "unit.a unit.b"]);
    assert_eq!(column(&instance.get("/v1/players/bo?mini=account&as_of=2026-03-03").1["minis"], "total_xp"), ["1"]);
    let longest_ids = |count| (0..count).map(|id| format!("id={id:0256}")).collect::<Vec<_>>().join("&");
    assert_eq!([100, 101].map(|count| instance.get(&format!("/v1/players?{}", longest_ids(count))).0), [200, 400]);

    let first = instance.get("/v1/players/bo/history?order=newest&limit=4").1;
    let rest = instance
        .get(&format!("/v1/players/bo/history?order=newest&cursor={}", first["next_cursor"].as_str().unwrap()))
        .1;
    let pages = |key| [&first, &rest].map(|page| column(&page["entries"], key)).concat();
    assert_eq!(pages("source_id"), ["m2", "m2", "m2", "m0", "m0", "m0"]);
    assert_eq!(pages("mini_id"), ["unit.b", "unit.a", "account"].repeat(2));
    assert_eq!(
        column(&xp.json("history bo --newest-first --until 2026-03-04 --mini account")["entries"], "source_id"),
        ["m0"]
    );
}

#[test]
fn a_retry_after_midnight_counts_once_and_every_reader_agrees_on_the_copy_that_counts() {
    let xp = Deployment::new();
    let instance = xp.start();
    let midnight = MONDAY + DAY;
    let copy = |seconds, pilot| played("m", seconds, vec![award("ana", "gnoll", 150), award("ana", "pilot", pilot)]);
    xp.play_in_order(&[copy(midnight - 10, 5), played("later", MONDAY + 9 * DAY, vec![award("ana", "pilot", 1)])]);
    xp.settle();
    // The next owner knows of the first copy only through the rollup.
    instance.stop();
    let instance = xp.start();
    xp.play(&[copy(midnight + 20, 2)]);
    xp.settle();

    let totals = || column(&instance.get("/v1/players/ana").1["minis"], "total_xp");
    assert_eq!(totals(), ["150", "3"]);
    let history = &xp.json("history ana")["entries"];
    assert_eq!(column(history, "counted"), ["true", "false", "false", "true", "true"]);
    assert_eq!(column(history, "datacenter"), ["eu"; 5]);
    for ended_at in ["2026-03-02T23:59:50Z", "2026-03-03T00:00:20Z"] {
        let screen = instance.get(&format!("/v1/players/ana/matches/m?ended_at={ended_at}")).1;
        assert_eq!(column(&screen["minis"], "xp"), ["150", "2"]);
    }
    assert_says(&xp.ok("export totals --since 2026-03-03"), &["ana,pilot,3,"]);
    xp.ok("verify");
    xp.ok("replay");
    xp.ok("adjust --since 2026-03-02 --until 2026-03-04 --factor 0 --id void --reason r");
    xp.settle();
    assert_eq!(totals(), ["0", "1"]);
}

#[test]
fn waiters_are_bounded_and_crowd_out_neither_reads_nor_probes() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let xp = Deployment::new();
    let instance = xp.start_with("run --only http");
    wait_for("readiness", || instance.get("/readyz").0 == 200);
    let wait = |_| {
        let mut stream = TcpStream::connect(&instance.http).unwrap();
        stream.write_all(b"GET /v1/players/ana/matches/never?ended_at=2026-03-02&wait=10s HTTP/1.1\r\n\r\n").unwrap();
        stream
    };
    let waiters: Vec<TcpStream> = (0..1100).map(wait).collect();
    wait_for("the refusal", || instance.log().contains("1024 waits for a match are in progress"));
    assert_eq!(["/healthz", "/v1/players/ana", "/v1/curves"].map(|path| instance.get(path).0), [200; 3]);
    let status = |mut stream: &TcpStream| {
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    assert_eq!(std::collections::BTreeSet::from_iter(waiters.iter().map(status)), ["404".into(), "503".into()].into());
}
