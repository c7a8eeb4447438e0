//! Apply: takes the by-player topic into the store, and announces the levels that it reaches.
//!
//! Read `member` for the life of an assignment: `start` recovers, and `assignment` then polls batches. Each batch
//! goes through `applier`, which writes Cassandra, and then through `announce`, which commits to Kafka. What an
//! owner may do with a partition depends on that `partition`'s state.

mod announce;
mod applier;
mod assignment;
mod batch;
mod budget;
mod cache;
mod control_state;
mod heard;
mod kept_cache;
pub mod marks;
mod member;
mod outbox;
mod outputs;
pub mod owner;
mod partition;
mod progress;
pub mod recover;
mod regroup;
mod replaced;
mod rewind;
mod start;

pub use batch::leave_out_erased;
pub use member::Apply;
pub use partition::progress_walk;
