//! `init`, and the checks at start.

use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};

use crate::prelude::*;

#[test]
fn init_can_be_interrupted_repeated_and_run_twice_at_once() {
    let xp = Deployment::configured(&host(), TWO_SOURCES);
    let interrupted = Helper(xp.command("init").spawn().unwrap());
    wait_for("the keyspace", || {
        xp.cql("SELECT * FROM system_schema.keyspaces WHERE keyspace_name = '{name}'")
            .into_rows_result()
            .unwrap()
            .rows_num()
            == 1
    });
    drop(interrupted);
    xp.write("curve.csv", "level,xp_to_next\n1,7");
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| xp.ok("init --curve curve.csv"));
        }
    });
    let store_id = || {
        xp.cql("SELECT store_id FROM {name}.store").into_rows_result().unwrap().single_row::<(uuid::Uuid,)>().unwrap()
    };
    let before = store_id();
    assert_says(&text(&xp.run("init")), &["is ready", "replication_factor is 1, too low"]);
    assert_eq!(store_id(), before);
    assert_eq!(xp.json("curve history")["versions"].as_array().unwrap().len(), 1);
    assert_eq!(xp.ok("curve show --csv"), "level,xp_to_next\n1,7\n");
    xp.refuses("status", &["no instance is applying 4 of 4 partitions", "xpledger run"]);
}

#[test]
fn a_column_of_the_studios_own_is_accepted_and_any_other_schema_is_named() {
    let xp = Deployment::new();
    xp.cql("ALTER TABLE {name}.ledger ADD region text");
    let instance = xp.start();
    let matches = [win("m", "ana", 1)];
    xp.play(&matches);
    xp.expect(&instance, &matches);
    instance.stop();

    for (change, wanted) in [
        ("UPDATE {name}.store SET home_datacenter = 'mars' WHERE singleton = 0", "the home datacenter is mars"),
        ("ALTER TABLE {name}.ledger DROP mode", "does not fit the schema"),
        ("UPDATE {name}.store SET migrations[100] = 1 WHERE singleton = 0", "upgrade xpledger"),
        ("DELETE migrations FROM {name}.store WHERE singleton = 0", "older than schema version 13: run init"),
    ] {
        xp.cql(change);
        xp.refuses("run", &[wanted]);
    }
}

#[test]
fn topics_that_would_break_a_promise_stop_the_start_and_name_the_fix() {
    let xp = Deployment::new();
    let admin = admin(&xp.host);
    let topic = xp.topic("level-up");
    let refused = |wanted: &str| {
        wait_for("the change to be seen", || text(&xp.run("dead-letters list")).contains(wanted));
        xp.refuses("run", &[wanted]);
    };
    for (key, value, wanted) in
        [("cleanup.policy", "compact", "set cleanup.policy=delete"), ("retention.ms", "1000000", "set retention.ms=-1")]
    {
        block_on(admin.alter_configs(
            &[AlterConfig::new(ResourceSpecifier::Topic(&topic)).set(key, value)],
            &AdminOptions::new(),
        ))
        .unwrap();
        refused(wanted);
    }
    xp.delete_topic("level-up");
    xp.create_topic("level-up", 3, &[("retention.ms", "-1")]);
    refused("has 3 partitions, not 4");
}

#[test]
fn a_configuration_that_would_break_a_promise_is_named() {
    let xp = Deployment::configured(&host(), "");
    for (config, wanted) in [
        ("kafka.properties.acks = 1", "remove the Kafka property acks"),
        ("source = [{ properties = { 'isolation.level' = 'read_uncommitted' } }]", "aborted records would count"),
        ("kafka.properties.nonsense = 1", "the Kafka property nonsense is refused"),
        ("source = [{ topics = ['^{name}.*'] }]", "matches xpledger's own topic"),
        ("kafka.partition = 1", "kafka.partition"),
        ("cassandra.datacenter = 'mars'", "set cassandra.datacenter"),
    ] {
        xp.configure(config);
        xp.refuses("init", &[wanted]);
    }
    assert_eq!(xp.run("show").status.code(), Some(2));
}

#[test]
fn an_unreachable_server_is_named_and_the_service_waits_for_it() {
    // Ports of the test's own, which take a connection and never answer.
    let silent = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let [kafka, cassandra] = silent.each_ref().map(|port| port.local_addr().unwrap().to_string());
    let mut xp = Deployment::configured(&host(), TWO_SOURCES);
    xp.env.extend([("XPLEDGER_KAFKA__BROKERS", kafka.clone()), ("XPLEDGER_CASSANDRA__NODES", cassandra.clone())]);
    xp.write("grant.csv", "player,mini,xp\na,m,1");
    let send = format!("send '{}'", story("late.jsonl"));
    let kafkas = ["tail", "replay", "dead-letters list", "grant grant.csv --id g --reason r", &send]
        .map(|command| (command, kafka.as_str()));
    let others = [
        ("show ana", cassandra.as_str()),
        ("status", &cassandra),
        ("init", " at 127.0.0.1:"),
        ("verify", " at 127.0.0.1:"),
    ];
    std::thread::scope(|scope| {
        for (command, server) in kafkas.into_iter().chain(others) {
            let xp = &xp;
            scope.spawn(move || xp.refuses(command, &[server]));
        }
    });
    let instance = xp.start();
    assert_eq!(instance.get("/readyz"), (503, json!({ "ok": false, "missing": ["cassandra", "kafka"] })));
    assert_eq!((instance.get("/healthz").0, instance.get("/v1/players/ana").0), (200, 503));
    instance.stop();
}

#[test]
fn init_refuses_more_replicas_than_there_are_nodes() {
    let xp = Deployment::configured(&host(), &format!("cassandra.replication_factor = 3\n{TWO_SOURCES}"));
    xp.refuses("init", &["cassandra.replication_factor is 3, more than the 1 node(s) of datacenter1"]);
}
