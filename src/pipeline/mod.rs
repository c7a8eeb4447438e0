//! The order of effects, generic over [`ports`], so that the simulator runs this very code.
//!
//! [`route`] gives each player one [`owner`]. For each assignment the owner first [`recover`]s, and
//! then passes every batch through [`apply`] (Cassandra) and [`announce`] (Kafka). What it may do
//! with a partition depends on that [`partition`]'s state, and on the gaps in the [`journal`].

mod announce;
mod apply;
mod assignment;
mod batch;
mod budget;
mod cache;
pub mod curves;
pub mod durable;
pub mod erasures;
mod follow;
pub mod held;
mod home;
pub mod journal;
pub mod letters;
pub mod load;
pub mod lockstep;
pub mod marks;
pub mod membership;
mod names;
mod outbox;
mod outlook;
pub mod owner;
pub mod pack;
mod partition;
pub mod poller;
pub mod ports;
pub mod recover;
mod regroup;
pub mod requests;
pub mod retry;
mod rewind;
pub mod route;
pub mod standby;

use std::time::Duration;

pub use batch::leave_out_erased;
pub use follow::read_whole;
pub use home::{Home, Past};
pub use names::Names;

const IDLE_WAIT: Duration = Duration::from_millis(500);

/// How long a poll waits for records. Offsets and checkpoints are saved as soon as a poll finds
/// nothing, and commands wait for them, so the poll after a busy one is short.
fn poll_wait(busy: bool) -> Duration {
    if busy { Duration::from_millis(100) } else { IDLE_WAIT }
}
