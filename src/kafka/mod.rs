//! The [`Log`](crate::ports::Log) port on librdkafka, and the only user of it.

mod admin;
mod client;
mod cluster;
mod concerns;
mod context;
mod epochs;
mod errors;
mod headers;
mod log;
mod member;
mod mock;
mod native;
mod offsets;
mod open_transaction;
mod retention;
mod scan;
mod settings;
mod transaction;

pub use cluster::Kafka;
pub use mock::{Mock, MockLog};
