//! The program's own backend, with the mock broker in place of Kafka. The demo brings its store itself.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::cassandra::{Cassandra, Connection};
use crate::cli::backend::{Backend, RealServers};
use crate::config::{Cluster, Config};
use crate::kafka::MockLog;
use crate::ports::{Extents, Result};

pub struct OnMockBroker;

impl Backend for OnMockBroker {
    type Log = MockLog;
    type Store = Cassandra;
    type Admin = Connection;

    fn log(&self, cluster: &Cluster, name: &str, source: Option<&str>) -> Result<MockLog> {
        RealServers.log(cluster, name, source).map(MockLog)
    }

    fn share_log(log: &MockLog, source: &str) -> MockLog {
        MockLog(RealServers::share_log(&log.0, source))
    }

    async fn topic_replicas(log: &MockLog) -> Result<u32> {
        RealServers::topic_replicas(&log.0).await
    }

    async fn check_group(log: &MockLog, group: &str, topic: &str) -> Result<()> {
        RealServers::check_group(&log.0, group, topic).await
    }

    async fn stable_extents(log: &MockLog, topic: &str) -> Result<Extents> {
        RealServers::stable_extents(&log.0, topic).await
    }

    async fn open_store(&self, config: &Config) -> Result<Cassandra> {
        RealServers.open_store(config).await
    }

    async fn open_store_or_explain(&self, config: &Config) -> (Result<Cassandra>, Vec<String>) {
        RealServers.open_store_or_explain(config).await
    }

    async fn open_admin(&self, config: &Config) -> Result<Connection> {
        RealServers.open_admin(config).await
    }

    async fn check_for_apply(store: &Cassandra, partitions: u32) -> Result<()> {
        RealServers::check_for_apply(store, partitions).await
    }

    async fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        RealServers.listen(address).await
    }

    fn stop_token(&self) -> anyhow::Result<CancellationToken> {
        RealServers.stop_token()
    }
}
