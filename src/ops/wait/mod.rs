//! Waiting for the running instances to get through what has been sent.

mod countdown;
mod owners;
mod route;
mod whole;

pub use countdown::{Stuck, remaining};
pub use owners::{applied, applied_or_stuck, marked, recovered, walked};
pub use route::routed;
pub use whole::{WholeStore, still_whole, whole_store, whole_totals};
