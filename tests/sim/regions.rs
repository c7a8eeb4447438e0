//! Two regions, each with a Kafka cluster, a source and a datacenter of one keyspace.

use std::sync::atomic::Ordering::Relaxed;

use xpledger::curves::Curve;

use super::link::Weather;
use super::wire::Wire;
use super::world::World;

/// The home after `init`, and its standby, whose instances are off.
pub async fn two(seed: u64, first: &[i64]) -> (World, World) {
    let weather = Weather::new(seed);
    let wire = Wire::new(seed);
    let mut eu = World::bare(weather.clone(), "eu");
    let mut us = World::bare(weather, "us");
    us.broker.get().number = 1;
    eu.sources.push(("us", us.broker.clone(), Some(wire.clone())));
    us.sources.insert(0, ("eu", eu.broker.clone(), Some(wire.clone())));
    eu.keyspace.standby = Some(("us", us.keyspace.memory.clone(), wire.clone()));
    us.keyspace.standby = Some(("eu", eu.keyspace.memory.clone(), wire));
    us.erased = eu.erased.clone();
    us.errors = eu.errors.clone();
    us.keyspace.dropped = eu.keyspace.dropped.clone();
    us.switch(false);
    eu.init(Curve::new(first).unwrap(), false).await;
    (eu, us)
}

impl World {
    pub fn wire(&self) -> &Wire {
        &self.keyspace.standby.as_ref().unwrap().2
    }

    pub fn switch(&self, on: bool) {
        self.is_off.store(!on, Relaxed);
        if !on {
            self.kill_instances();
        }
    }
}
