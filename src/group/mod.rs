//! Being a member of a Kafka consumer group, which Route and Apply both are.

pub mod membership;
pub mod poller;

use std::time::Duration;

pub const IDLE_WAIT: Duration = Duration::from_millis(500);

/// How long a poll waits for records. Offsets and checkpoints are saved as soon as a poll finds
/// nothing, and commands wait for them, so the poll after a busy one is short.
pub fn poll_wait(busy: bool) -> Duration {
    if busy { Duration::from_millis(100) } else { IDLE_WAIT }
}
