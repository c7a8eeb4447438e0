//! Grants, imports, adjustments and undos.
//!
//! The use cases are in [`give`], [`correction`] and [`past`]. The grants topic is the record of what was sent.
//! Cassandra has two indexes of it: [`index`] says which ids are used, and [`locations`] where each message is.

pub mod audit;
pub mod carry;
pub mod catalog;
pub mod correction;
mod digest;
pub mod doubts;
pub mod effect;
mod error;
pub mod give;
pub mod index;
pub mod locations;
pub mod messages;
mod model;
mod overlap;
pub mod past;
pub mod plan_token;
pub mod refusals;
mod send;
pub mod summary;

pub use error::GrantError;
pub use model::{Amount, Amounts, Grant, Paid, Purpose, Terms, check_size};
pub use send::{Earlier, find, send};
