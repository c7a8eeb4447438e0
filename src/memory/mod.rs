//! The [`Store`](crate::ports::Store) port in memory, for the demo and for tests. Nothing outlives the process.

mod activity;
mod checkpoints;
mod copies;
mod grants;
mod keyspace;
mod ledger;
mod letters;
mod tables;

pub use tables::{Memory, Tables};
