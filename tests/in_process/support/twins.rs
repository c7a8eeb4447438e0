//! The twins as the backend of a command.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use xpledger::cli::Backend;
use xpledger::config::{Cluster, Config};
use xpledger::memory::Memory;
use xpledger::ports::{Extents, Log, Result, SchemaAdmin};

use super::log::TwinLog;

/// What one process has of the twins. Every source is in the home cluster.
#[derive(Clone)]
pub struct Twins {
    pub log: TwinLog,
    pub store: Memory,
    pub stop: CancellationToken,
    /// Set when the process listens.
    pub address: Arc<OnceLock<SocketAddr>>,
}

impl Backend for Twins {
    type Log = TwinLog;
    type Store = Memory;
    type Admin = NoSchema;

    fn log(&self, _: &Cluster, _: &str, _: Option<&str>) -> Result<TwinLog> {
        Ok(self.log.clone())
    }

    fn share_log(log: &TwinLog, _: &str) -> TwinLog {
        log.clone()
    }

    async fn topic_replicas(_: &TwinLog) -> Result<u32> {
        Ok(1)
    }

    async fn check_group(_: &TwinLog, _: &str, _: &str) -> Result<()> {
        Ok(())
    }

    async fn stable_extents(log: &TwinLog, topic: &str) -> Result<Extents> {
        let mut extents = log.extents(&[topic.to_owned()]).await?;
        for (partition, first_open, _) in log.open_transactions(&extents).await? {
            extents.entry(partition).and_modify(|extent| extent.end = first_open);
        }
        Ok(extents)
    }

    async fn open_store(&self, _: &Config) -> Result<Memory> {
        Ok(self.store.clone())
    }

    async fn open_store_or_explain(&self, _: &Config) -> (Result<Memory>, Vec<String>) {
        (Ok(self.store.clone()), Vec::new())
    }

    async fn open_admin(&self, _: &Config) -> Result<NoSchema> {
        Ok(NoSchema(self.store.clone()))
    }

    async fn check_for_apply(_: &Memory, _: u32) -> Result<()> {
        Ok(())
    }

    /// On loopback, whatever the configuration says.
    async fn listen(&self, _: SocketAddr) -> io::Result<TcpListener> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        self.address.set(listener.local_addr()?).unwrap();
        Ok(listener)
    }

    fn stop_token(&self) -> anyhow::Result<CancellationToken> {
        Ok(self.stop.clone())
    }
}

/// The twin's tables are always there, on one node of a datacenter that has no name.
pub struct NoSchema(Memory);

impl SchemaAdmin for NoSchema {
    type Store = Memory;

    fn datacenter(&self) -> &str {
        ""
    }

    fn local_nodes(&self) -> u32 {
        1
    }

    async fn has_local_replicas(&self) -> Result<bool> {
        Ok(true)
    }

    async fn create_keyspace(&self, _: u32) -> Result<()> {
        Ok(())
    }

    async fn concerns(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn migrate_and_open(self, _: u32) -> Result<Memory> {
        Ok(self.0)
    }
}
