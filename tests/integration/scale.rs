//! The most sources and the most partitions that a configuration may have.

use crate::prelude::*;

/// On a broker of its own, which is quicker to wipe than to clear of so many partitions.
fn deployment(stack: &Stack, partitions: i32, config: &str) -> Deployment {
    stack.run("up kafka");
    let mut xp = Deployment::configured(&stack.host, config);
    xp.env.extend([("XPLEDGER_KAFKA__PARTITIONS", partitions.to_string()), ("XPLEDGER_CASSANDRA__NODES", host())]);
    xp
}

#[test]
#[ignore = "slow"]
fn a_hundred_sources_on_one_cluster_cost_one_client_each() {
    let stack = Stack::at(57, &[]);
    let xp = deployment(&stack, 1, &(0..100).map(|dc| format!("[[source]]\nname = 'dc{dc}'\n")).collect::<String>());
    xp.ok("init");
    let instance = xp.start();
    let producer = Producer::new(&xp.host);
    let matches: Vec<_> = (0..100).map(|dc| win(&format!("m-{dc}"), "ana", 1)).collect();
    for (dc, game) in matches.iter().enumerate() {
        producer.queue(&xp.topic(&format!("dc{dc}.match-end")), game);
    }
    producer.flush();
    instance.reaches(&totals(&matches));
    xp.expect(&instance, &matches);

    // Each of librdkafka's clients has one thread of this name.
    let threads = std::fs::read_dir(format!("/proc/{}/task", instance.process.id())).unwrap();
    let names: Vec<_> = threads.flatten().flat_map(|task| std::fs::read_to_string(task.path().join("comm"))).collect();
    let clients = names.iter().filter(|name| name.trim() == "rdk:main").count();
    println!("{} threads, of {clients} clients", names.len());
    assert!((100..=110).contains(&clients), "{clients} clients");
    instance.stop();
    remove(&host(), &xp.name);
}

#[test]
#[ignore = "slow"]
fn init_waits_for_the_leaders_of_1024_partitions() {
    // Five topics have that many, which is more than the heap of the tests' usual broker holds.
    let stack = Stack::at(58, &[("STACK_PROFILE", "bench")]);
    let xp = deployment(&stack, 1024, "source = [{ name = 'eu' }]");
    let init = xp.run("init");
    assert!(init.status.success() && !text(&init).contains("not checked"), "{}", text(&init));
    assert_eq!(["by-player", "level-up", "eu.match-end"].map(|topic| xp.partitions_of(topic)), [1024; 3]);
    let instance = xp.start();
    let matches = season("p", 200, 100, MONDAY..MONDAY + DAY);
    xp.play(&matches);
    instance.reaches(&totals(&matches));
    xp.expect(&instance, &matches);
    remove(&host(), &xp.name);
}
