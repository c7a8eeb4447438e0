//! Servers that lose their last writes, on stacks of the tests' own.

use std::process::Command;

use crate::prelude::*;

const PERIODIC: (&str, &str) = ("STACK_COMMITLOG", "periodic");

/// Has Cassandra put the keyspace's first rows on disk, as they long are in a deployment that has run for a while.
fn flushed_deployment(nodes: &[&Stack], config: &str) -> Deployment {
    let mut xp = Deployment::configured(&host(), &format!("{config}\n{TWO_SOURCES}"));
    let hosts = Vec::from_iter(nodes.iter().map(|node| node.host.as_str()));
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", hosts.join(","));
    xp.ok("init");
    nodes.iter().for_each(|node| node.nodetool("nodetool flush"));
    xp
}

/// Runs `unflushed`, and then has the server crash and come back with the files that it had before.
fn lose_last_writes(stack: &Stack, server: &str, unflushed: impl FnOnce()) {
    let folder = stack.folder().join(server);
    stack.run(&format!("freeze {server}"));
    succeeds(Command::new("cp").args(["-a", "--sparse=always", "data", "flushed"]).current_dir(&folder));
    stack.run(&format!("thaw {server}"));
    unflushed();
    stack.run(&format!("kill {server}"));
    std::fs::remove_dir_all(folder.join("data")).unwrap();
    std::fs::rename(folder.join("flushed"), folder.join("data")).unwrap();
    stack.run(&format!("up {server}"));
}

#[test]
#[ignore = "slow"]
fn a_cassandra_node_on_the_periodic_commit_log_is_killed_under_load() {
    let node = Stack::at(31, &[PERIODIC, ("STACK_JMX", "7231")]);
    node.run("up cassandra");
    let xp = flushed_deployment(&[&node], "");
    let instances = xp.start_two();
    let (load, mut level_ups) = under_load(&xp);
    node.run("kill cassandra");
    node.run("up cassandra");
    more(level_ups.catch_up());
    let mut matches = load.stop();
    xp.wait_until_well();
    xp.expect(&instances[0], &matches);

    // Again, with several seconds lost, and no instance left that remembers them.
    lose_last_writes(&node, "cassandra", || {
        let played = season("lost", 300, 40, MONDAY..MONDAY + 3 * DAY);
        xp.play(&played);
        matches.extend(played);
        xp.settle();
        drop(instances);
    });
    assert_eq!(xp.json("show lost-1")["minis"], json!([]));
    assert!(xp.findings().contains(&"recovering".into()));
    let instance = xp.start();
    xp.wait_until_well();
    xp.expect(&instance, &matches);
}

#[test]
#[ignore = "slow"]
fn each_of_two_nodes_loses_its_own_players_and_one_has_the_checkpoints() {
    let nodes =
        [(32, "-4600000000000000000", "7232"), (33, "4600000000000000000", "7233")].map(|(number, token, jmx)| {
            Stack::at(number, &[PERIODIC, ("STACK_SEED", "127.0.0.32"), ("STACK_TOKEN", token), ("STACK_JMX", jmx)])
        });
    nodes.iter().for_each(|node| node.run("up cassandra"));
    wait_for("each node to know both", || nodes.iter().all(|node| nodes_known_to(&node.host) == 2));
    let xp = flushed_deployment(&nodes.each_ref(), "cassandra.replication_factor = 1");
    let instance = xp.start();
    let (load, mut level_ups) = under_load(&xp);
    for node in &nodes {
        node.run("kill cassandra");
        node.run("up cassandra");
        more(level_ups.catch_up());
    }
    let matches = load.stop();
    xp.wait_until_well();
    xp.expect(&instance, &matches);
}

fn on_own_broker(broker: &Stack, config: &str) -> Deployment {
    broker.run("up kafka");
    let mut xp = Deployment::configured(&broker.host, config);
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", host());
    xp.ok("init");
    xp
}

#[test]
#[ignore = "slow"]
fn kafka_loses_its_last_seconds_and_new_matches_take_their_offsets() {
    let broker = Stack::at(34, &[]);
    let xp = on_own_broker(&broker, TWO_SOURCES);
    let matches = season("p", 1800, 150, MONDAY..MONDAY + 4 * DAY);
    let mut parts = matches.chunks(300);
    let instance = xp.start();
    xp.play(parts.next().unwrap());
    xp.settle();

    let mut announced = Vec::new();
    lose_last_writes(&broker, "kafka", || {
        xp.play(parts.next().unwrap());
        xp.settle();
        xp.ok("verify");
        announced = xp.level_ups();
        drop(instance);
    });
    assert!(xp.level_ups().len() < announced.len());
    let route = xp.start_with("run --only route");
    for some in parts.by_ref().take(2).flat_map(|part| part.chunks(50)) {
        xp.play(some);
        xp.wait_until_routed();
    }
    let instance = xp.start();
    xp.wait_until_well();
    xp.expect(&instance, &matches[..1200]);
    let on_topic = xp.level_ups();
    assert!(announced.iter().all(|level_up| on_topic.contains(level_up)), "they come again as they were");

    // Again, under instances that go on running.
    lose_last_writes(&broker, "kafka", || {
        xp.play(parts.next().unwrap());
        xp.settle();
    });
    xp.play(parts.next().unwrap());
    xp.settle();
    xp.wait_until_well();
    xp.expect(&instance, &matches);
    drop((route, instance));
    remove(&host(), &xp.name);
}

#[test]
#[ignore = "slow"]
fn the_home_cluster_loses_matches_that_no_owner_had_read_from_a_source_elsewhere() {
    let broker = Stack::at(35, &[]);
    let xp = on_own_broker(&broker, &format!("source = [{{ name = 'eu', brokers = '{}:9092' }}]", host()));
    let matches = season("p", 300, 40, MONDAY..MONDAY + DAY);
    let route = xp.start_with("run --only route");
    xp.wait_until_routed();
    lose_last_writes(&broker, "kafka", || {
        Producer::new(&host()).play(&xp.topic("eu.match-end"), &matches);
        xp.wait_until_routed();
        route.stop();
    });
    let instance = xp.start();
    xp.expect(&instance, &matches);
    xp.wait_until_well();
    drop(instance);
    remove(&host(), &xp.name);
}
