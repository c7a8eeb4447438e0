//! What people and game servers ask for, generic over the same ports as the pipeline.
//! Only a player's owner writes their ledger, sums and marks, so a use case changes those by sending the owner a
//! record. Other tables are written directly. A change has a `plan` and an `execute`, as in [`skip`].

pub mod activity;
mod author;
pub mod curve;
pub mod dead_letters;
mod deployment;
mod error;
pub mod export;
pub mod grant;
pub mod history;
pub mod init;
pub mod level_ups;
pub mod owners;
pub mod players;
pub mod privacy;
pub mod read;
pub mod regions;
pub mod repartition;
pub mod replay;
pub mod rollup;
pub mod scan;
pub mod send;
pub mod skip;
mod snapshot;
pub mod source_offsets;
pub mod standby;
pub mod standby_repair;
pub mod status;
pub mod timeline;
mod topics;
pub mod traffic;
pub mod verify;
pub mod wait;
pub mod words;

pub use author::{Author, IfUnrecorded};
pub use deployment::Deployment;
pub use error::{ErrorKind, Remedy, UseCaseError};

use crate::retry::RetryPolicy;
use crate::store::load::Loader;

/// Hears how long work is going: what it is doing, and the share of that which is done.
pub type OnProgress<'a> = &'a (dyn Fn(&'static str, f64) + Sync);

pub fn loader<S>(store: &S) -> Loader<'_, S> {
    Loader { store, retry_policy: RetryPolicy::BRIEF }
}
