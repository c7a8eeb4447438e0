//! Commands, routes and pages, run in this process on the twins of Kafka and Cassandra. No server is needed.
//!
//! Tests drive them as a user does, by command lines and HTTP requests. What depends on a real server, or on a
//! process of its own (its signals, limits, metrics and log), is in `tests/integration`.

mod access;
mod activity;
mod browser;
mod clients;
mod commands;
mod corrections;
mod curves;
mod demo;
mod erased;
mod guards;
mod http;
mod manual;
mod seasons;
mod support;

mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::support::deployment::*;
    pub use crate::support::model::*;
    pub use crate::support::repository::*;
    pub use crate::support::requests::request;
    pub use crate::support::staff::*;
    pub use crate::support::v1::*;
    pub use crate::support::wait::*;
}
