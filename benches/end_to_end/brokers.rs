//! The longest pause of level-ups while one of three brokers is killed, frozen or restarted.

use std::time::Duration;

use crate::probes::Probes;
use crate::support::brokers::{FREEZE, KILL, RESTART, ThreeBrokers};

/// Longer than any client or broker takes to notice. The broker then stays away until level-ups have caught up.
const AWAY_FOR: Duration = Duration::from_secs(20);

/// Each figure covers one broker's going and its coming back.
pub fn run() {
    let cluster = ThreeBrokers::up(65, 12);
    let instances = cluster.xp.start_two();
    let mut probes = Probes::new(cluster.producer(), cluster.xp.topic("eu.match-end"), cluster.subscribe());
    probes.during(|| std::thread::sleep(Duration::from_secs(5)));
    for (name, fault) in [("frozen", FREEZE), ("killed", KILL), ("restarted", RESTART)] {
        let pauses = cluster.brokers.each_ref().map(|broker| {
            let going = probes.during(|| {
                broker.run(fault.begin);
                std::thread::sleep(AWAY_FOR);
            });
            going.max(probes.during(|| {
                broker.run(fault.end);
                cluster.wait_until_in_sync();
            }))
        });
        println!("  longest pause of level-ups, with each broker {name} in turn: {pauses:.1?} s");
    }
    probes.producer.flush();
    cluster.xp.expect(&instances[0], &probes.matches);
}
