//! What `verify` finds in a damaged store, and what mends it.

use crate::prelude::*;

const FIRST_TIMESTAMP: i64 = 1 << 60;

/// Forty days of five players, at rest.
fn played_in() -> (Deployment, Instance, Vec<MatchEnded>) {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = season("p", 200, 5, MONDAY..MONDAY + 40 * DAY);
    xp.play(&matches);
    xp.expect(&instance, &matches);
    (xp, instance, matches)
}

/// The `WHERE` clause of one of p-1's day sums, and the timestamp of that sum.
fn a_sum(xp: &Deployment) -> (String, i64) {
    let rows = xp.cql("SELECT period, writetime(sum) FROM {name}.sums WHERE player = 'p-1' AND parent = 202603");
    let (period, stamp): (i32, i64) = rows.into_rows_result().unwrap().first_row().unwrap();
    (format!("WHERE player = 'p-1' AND parent = 202603 AND period = {period}"), stamp)
}

/// The cure that `verify` names for what a repair cannot replace.
fn rebuild_sums(xp: &Deployment, instance: Instance) -> Instance {
    instance.stop();
    xp.cql("TRUNCATE {name}.sums");
    xp.ok("init --after-restore");
    let instance = xp.start();
    xp.settle();
    instance
}

#[test]
fn verify_reports_damage_and_copies_and_mends_what_it_can() {
    let (xp, instance, matches) = played_in();
    // As if the last write of a sum had never landed.
    let (row, stamp) = a_sum(&xp);
    xp.cql(&format!("DELETE FROM {{name}}.sums USING TIMESTAMP {stamp} {row}"));
    xp.refuses("verify", &["p-1: wrong sum: 2026-03-", "verify --repair"]);
    assert_says(&xp.ok("verify p-1 --repair"), &["(repaired)"]);
    xp.ok("verify");

    // A write that is stamped with the time of day changes nothing.
    xp.cql(&format!("DELETE FROM {{name}}.sums {row}"));
    xp.ok("verify");
    xp.cql(&format!("DELETE FROM {{name}}.sums USING TIMESTAMP {} {row}", stamp + 1000));
    xp.refuses("verify p-1 --repair", &["TRUNCATE the sums table"]);
    let instance = rebuild_sums(&xp, instance);
    xp.ok("verify --repair");
    xp.expect(&instance, &matches);

    xp.play(&[win("m", "ana", 5), win("m", "ana", 4), played("m", MONDAY + 15 * DAY, vec![award("ana", "gnoll", 4)])]);
    xp.settle();
    assert_eq!(column(&xp.json("verify ana")["findings"], "kind"), ["restamped", "conflict"]);
    assert_eq!(column(&xp.json("history ana")["entries"], "counted"), ["true", "false", "true"]);

    // Only a grant of the right amount settles the double count, and only for as long as it stands.
    for (command, is_clean) in [
        ("grant --player ana --mini gnoll --xp -1 --id unrelated --reason r", false),
        ("grant --player ana --mini gnoll --xp -4 --id double --reason r", true),
        ("grants undo double --reason r", false),
        ("grant --player ana --mini gnoll --xp -4 --id again --reason r", true),
    ] {
        xp.ok(command);
        xp.settle();
        assert_eq!(xp.run("verify").status.success(), is_clean, "after {command}");
    }
    xp.play(&[win("retried", "bo", 3), played("retried", MONDAY + 60, vec![award("bo", "gnoll", 3)])]);
    xp.settle();
    assert_says(&xp.ok("verify"), &["0 findings open"]);
}

#[test]
fn a_repair_replaces_a_wrong_sum_or_rollup_that_covers_as_many_entries_as_the_right_one() {
    let (xp, instance, matches) = played_in();
    // Of two cells with one timestamp Cassandra keeps the greater bytes, which a longer map has.
    let wrong = |entries: &dyn std::fmt::Display| format!("({entries}, {{'{}': 0}}, {{}})", "x".repeat(256));
    let (row, stamp) = a_sum(&xp);
    xp.cql(&format!(
        "UPDATE {{name}}.sums USING TIMESTAMP {stamp} SET sum = {} {row}",
        wrong(&(stamp - FIRST_TIMESTAMP))
    ));

    let rows = xp.cql("SELECT toJson(rollups), maxwritetime(rollups) FROM {name}.sums WHERE player = 'p-2'");
    let (rollups, stamp): (String, i64) = rows.into_rows_result().unwrap().first_row().unwrap();
    let rollups: Value = serde_json::from_str(&rollups).unwrap();
    let (store, rollup) = rollups.as_object().unwrap().iter().next().unwrap();
    let rollup = format!("('{}', {})", rollup[0].as_str().unwrap(), wrong(&rollup[1][0]));
    xp.cql(&format!(
        "UPDATE {{name}}.sums USING TIMESTAMP {stamp} SET rollups[{store}] = {rollup} WHERE player = 'p-2'"
    ));

    for (player, kind) in [("p-1", "wrong_sum"), ("p-2", "wrong_rollup")] {
        assert_eq!(column(&xp.json(&format!("verify {player}"))["findings"], "kind"), [kind]);
    }
    assert_eq!(column(&xp.json("verify --repair")["findings"], "repaired"), ["true", "true"]);
    xp.expect(&instance, &matches);
}

#[test]
fn a_mark_that_no_level_up_stands_for_is_reported_and_its_levels_come_once_it_is_mended() {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = [win("first", "ana", 1), win("second", "ana", 9)];
    xp.play(&matches[..1]);
    xp.expect(&instance, &matches[..1]);
    let stamp = FIRST_TIMESTAMP + 9;
    xp.cql(&format!("UPDATE {{name}}.sums USING TIMESTAMP {stamp} SET marks['gnoll'] = 9 WHERE player = 'ana'"));
    assert_eq!(column(&xp.json("verify")["findings"], "kind"), ["mark_too_high"]);
    xp.refuses("verify --repair", &["TRUNCATE"]);

    let instance = rebuild_sums(&xp, instance);
    xp.play(&matches[1..]);
    xp.expect(&instance, &matches);
}

#[test]
fn verify_fails_when_it_cannot_decide_on_a_player() {
    let (xp, instance, _) = played_in();
    instance.stop();
    let (row, stamp) = a_sum(&xp);
    xp.cql(&format!("DELETE FROM {{name}}.sums USING TIMESTAMP {stamp} {row}"));
    let _route = xp.start_with("run --only route");
    xp.play(&[win("waiting", "p-1", 1)]);
    xp.wait_until_routed();

    let output = xp.run("verify --json");
    let undecided = serde_json::from_slice::<Value>(&output.stdout).unwrap()["undecided"].take();
    assert_eq!((output.status.code(), undecided), (Some(1), json!(1)));
}
