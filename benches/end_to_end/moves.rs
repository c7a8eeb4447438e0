//! How long level-ups pause for a repartition, and for the loss of the home region.

use std::time::{Duration, Instant};

use crate::probes::Probes;
use crate::support::clients::Producer;
use crate::support::deployment::Deployment;
use crate::support::model::{DAY, MONDAY, season, win};
use crate::support::regions;
use crate::support::servers::{host, wait_for};

pub fn repartition() {
    let xp = Deployment::on(&host());
    let instances = xp.start_two();
    // So that one subscriber sees them all. The instances leave them empty until the repartition.
    xp.add_partitions("level-up", 8);
    let mut probes = Probes::new(Producer::new(&xp.host), xp.topic("eu.match-end"), xp.subscribe());
    probes.during(|| std::thread::sleep(Duration::from_secs(5)));
    let pauses = [6, 9, 12].map(|count| {
        probes.during(|| {
            xp.ok(&format!("repartition {count}"));
            // Until Route has heard of it too.
            std::thread::sleep(Duration::from_secs(10));
        })
    });
    println!("  longest pause of level-ups, from 4 partitions to 6, 9 and 12: {pauses:.1?} s");
    probes.producer.flush();
    xp.expect(&instances[0], &probes.matches);
}

/// The ledger is filled through the source of the region that is lost, as if that were long ago.
pub fn take_over() {
    for matches in [1_000, 100_000] {
        let [eu, us] = regions::two(72);
        let instance = eu.xp.start();
        for some in season("p", matches, matches / 2, MONDAY..MONDAY + 30 * DAY).chunks(20_000) {
            eu.xp.play(some);
            eu.xp.settle();
        }
        wait_for("the standby to be in step", || eu.standby_behind() == Some(0.0));
        drop(instance);
        eu.stack.run("kill");
        Producer::new(&us.stack.host).play(&us.source(), &[win("waiting", "newcomer", 1)]);

        let started = Instant::now();
        us.xp.ok("init --take-over");
        let command = started.elapsed();
        let _instance = us.xp.start();
        let mut level_ups = us.xp.subscribe();
        wait_for("the level-up", || {
            level_ups.count() > 0 && level_ups.level_ups().iter().any(|up| up.source_id == "waiting")
        });
        println!(
            "  {} entries: the command takes {command:.1?}, and the first level-up {:.1?}",
            matches * 6,
            started.elapsed()
        );
    }
}
