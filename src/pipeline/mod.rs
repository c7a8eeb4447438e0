//! The order of effects, generic over [`ports`], so that the simulator runs this very code.
//!
//! [`route`] gives each player one owner. That [`owner`] first [`recover`]s, and then passes every
//! batch through [`apply`] (Cassandra) and [`announce`] (Kafka).

mod announce;
mod apply;
mod batch;
mod cache;
pub mod curves;
mod home;
pub mod load;
pub mod lockstep;
pub mod owner;
pub mod ports;
pub mod recover;
pub mod requests;
pub mod retry;
pub mod route;

use std::time::Duration;

pub use home::{Home, Names};

const IDLE_WAIT: Duration = Duration::from_millis(500);

/// A loop that has just had work comes round again soon, to record that it has come to rest.
fn poll_wait(busy: bool) -> Duration {
    if busy { Duration::from_millis(100) } else { IDLE_WAIT }
}
