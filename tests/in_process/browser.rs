//! Each person's work in headless Chromium. `tests/browser` does the clicking, and the commands check what came of it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use xpledger::ports::{Arrivals, LastEvent, SourceStore};

use crate::prelude::*;

fn totals(xp: &Deployment, player: &str) -> Vec<String> {
    xp.settle();
    column(&xp.json(&format!("show {player}"))["minis"], "total_xp")
}

#[test]
fn a_designer_edits_pastes_uploads_schedules_compares_and_rolls_back() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    xp.play(&[win("m1", "ana", 4), win("m2", "bo", 12)]);
    xp.settle();
    std::fs::copy(root().join("docs/examples/studio.xlsx"), xp.folder.path().join("studio.xlsx")).unwrap();
    browse("designer.py", &instance.http, xp.folder.path());

    let history = xp.json("curve history");
    let notes = ["the first curve", "slower start", "", "", "", "rollback to version 2"];
    assert_eq!(
        (column(&history["versions"], "note"), &history["scheduled"]),
        (notes.map(String::from).into(), &Value::Null)
    );
    assert_eq!(column(&history["versions"], "author")[1..], ["the-designer"; 5]);
    let curve = xp.json("curve show");
    assert_eq!(column(&curve["levels"], "xp_to_next")[..4], ["2", "4", "6", "10"]);
    assert_eq!(column(&curve["levels"], "reward")[..4], ["", "=a hat", "a \"gold\"\ncape", ""]);
    assert_eq!([totals(&xp, "ana"), totals(&xp, "bo")], [["6"], ["12"]]);
    assert_eq!(xp.json("curve apply default.csv")["changed"], false);
}

#[test]
fn support_grants_corrects_and_handles_dead_letters_and_an_admin_erases() {
    let mut xp = Deployment::with_staff("");
    xp.env.insert("XPLEDGER_SOURCE__EU__MAX_AWARD_XP", "100".into());
    let strict = xp.start();
    let next_week = played("m2", MONDAY + 7 * DAY, vec![award("ana", "gnoll", 1)]);
    xp.play_in_order(&[
        next_week,
        win("m1", "ana", 4),
        win("m1", "ana", 9),
        win("big", "ana", 500),
        win("bad", "bo", -1),
        win("m3", "di", 1),
    ]);
    xp.settle();
    strict.stop();
    xp.env.remove("XPLEDGER_SOURCE__EU__MAX_AWARD_XP");
    let instance = xp.start_ready("run");
    browse("support.py", &instance.http, xp.folder.path());

    // ana's matches give 505, of which Monday's 504 are doubled, and the grant 20.
    assert_eq!([totals(&xp, "ana"), totals(&xp, "bo"), totals(&xp, "di")], [vec!["1029"], vec!["0"], vec![]]);
    assert_eq!(column(&xp.json("grants list")["grants"], "author"), ["the-support"; 4]);
    let export: Value =
        serde_json::from_slice(&std::fs::read(xp.folder.path().join("player-di.json")).unwrap()).unwrap();
    assert_eq!(column(&export["entries"], "source_id"), ["m3", "double"]);
    xp.wait_until_well();
}

#[test]
fn every_page_has_its_empty_waiting_and_failed_state_and_a_viewer_can_change_nothing() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    xp.wait_until_well();
    browse("viewer.py", &instance.http, xp.folder.path());
    assert_eq!(instance.ask("viewer", "/v1/activity", &Value::Null).1["activity"], json!([]));
}

