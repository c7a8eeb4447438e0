//! Reading and writing many players at once, on top of the [`Store`](crate::ports::Store) port.

pub mod load;
pub mod requests;
