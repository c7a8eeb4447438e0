//! The [`SchemaAdmin`] port on Cassandra.

use super::connection::Connection;
use super::store::Cassandra;
use crate::ports::{Result, SchemaAdmin};
use crate::retry::RetryPolicy;

impl SchemaAdmin for Connection {
    type Store = Cassandra;

    fn datacenter(&self) -> &str {
        &self.datacenter
    }

    fn local_nodes(&self) -> u32 {
        Connection::local_nodes(self)
    }

    async fn has_local_replicas(&self) -> Result<bool> {
        Connection::has_local_replicas(self).await
    }

    async fn create_keyspace(&self, replicas: u32) -> Result<()> {
        Connection::create_keyspace(self, replicas).await
    }

    async fn concerns(&self) -> Result<Vec<String>> {
        Connection::concerns(self).await
    }

    async fn migrate_and_open(self, replicas: u32) -> Result<Cassandra> {
        self.migrate(replicas).await?;
        RetryPolicy::BRIEF.retry(|| Cassandra::open(self.clone())).await
    }
}
