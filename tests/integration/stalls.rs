//! An instance that cannot make progress names the cause, and holds up as little as it can.

use std::process::Command;

use crate::prelude::*;

/// Waits until the instance has logged that it yields for this cause.
fn yields(instance: &Instance, cause: &str) {
    let says_so = |line: &str| ["ERROR", "yielding", cause].iter().all(|part| line.contains(part));
    wait_for("the instance to yield", || instance.log().lines().any(says_so));
    wait_for("the gauge", || instance.metric("xpledger_yielded") > 0.0);
}

#[test]
fn an_instance_whose_clock_is_a_day_ahead_says_so_and_yields_its_partitions() {
    let [status] = runbook("An instance has yielded");
    let mut xp = Deployment::new();
    let healthy = xp.start();
    let source = root().join("tests/support/clock_ahead.c");
    let library = xp.folder.path().join("clock_ahead.so");
    succeeds(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).arg("-ldl"));
    xp.env.insert("LD_PRELOAD", library.display().to_string());
    let ahead = xp.start();
    xp.env.remove("LD_PRELOAD");
    wait_for("it to join", || ahead.metric("xpledger_rebalances_total") > 0.0);

    let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
    yields(&ahead, "clock");
    assert_says(&xp.finding("yielded"), &["clock"]);
    takes_over(&healthy);
    xp.expect(&healthy, &load.stop());
    assert_eq!(healthy.metric("xpledger_yielded"), 0.0);
    ahead.stop();
    wait_for("the finding to pass", || xp.run(&status).status.success());
}

#[test]
fn a_damaged_row_blocks_only_its_partition_which_goes_on_by_itself_once_the_row_is_gone() {
    let xp = Deployment::new();
    let matches =
        [vec![win("m-1", "ana", 1), win("m-2", "ana", 5)], season("p", 100, 40, MONDAY..MONDAY + DAY)].concat();
    let instance = xp.start();
    xp.play(&matches[..1]);
    xp.settle();
    instance.stop();
    let columns = "event_time, kind, event_id, xp, paid_levels";
    let row = "'2026-03-02 12:00Z', 0, ' ', {' ': 1}, {}";
    xp.cql(&format!("INSERT INTO {{name}}.ledger (player, {columns}) VALUES ('ana', {row})"));
    let instance = xp.start();
    xp.play_in_order(&matches[1..]);

    xp.finding("blocked");
    let mut others = totals(&matches);
    others.retain(|(player, _), _| partition_of(player, PARTITIONS) != partition_of("ana", PARTITIONS));
    instance.reaches(&others);
    xp.wait_for_state("blocked", 1);
    xp.wait_for_state("live", PARTITIONS - 1);

    xp.cql("DELETE FROM {name}.ledger WHERE player = 'ana' AND event_time = '2026-03-02 12:00Z'");
    xp.expect(&instance, &matches);
    xp.wait_until_well();
    instance.stop();
}

#[test]
#[ignore = "slow"]
fn of_two_cassandra_clusters_under_one_name_only_the_newest_store_is_served() {
    let [status, init] = runbook("Two keyspaces under one name");
    let second = Stack::at(35, &[]);
    second.run("up cassandra");
    let mut xp = Deployment::new();
    let on_first = xp.start();
    let matches = season("p", 300, 40, MONDAY..MONDAY + 3 * DAY);
    xp.play(&matches[..100]);
    xp.expect(&on_first, &matches[..100]);

    let first = xp.env.clone();
    xp.env.insert("XPLEDGER_CASSANDRA__NODES", format!("{}:9042", second.host));
    let said = xp.run("init");
    assert!(said.status.success(), "{}", text(&said));
    assert_says(&text(&said), &["replaces"]);
    yields(&on_first, "another keyspace");
    let on_second = xp.start();
    xp.play(&matches[100..200]);
    xp.expect(&on_second, &matches[..200]);
    on_first.expect(&totals(&matches[..100]));

    xp.env = first;
    assert!(column(&xp.json(&status)["findings"], "code").contains(&"store_replaced".into()));
    xp.refuses("init", &["init --after-restore"]);
    [on_first, on_second].into_iter().for_each(Instance::stop);
    xp.ok(&init);
    let instance = xp.start();
    xp.play(&matches[200..]);
    xp.expect(&instance, &matches);
    xp.wait_until_well();
}
