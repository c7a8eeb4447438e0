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
mod corrections;
mod crashes;
mod curves;
mod datacenters;
mod demo;
mod designers;
mod erased;
mod examples;
mod export;
mod faults;
mod foreign;
mod frozen;
mod gaps;
mod guards;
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
mod upgrades;
mod verify;

mod prelude {
    pub use prost::Message as _;
    pub use serde_json::{Value, json};

    pub use crate::support::clients::*;
    pub use crate::support::deployment::*;
    pub use crate::support::model::*;
    pub use crate::support::servers::*;
    pub use crate::support::staff::*;
    pub use crate::support::v1::*;

    /// A process that ends with the test.
    pub struct Helper(pub std::process::Child);

    impl Drop for Helper {
        fn drop(&mut self) {
            self.0.kill().ok();
            self.0.wait().ok();
        }
    }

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

    /// The commands in a section of `docs/runbooks.md`, all of which the test must use.
    /// Those of xpledger come without the program's name.
    pub fn runbook<const N: usize>(heading: &str) -> [String; N] {
        let page = std::fs::read_to_string(root().join("docs/runbooks.md")).unwrap();
        let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().trim());
        let commands = blocks.flat_map(str::lines).map(|line| line.trim().trim_start_matches("xpledger "));
        commands.map(String::from).collect::<Vec<_>>().try_into().unwrap()
    }

    pub fn story(file: &str) -> String {
        root().join("schemas/examples/story").join(file).display().to_string()
    }
}
