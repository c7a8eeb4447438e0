//! What a player may ask of a studio: to be erased, to know what remains, and to have a copy of their data.

mod access;
pub mod copy;
pub mod erase;
pub mod erased;
pub mod progress;
pub mod remains;
pub mod sweep;
