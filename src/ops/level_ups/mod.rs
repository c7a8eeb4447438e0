//! What people do with level-ups: look at the latest, pause and resume them, and revoke them.

pub mod cutover;
mod latest;
pub mod pause;
pub mod resume;
pub mod revoke;

pub use latest::{LevelUpQuery, LevelUps, latest};
