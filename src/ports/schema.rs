//! What `init` needs of Cassandra before there is a [`Store`] to open.

use super::{Result, Store};

/// A connection to a cluster on which the keyspace may be missing, or may have an older schema.
pub trait SchemaAdmin {
    type Store: Store;

    fn datacenter(&self) -> &str;

    /// How many nodes that datacenter has.
    fn local_nodes(&self) -> u32;

    /// Whether the keyspace exists, and is replicated to that datacenter.
    fn has_local_replicas(&self) -> impl Future<Output = Result<bool>>;

    /// Leaves a keyspace that exists as it is.
    fn create_keyspace(&self, replicas: u32) -> impl Future<Output = Result<()>>;

    /// What is unsafe about the keyspace's settings.
    fn concerns(&self) -> impl Future<Output = Result<Vec<String>>>;

    /// Brings the tables up to date, and opens them. It refuses to migrate while an owner is running.
    fn migrate_and_open(self, replicas: u32) -> impl Future<Output = Result<Self::Store>>;
}
