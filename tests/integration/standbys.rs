//! A standby that was away, and a home that was.

use std::time::{Duration, SystemTime};

use crate::prelude::*;
use crate::support::regions;

#[test]
#[ignore = "slow"]
fn a_standby_that_missed_its_hints_is_doubted_and_a_region_that_returns_starts_no_change() {
    let [repair, confirm, status] = runbook("The standby is behind");
    let [eu, us] = &regions::two_with(74, "max_hint_window: 1s");
    let instance = eu.xp.start();
    wait_for("the standby to be in step", || eu.standby_behind() == Some(0.0));
    let left_at = SystemTime::now();
    us.stack.run("down cassandra");
    wait_for("the hints to end", || eu.standby_behind() > Some(15.0));
    let matches = [win("missed", "ana", 50)];
    Producer::new(&us.stack.host).play(&us.source(), &matches);
    instance.reaches(&totals(&matches));
    eu.xp.refuses(&confirm, &["still away"]);
    us.stack.run("up cassandra");
    assert_says(&eu.xp.finding("standby"), &["standby us may lack writes", "standby repaired"]);
    let whole_until = eu.xp.json("status")["standby"]["whole_until"].as_str().unwrap().to_owned();
    assert!(humantime::parse_rfc3339(&whole_until).unwrap() < left_at);
    assert_eq!(us.xp.json("show ana")["minis"], json!([]), "the standby has missed the match");

    eu.xp.write("curve.csv", "curve,level,xp_to_next\nrare,1,5");
    let due_at = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_secs(10));
    instance.stop();
    eu.xp.ok(&format!("curve apply curve.csv --at {due_at}"));
    let reader = us.xp.start_with("run --only http");
    wait_for("the schedule to reach the standby", || reader.text("/v1/curves").1.contains("rare"));
    drop(reader);
    eu.stack.run("kill");
    assert_says(&text(&us.xp.run("init --take-over")), &[&format!("read again from {whole_until}")]);
    let instance = us.xp.start();
    instance.reaches(&totals(&matches));
    wait_for("the change", || instance.metric("xpledger_curve_version") == 2.0);

    eu.stack.run("up");
    let curve_records = || Subscriber::new(&eu.stack.host, &eu.xp.topic("curves")).catch_up().count();
    let before = curve_records();
    assert_eq!(eu.xp.start().exit_code(), Some(1));
    assert_eq!(curve_records(), before);
    us.xp.ok("replay");

    assert_says(&us.xp.finding("standby"), &["standby eu may lack writes"]);
    eu.stack.nodetool(&repair.replace("KEYSPACE", &us.xp.name));
    assert_says(&us.xp.ok(&confirm), &["counts as whole"]);
    us.xp.wait_until_well();
    us.xp.ok(&status);
    assert_says(&text(&eu.xp.run("init --take-over")), &["is ready in eu, with curve version 2"]);
    eu.xp.start().reaches(&totals(&matches));
}

#[test]
#[ignore = "slow"]
fn a_standby_that_is_added_under_a_running_instance_is_probed_round_its_whole_ring() {
    let nodes = [(76, "eu", "0"), (77, "us", "-4600000000000000000"), (78, "us", "4600000000000000000")];
    let nodes = nodes.map(|(number, datacenter, token)| {
        Stack::at(number, &[("STACK_SEED", "127.0.0.76"), ("STACK_DATACENTER", datacenter), ("STACK_TOKEN", token)])
    });
    nodes.iter().for_each(|node| node.run("up cassandra"));
    wait_for("each node to know all three", || nodes.iter().all(|node| nodes_known_to(&node.host) == 3));
    let mut xp = Deployment::configured(&host(), &format!("cassandra.datacenter = 'eu'\n{TWO_SOURCES}"));
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", nodes[0].host.clone());
    xp.ok("init");
    let _instance = xp.start();
    xp.wait_until_well();
    let replication = "{'class': 'NetworkTopologyStrategy', 'eu': 1, 'us': 1}";
    cql(&nodes[0].host, &format!("ALTER KEYSPACE {} WITH replication = {replication}", xp.name));

    // Only one of the two has the row that the probe writes.
    let behind = || xp.json("status")["standby"]["behind_seconds"].as_f64();
    for node in &nodes[1..] {
        wait_for("the standby to be in step", || behind() == Some(0.0));
        node.run("kill cassandra");
        wait_for("the standby to fall behind", || behind() > Some(5.0));
        node.run("up cassandra");
    }
}
