//! The control plane: what every part of a deployment must agree on, and how each hears of a change.

pub mod curves;
pub mod durable;
pub mod erasures;
pub mod follow;
pub mod held;
mod home;
pub mod journal;
pub mod letters;
pub mod mirror;
pub mod progress;
pub mod standby;
pub mod watcher;

pub use follow::read_whole;
pub use home::{Home, TopologyHistory};
pub use watcher::Watcher;
