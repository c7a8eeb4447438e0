//! Each person's work in headless Chromium. `tests/browser` does the clicking, and the commands check what came of it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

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
    let export: Value = serde_json::from_slice(&std::fs::read(xp.folder.path().join("di.json")).unwrap()).unwrap();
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
