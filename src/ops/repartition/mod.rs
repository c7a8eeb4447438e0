//! More partitions for the by-player and level-up topics.

mod gap;
mod raise;

pub use gap::close_gap;
pub use raise::{RepartitionError, RepartitionPlan, execute, plan};