#[test]
fn the_demo_fills_every_page_and_needs_no_sign_in() {
    let mut demo = Command::new(env!("CARGO_BIN_EXE_xpledger"));
    let mut demo = Helper(demo.args(["demo", "--serve", "--json"]).env_clear().stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines();
    let addresses: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
    let http = addresses["http"].as_str().unwrap();
    assert_eq!(addresses["console"], format!("http://{http}/console"));
    wait_for("the made-up game", || {
        let curves = request(&agent(), http, "get", "/v1/curves", &[], "").into_body();
        saw(&curves);
        curves.contains("A quicker start")
    });
    browse("demo.py", http, tempfile::TempDir::new().unwrap().path());
}

#[test]
fn two_designers_lose_no_work_and_a_season_is_one_draft() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    xp.play(&[win("m", "ana", 12)]);
    xp.settle();
    browse("drafts.py", &instance.http, xp.folder.path());

    assert_eq!(column(&xp.json("curve show")["levels"], "xp_to_next")[..4], ["2", "4", "8", "10"]);
    let all = instance.ask("viewer", "/v1/curves", &Value::Null).1;
    let season = &all["curves"][1];
    assert_eq!(
        (column(&season["levels"], "xp_to_next"), &season["repeats"]),
        (vec!["12".into(), "25".into()], &json!(true))
    );
    let rule =
        json!({ "mini": "pass.*", "curve": "season", "from": "2999-01-12T00:00:00Z", "until": "2999-04-01T00:00:00Z" });
    assert_eq!((&all["minis"], &all["scheduled"]), (&json!([rule]), &Value::Null));
}

#[test]
fn support_finds_its_way_through_long_lists_and_is_told_only_what_happened() {
    let xp = Deployment::with_staff("max_grant_xp = 1000");
    let instance = xp.start_ready("run");
    let refused = |number: i64| {
        let awards = vec![award("cheat", "gnoll", -1), award(&format!("bystander-{number}"), "gnoll", 9)];
        played(&format!("bad-{number}"), MONDAY, awards)
    };
    let daily = |number: i64| played(&format!("day-{number}"), MONDAY + number * DAY, vec![award("ana", "gnoll", 1)]);
    let on_a_troll = |player: &str| played(player, MONDAY, vec![award(player, "troll", 5)]);
    xp.play(&Vec::from_iter(
        (0..120).map(refused).chain((0..90).map(daily)).chain([win("m", "..", 1), on_a_troll("early")]),
    ));
    let collection = Vec::from_iter((0..60).map(|number| award("collector", &format!("card-{number}"), 5)));
    xp.play(&[played("pack", MONDAY, collection)]);
    xp.produce("us.match-end", "{\"match_id\":");
    xp.settle();
    xp.ok("adjust --factor 2 --since 2026-03-02 --until 2026-03-03 --mini tr* --id double --reason r");
    xp.play(&[on_a_troll("late")]);
    xp.settle();
    browse("lists.py", &instance.http, xp.folder.path());
    let downloaded = std::fs::read_to_string(xp.folder.path().join("level-ups.csv")).unwrap();
    assert_eq!(downloaded.matches("collector").count(), xp.ok("tail --player collector").lines().count());
    assert_eq!([totals(&xp, "ana"), totals(&xp, "early"), totals(&xp, "late")], [["95"], ["10"], ["10"]]);
}

#[test]
fn the_overview_shows_a_quiet_datacenter_and_goes_stale_when_the_server_hangs() {
    let xp = Deployment::with_staff("");
    let instance = xp.start_ready("run");
    let ago = |minutes: u64| now().before(std::time::Duration::from_secs(60 * minutes));
    futures::executor::block_on(async {
        for minutes in [26, 21, 16] {
            let period = ago(minutes).floor(xpledger::ports::TRAFFIC_PERIOD);
            let arrivals = Arrivals { awards: 5000, ..Arrivals::default() };
            xp.store.save_traffic(uuid::Uuid::nil(), period, "us", arrivals).await.unwrap();
        }
        xp.store.save_last_event("us", LastEvent { arrived_at: ago(16), event_time: ago(16) }).await.unwrap();
    });
    xp.play(&[win("m", "ana", 1)]);
    wait_for("the finding", || xp.findings() == ["source_quiet"]);
    browse("overview.py", &instance.http, xp.folder.path());
    wait_for("the match to be in the traffic", || {
        let traffic = instance.ask("viewer", "/v1/traffic", &Value::Null).1;
        saw(&traffic);
        traffic["sources"]["eu"].is_array() && column(&traffic["sources"]["eu"], "awards") == ["1"]
    });
}
