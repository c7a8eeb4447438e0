//! The built program on real Kafka and Cassandra. A test fails if they are not up.
//! Those marked `ignore` are the slow suites of `scripts/test --long`.

mod bad_input;
mod compatibility;
mod datacenters;
mod demo;
mod designers;
mod examples;
mod faults;
mod http;
mod install;
mod main_job;
mod monitoring;
mod outages;
mod runbooks;
mod security;
mod start;
#[path = "../support/mod.rs"]
mod support;

mod prelude {
    pub use prost::Message as _;
    pub use serde_json::{Value, json};

    pub use crate::support::clients::*;
    pub use crate::support::deployment::*;
    pub use crate::support::model::*;
    pub use crate::support::servers::*;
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

    pub fn story(file: &str) -> String {
        root().join("schemas/examples/story").join(file).display().to_string()
    }
}
