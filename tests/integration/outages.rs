//! Servers that stop, on stacks of the tests' own.

use std::process::Command;

use crate::prelude::*;

#[test]
#[ignore = "slow"]
fn kafka_is_restarted_under_load() {
    let stack = Stack::up(21);
    let xp = Deployment::on(&stack.host);
    let instances = xp.start_two();
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    let mut level_ups = xp.subscribe();
    for how in ["down kafka", "kill kafka"] {
        more(&mut level_ups);
        stack.run(how);
        wait_for("the instance to be unready", || {
            instances[0].get("/readyz") == (503, json!({ "ok": false, "missing": ["kafka"] }))
        });
        assert_eq!(instances[0].get("/healthz").0, 200);
        assert_eq!(instances[0].get("/v1/players/regular-1").0, 200);
        stack.run("up kafka");
    }
    more(&mut level_ups);
    xp.expect(&instances[1], &load.stop());
}

#[test]
#[ignore = "slow"]
fn owners_yield_while_cassandra_is_down_and_come_back_after_it() {
    let stack = Stack::up(22);
    let xp = Deployment::on(&stack.host);
    let [stays, leaves] = xp.start_two();
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    let mut level_ups = xp.subscribe();
    more(&mut level_ups);
    stack.run("kill cassandra");
    wait_for("the owner to yield", || stays.metric("xpledger_yielded{part=\"apply\"}") == 1.0);
    assert_says(&stays.log(), &["yielding"]);
    assert_eq!(stays.metric("xpledger_owned_partitions"), 0.0);
    assert_eq!(stays.metric("xpledger_yielded{part=\"route\"}"), 0.0, "Route needs no Cassandra");

    assert_eq!(stays.get("/readyz"), (503, json!({ "ok": false, "missing": ["cassandra"] })));
    assert_eq!(stays.get("/healthz").0, 200);
    let (status, body) = stays.get("/v1/players/regular-1");
    assert_eq!((status, &body["error"]["code"]), (503, &json!("unavailable")));
    xp.refuses("status", &["Cassandra at 127.0.0.22:9042"]);
    assert!(stays.log().lines().count() < 40, "an outage is not logged line by line");
    leaves.stop();

    stack.run("up cassandra");
    more(&mut level_ups);
    xp.expect(&stays, &load.stop());
    assert_eq!(xp.json("dead-letters list")["open"], 0);
    assert_eq!(stays.metric("xpledger_yielded"), 0.0);
}

#[test]
#[ignore = "slow"]
fn one_of_three_cassandra_nodes_is_killed() {
    let nodes = [(23, "-6000000000000000000"), (24, "0"), (25, "6000000000000000000")];
    let nodes = nodes.map(|(number, token)| Stack::at(number, &[("STACK_SEED", "127.0.0.23"), ("STACK_TOKEN", token)]));
    nodes[0].run("up");
    nodes[1..].iter().for_each(|node| node.run("up cassandra"));
    wait_for("each node to know all three", || nodes.iter().all(|node| nodes_known_to(&node.host) == 3));
    let mut xp = Deployment::configured(&nodes[0].host, &format!("cassandra.replication_factor = 3\n{TWO_SOURCES}"));
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", "127.0.0.23,127.0.0.24,127.0.0.25".into());
    let said = text(&xp.run("init"));
    assert!(said.contains("is ready") && !said.contains("cassandra.replication_factor"), "{said}");

    let instances = xp.start_two();
    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    let mut level_ups = xp.subscribe();
    more(&mut level_ups);
    nodes[1].run("kill cassandra");
    (0..5).for_each(|_| more(&mut level_ups));
    xp.expect(&instances[0], &load.stop());
}

/// Copies Cassandra's files while it is stopped, as a backup or a restore would.
pub fn copy_cassandra(stack: &Stack, from: &str, to: &str) {
    stack.run("kill cassandra");
    let folder = stack.folder().join("cassandra");
    std::fs::remove_dir_all(folder.join(to)).ok();
    succeeds(Command::new("cp").args(["-a", from, to]).current_dir(folder));
    stack.run("up cassandra");
}
