//! The built program on real Kafka and Cassandra. A test fails if they are not up.
//! Those marked `ignore` are the slow suites of `scripts/test --long`.

mod access;
mod attribution;
mod audit;
mod bad_input;
mod brokers;
mod cassandra;
mod compatibility;
mod console;
mod crashes;
mod curves;
mod datacenters;
mod designers;
mod examples;
mod export;
mod faults;
mod foreign;
mod frozen;
mod gaps;
mod generated;
mod http;
mod install;
mod limits;
mod main_job;
mod match_screen;
mod monitoring;
mod moves;
mod oauth;
mod outages;
mod privacy;
mod recreated;
mod repartition;
mod restores;
mod rewards;
mod runbooks;
mod scale;
mod security;
mod settings;
mod sources;
mod staff;
mod stalls;
mod standbys;
mod start;
#[path = "../support/mod.rs"]
mod support;
mod tutorial;
mod upgrades;
mod verify;

mod prelude {
    pub use prost::Message as _;
    pub use serde_json::{Value, json};

    pub use crate::support::clients::*;
    pub use crate::support::deployment::*;
    pub use crate::support::model::*;
    pub use crate::support::repository::*;
    pub use crate::support::servers::*;
    pub use crate::support::staff::*;
    pub use crate::support::v1::*;

    /// Waits until level-ups are flowing.
    pub fn more(level_ups: &mut Subscriber) {
        let before = level_ups.count();
        wait_for("more level-ups", || level_ups.count() > before + 100);
    }

    /// Starts a load, and waits until its level-ups are flowing.
    pub fn under_load(xp: &Deployment) -> (Load, Subscriber) {
        let load = Load::start(&xp.host, &xp.topic("eu.match-end"));
        let mut level_ups = xp.subscribe();
        more(&mut level_ups);
        (load, level_ups)
    }

    pub fn takes_over(instance: &Instance) {
        wait_for("the takeover", || instance.metric("xpledger_owned_partitions") == f64::from(PARTITIONS));
    }
}
