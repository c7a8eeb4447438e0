//! One of three brokers fails, each in turn, under load.

use crate::prelude::*;
use crate::support::brokers::{FREEZE, Fault, KILL, RESTART, ThreeBrokers};

fn nothing_is_lost_or_repeated(fault: Fault) {
    let cluster = ThreeBrokers::up(61, PARTITIONS);
    let xp = &cluster.xp;
    let topic = cluster.xp.topic("eu.match-end");
    let instances = xp.start_two();
    let load = Load::through(cluster.producer(), &topic);
    let producer = cluster.producer();
    let mut level_ups = cluster.subscribe();
    let mut matches = Vec::new();
    for broker in &cluster.brokers {
        more(&mut level_ups);
        broker.run(fault.begin);
        // New players in every partition reach a level while the broker is still away.
        let tag = format!("without-{}-", broker.host);
        let probes: Vec<_> = (0..40).map(|number| format!("{tag}{number}")).map(|id| win(&id, &id, 1)).collect();
        producer.play(&topic, &probes);
        let mut read = 0;
        let mut arrived = 0;
        wait_for(&format!("level-ups after `{}` at {}", fault.begin, broker.host), || {
            let from = std::mem::replace(&mut read, level_ups.count());
            let new = level_ups.records[from..].iter().map(level_up);
            arrived += new.filter(|level_up| level_up.source_id.starts_with(&tag)).count();
            arrived >= probes.len()
        });
        matches.extend(probes);
        broker.run(fault.end);
        cluster.wait_until_in_sync();
    }
    matches.extend(load.stop());
    xp.expect(&instances[0], &matches);
    // No dead letter, and nothing to change in the topics that `init` made.
    xp.wait_until_well();
}

#[test]
#[ignore = "slow"]
fn each_of_three_brokers_is_killed() {
    nothing_is_lost_or_repeated(KILL);
}

#[test]
#[ignore = "slow"]
fn each_of_three_brokers_is_frozen() {
    nothing_is_lost_or_repeated(FREEZE);
}

#[test]
#[ignore = "slow"]
fn each_of_three_brokers_is_restarted() {
    nothing_is_lost_or_repeated(RESTART);
}
