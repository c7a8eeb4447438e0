//! The [`Store`](crate::ports::Store) port on Cassandra, and the only user of the driver. Each table has a file.

mod activity;
mod checkpoints;
mod connection;
mod curves;
mod ended_sessions;
mod erasures;
mod errors;
mod grants;
mod identity;
mod journal;
mod last_events;
mod ledger;
mod ledger_row;
mod letters;
mod nodes;
mod notices;
mod outbox;
mod replication;
mod schema;
mod schema_admin;
mod session;
mod source_offsets;
mod standby;
mod store;
mod sums;
mod timestamps;
mod traffic;
mod tunnels;

pub use connection::Connection;
pub use store::Cassandra;
