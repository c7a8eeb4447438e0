use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::examples::python_for;
use crate::prelude::*;
use crate::support::regions::{self, Region};

/// How many rewards the example subscriber pays from both regions' topics, with one database.
fn paid(regions: [&Region; 2]) -> usize {
    let python = python_for(&regions[0].xp);
    let pay = |Region { xp, .. }: &Region| {
        let mut command = python();
        command
            .args(["docs/examples/subscriber.py", &xp.env["XPLEDGER_KAFKA__BROKERS"], &xp.topic("level-up"), "pay"])
            .arg(regions[0].xp.folder.path().join("db"));
        let mut subscriber = Helper(command.stdout(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(subscriber.0.stdout.take().unwrap()).lines().take(xp.level_ups().len());
        lines.filter(|line| line.as_ref().unwrap().starts_with("paid")).count()
    };
    regions.into_iter().map(pay).sum()
}

fn announced(regions: [&Region; 2]) -> Vec<Reached> {
    let level_ups = regions.into_iter().flat_map(|region| region.xp.level_ups());
    level_ups.map(|up| (up.player_id, up.mini_id, up.level)).collect()
}

fn repeats(regions: [&Region; 2]) -> usize {
    let all = announced(regions);
    all.len() - BTreeSet::from_iter(&all).len()
}

#[test]
#[ignore = "slow"]
fn the_home_region_is_lost_and_returns_and_the_home_moves_back() {
    let [take_over, run, status, verify] = runbook("The home region is lost");
    let [replay, status_after, verify_after] = runbook("The lost region returns");
    let [status_before, move_back, run_there, status_there] = runbook("A planned move");
    let [repair, confirm_repair, status_repaired] = runbook("The standby is behind");
    let [eu, us] = &regions::two(70);
    us.xp.refuses("init", &["the home datacenter is eu", "--take-over"]);
    let instances = eu.xp.start_two();
    for xp in [&eu.xp, &us.xp] {
        xp.write("opening.csv", "player,mini,xp\nimported,gnoll,100");
    }
    eu.xp.write("curve.csv", "curve,level,xp_to_next\nrare,1,5");
    eu.xp.play(&[win("gone", "leaver", 0)]);
    for command in ["import opening.csv --id opening", "curve apply curve.csv", "erase leaver"] {
        eu.xp.settle();
        eu.xp.ok(command);
    }
    let eu_load = eu.load("eu-");
    let us_load = us.load("us-");
    let mut level_ups = eu.xp.subscribe();
    more(&mut level_ups);
    wait_for("the standby to be in step", || eu.standby_behind() == Some(0.0));

    us.stack.run("kill cassandra");
    wait_for("the standby to fall behind", || eu.standby_behind() > Some(5.0));
    let last_grant = "grant --player granted --mini gnoll --xp 3 --id last --reason 'never replicated'";
    eu.xp.ok(last_grant);
    more(level_ups.catch_up());
    drop((instances, level_ups));
    let mut matches = eu_load.stop();
    eu.stack.run("kill");
    us.stack.run("up cassandra");

    let said = text(&us.xp.run(&take_over));
    assert_says(&said, &["will move from eu to us", "will repeat", "is ready in us, with curve version 2"]);
    assert_says(&text(&us.xp.run(&take_over)), &["the home already"]);
    let instance = us.xp.start_with(&run);
    more(&mut us.xp.subscribe());
    let later = [win("back", "leaver", 9), win("more", "imported", 1)];
    Producer::new(&us.stack.host).play(&us.source(), &later);
    assert_says(&us.xp.ok("import opening.csv --id opening"), &["already"]);
    matches.extend(us_load.stop());
    let mut of_us = totals(&matches);
    of_us.retain(|(player, _), _| player.starts_with("us-"));
    instance.reaches(&of_us);
    us.xp.refuses(&status, &["source eu", "run `xpledger replay`"]);
    us.xp.ok(&verify);

    eu.stack.run("up");
    let before = eu.xp.level_ups();
    assert_eq!(eu.xp.start().exit_code(), Some(1));
    assert_eq!(eu.xp.level_ups(), before);
    us.xp.ok(&replay);
    eu.xp.refuses(last_grant, &["the home has moved to us"]);
    assert_says(&us.xp.ok(last_grant), &["already"]);
    eu.stack.nodetool(&repair.replace("KEYSPACE", &us.xp.name));
    us.xp.ok(&confirm_repair);
    us.xp.wait_until_well();
    us.xp.ok(&status_after);
    matches.push(win("last", "granted", 3));
    let check = |home: &Region, instance: &Instance, matches: &[MatchEnded]| {
        home.xp.settle();
        instance.expect(&totals(matches));
        assert_eq!(home.xp.json("show imported")["minis"][0]["total_xp"], 101);
        assert_eq!(home.xp.json("show leaver")["minis"], json!([]));
        let wanted = BTreeSet::from_iter(reached(&totals(matches), &DEFAULT_CURVE));
        assert_eq!(Vec::from_iter(&BTreeSet::from_iter(announced([eu, us])) ^ &wanted), []);
        home.xp.ok(&verify_after);
        wanted.len()
    };
    check(us, &instance, &matches);
    let repeated = repeats([eu, us]);
    assert!(repeated > 0, "replication did not lag");

    let eu_load = eu.load("eu2-");
    let us_load = us.load("us2-");
    let mut instance = instance;
    more(us.xp.subscribe().catch_up());
    us.xp.ok(&status_before);
    assert_says(&text(&eu.xp.run(&move_back)), &["No level-up will repeat", "is ready in eu"]);
    assert_eq!(instance.exit_code(), Some(1));
    assert_says(&instance.log(), &["the home has moved to eu"]);
    let instance = eu.xp.start_with(&run_there);
    more(eu.xp.subscribe().catch_up());
    matches.extend(eu_load.stop().into_iter().chain(us_load.stop()));
    eu.xp.wait_until_well();
    eu.xp.ok(&status_there);
    eu.xp.ok(&status_repaired);
    let levels = check(eu, &instance, &matches);
    assert_eq!((repeats([eu, us]), paid([eu, us])), (repeated, levels));
}

#[test]
fn a_fresh_deployment_on_a_source_that_a_lost_one_had_read_has_a_gap() {
    let xp = Deployment::new();
    let instance = xp.start();
    let matches = [win("before", "ana", 60), win("after", "ana", 1)];
    xp.play(&matches[..1]);
    xp.expect(&instance, &matches[..1]);
    instance.stop();
    xp.cql("DROP KEYSPACE {name}");
    for topic in ["by-player", "level-up", "grants", "curves", "dead-letter", "closed-letter", "journal", "erasures"] {
        xp.delete_topic(topic);
    }
    xp.refuses("init --take-over", &["nothing to take over"]);
    assert_says(&text(&xp.run("init")), &["an earlier deployment of this name has read source eu"]);
    let instance = xp.start();
    xp.play(&matches[1..]);
    xp.finding("replay_due");
    xp.ok("replay");
    xp.expect(&instance, &matches);
}

#[test]
fn a_standby_that_the_cluster_lacks_is_named() {
    let xp = Deployment::configured(&host(), "cassandra.replicate_to = ['datacenter1', 'mars']");
    xp.refuses("init", &["cassandra.replicate_to names mars", "datacenter1"]);
}
