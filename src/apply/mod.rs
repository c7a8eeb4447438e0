//! Apply: takes the by-player topic into the store, and announces the levels that it reaches.
//!
//! For each assignment an [`owner`] first [`recover`]s, and then passes every batch through [`applier`]
//! (Cassandra) and [`announce`] (Kafka). What it may do with a partition depends on that [`partition`]'s state.

mod announce;
mod applier;
mod assignment;
mod batch;
mod budget;
mod cache;
mod control_state;
pub mod marks;
mod outbox;
pub mod owner;
mod partition;
pub mod recover;
mod regroup;
mod rewind;

pub use batch::leave_out_erased;
