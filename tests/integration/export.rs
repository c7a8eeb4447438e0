use std::io::Read;
use std::process::{Command, Stdio};

use crate::prelude::*;

/// The rows of a query, or DuckDB's complaint.
fn duckdb(xp: &Deployment, query: &str) -> Result<Value, String> {
    let script = "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
    let mut python = Command::new(root().join("target/python/bin/python"));
    let output = python.args(["-c", script, query]).current_dir(&xp.folder).output().unwrap();
    serde_json::from_slice(&output.stdout).map_err(|_| text(&output))
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort();
    lines
}

#[test]
fn duckdb_loads_both_exports_and_their_sums_agree_with_http_where_copies_conflict() {
    let xp = Deployment::new();
    let instance = xp.start();
    let mut matches = season("p", 4000, 150, MONDAY..MONDAY + 3 * DAY);
    matches.iter_mut().step_by(2).for_each(|game| (game.build, game.mode) = ("412".into(), "=1+1, \"ranked\"".into()));
    let mut copies = matches[..200].to_vec();
    copies.iter_mut().for_each(|game| game.awards[0].xp = 1);
    xp.play(&[matches.clone(), copies].concat());
    xp.ok("grant --player p-1 --mini mini-1 --xp -7 --id g --reason r");
    xp.settle();
    let players = Vec::from_iter(totals(&matches).into_keys().map(|(player, _)| player));
    let wanted =
        json!(Vec::from_iter(instance.totals(&players).into_iter().map(|((player, mini), xp)| (player, mini, xp))));

    for (ending, flag) in [("csv", ""), ("jsonl", "--json")] {
        for what in ["entries", "totals"] {
            xp.write(&format!("{what}.{ending}"), &xp.ok(&format!("export {what} {flag}")));
        }
        let sums =
            |rest: &str| duckdb(&xp, &format!("SELECT player_id, mini_id, {rest} GROUP BY ALL ORDER BY ALL")).unwrap();
        assert_eq!(sums(&format!("sum(xp) FROM 'entries.{ending}' WHERE counted")), wanted);
        assert_eq!(sums(&format!("sum(total_xp) FROM 'totals.{ending}'")), wanted);
        assert_ne!(sums(&format!("sum(xp) FROM 'entries.{ending}'")), wanted);
        let types = format!(
            "SELECT DISTINCT xp + 0, typeof(counted), mode FROM 'entries.{ending}' WHERE build::TEXT = '412' AND xp > 1"
        );
        let mode = format!("{}=1+1, \"ranked\"", if ending == "csv" { "'" } else { "" });
        assert_eq!(duckdb(&xp, &types).unwrap(), json!([[3, "BOOLEAN", mode]]));
    }

    for what in ["entries", "totals", "totals --since 2026-01-01"] {
        let parts = [1, 2, 3].map(|part| xp.ok(&format!("export {what} --json --part {part}/3")));
        assert!(parts.iter().all(|part| !part.is_empty()));
        assert_eq!(
            sorted(&parts.concat()),
            sorted(&xp.ok(&format!("export {} --json", what.split(' ').next().unwrap())))
        );
    }
    let filters = "--since 2026-03-03T06:00:00Z --until 2026-03-04T06:00:00Z --build 412 --datacenter eu --mini mini-1 --mini 'mini-2*'";
    let is_chosen = |game: &&MatchEnded| {
        game.build == "412" && (30..54).contains(&((game.ended_at.unwrap().seconds - MONDAY) / 3600))
    };
    let mut chosen = totals(matches.iter().filter(is_chosen));
    chosen.retain(|(_, mini), _| mini == "mini-1" || mini == "mini-2");
    let rows = ["entries", "totals"].map(|what| xp.ok(&format!("export {what} {filters}")).lines().count() as i64 - 1);
    assert_eq!(rows, [chosen.values().sum::<i64>() / 3, chosen.len() as i64]);
    assert_eq!(xp.ok("export entries --kind grant --json").lines().count(), 1);
}

#[test]
fn an_export_that_fails_leaves_a_file_that_does_not_load_and_one_of_an_incomplete_store_is_refused() {
    let xp = Deployment::new();
    let instance = xp.start();
    xp.play(&season("p", 3000, 500, MONDAY..MONDAY + DAY));
    xp.settle();
    instance.stop();

    // Each waits at a full pipe, with most of the ledger still to read.
    let mut exports = ["", "--json"].map(|flag| {
        let mut export = Helper(xp.command(&format!("export entries {flag}")).stdout(Stdio::piped()).spawn().unwrap());
        let mut start = [0; 1000];
        export.0.stdout.as_mut().unwrap().read_exact(&mut start).unwrap();
        (export, String::from_utf8(start.into()).unwrap())
    });
    xp.cql("DROP KEYSPACE {name}");
    for ((export, written), file) in exports.iter_mut().zip(["short.csv", "short.jsonl"]) {
        export.0.stdout.as_mut().unwrap().read_to_string(written).unwrap();
        assert_eq!(export.0.wait().unwrap().code(), Some(1));
        assert_eq!(written.lines().last(), Some("\"the export failed, so this file is not whole"));
        xp.write(file, written);
        let loaded = duckdb(&xp, &format!("SELECT sum(xp) FROM '{file}'"));
        assert!(loaded.is_err(), "{file}: {loaded:?}");
    }

    xp.ok("init");
    xp.refuses("export totals", &["the totals are incomplete", "--allow-incomplete"]);
    assert_eq!(xp.ok("export totals --allow-incomplete --json"), "");
}

#[test]
fn an_export_from_a_keyspace_that_another_has_replaced_is_refused() {
    let xp = Deployment::new();
    let store = xp.cql("SELECT store_id FROM {name}.store").into_rows_result().unwrap();
    let (replaced,): (uuid::Uuid,) = store.single_row().unwrap();
    xp.ok("init --after-restore");
    xp.cql(&format!("UPDATE {{name}}.store SET store_id = {replaced} WHERE singleton = 0"));
    for what in ["totals", "entries", "player ana"] {
        xp.refuses(&format!("export {what}"), &["another keyspace", "--allow-incomplete", "this file is not whole"]);
    }
}

#[test]
fn the_manuals_query_keeps_builds_apart_that_look_like_one_number() {
    let xp = Deployment::new();
    let _instance = xp.start();
    xp.play(&[("1.1", 3), ("1.10", 4)].map(|(build, xp)| MatchEnded { build: build.into(), ..win(build, "ana", xp) }));
    xp.settle();
    xp.write("entries.csv", &xp.ok("export entries"));
    let query = found(r#"duckdb -c "(.*)""#, &file("docs/support.md")).pop_first().unwrap();
    assert_eq!(duckdb(&xp, &format!("{query} ORDER BY build")).unwrap(), json!([["1.1", 3], ["1.10", 4]]));
}
