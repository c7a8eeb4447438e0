//! What the commands need of their surroundings beyond the ports: opening the adapters, a socket, and signals.

use std::io;
use std::net::SocketAddr;

use anyhow::Result;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::cassandra::{Cassandra, Connection};
use crate::config::{Cluster, Config};
use crate::kafka::Kafka;
use crate::ports::{self, Call, Extents, Log, SchemaAdmin, Store};

/// The program runs on [`RealServers`]. Tests also run the same commands on the twins.
pub trait Backend: Send + Sync + 'static {
    type Log: Log;
    type Store: Store;
    type Admin: SchemaAdmin<Store = Self::Store>;

    /// Connects to nothing yet. Without a source, the cluster is the home.
    fn log(&self, cluster: &Cluster, name: &str, source: Option<&str>) -> ports::Result<Self::Log>;

    /// For a source that is read from the same cluster as `log`, and shares its clients.
    fn share_log(log: &Self::Log, source: &str) -> Self::Log;

    /// How many replicas a new topic gets.
    fn topic_replicas(log: &Self::Log) -> impl Call<u32>;

    /// Fails if the group may not be used.
    fn check_group(log: &Self::Log, group: &str, topic: &str) -> impl Call<()>;

    /// The extents that can be read without waiting for an open transaction.
    fn stable_extents(log: &Self::Log, topic: &str) -> impl Call<Extents>;

    fn open_store(&self, config: &Config) -> impl Call<Self::Store>;

    /// If the store does not open, also returns what is wrong with its settings, which may be the very reason.
    fn open_store_or_explain(&self, config: &Config)
    -> impl Future<Output = (ports::Result<Self::Store>, Vec<String>)>;

    fn open_admin(&self, config: &Config) -> impl Call<Self::Admin>;

    /// Fails unless Apply may write to this store.
    fn check_for_apply(store: &Self::Store, partitions: u32) -> impl Call<()>;

    fn listen(&self, address: SocketAddr) -> impl Future<Output = io::Result<TcpListener>>;

    /// A token that is cancelled when the process is asked to stop.
    fn stop_token(&self) -> Result<CancellationToken>;
}

/// Kafka, Cassandra and the operating system.
pub struct RealServers;

impl Backend for RealServers {
    type Log = Kafka;
    type Store = Cassandra;
    type Admin = Connection;

    fn log(&self, cluster: &Cluster, name: &str, source: Option<&str>) -> ports::Result<Kafka> {
        Kafka::new(cluster, name, source)
    }

    fn share_log(log: &Kafka, source: &str) -> Kafka {
        log.for_source(source)
    }

    async fn topic_replicas(log: &Kafka) -> ports::Result<u32> {
        log.replicas().await
    }

    async fn check_group(log: &Kafka, group: &str, topic: &str) -> ports::Result<()> {
        log.check_group(group, topic).await
    }

    async fn stable_extents(log: &Kafka, topic: &str) -> ports::Result<Extents> {
        log.stable_extents(topic).await
    }

    async fn open_store(&self, config: &Config) -> ports::Result<Cassandra> {
        Cassandra::open(Connection::open(&config.cassandra, &config.name).await?).await
    }

    async fn open_store_or_explain(&self, config: &Config) -> (ports::Result<Cassandra>, Vec<String>) {
        let connect = async {
            let db = Connection::open(&config.cassandra, &config.name).await?;
            Ok((db.concerns().await?, db))
        };
        match connect.await {
            Ok((concerns, db)) => match Cassandra::open(db).await {
                Ok(store) => (Ok(store), Vec::new()),
                failed => (failed, concerns),
            },
            Err(fault) => (Err(fault), Vec::new()),
        }
    }

    async fn open_admin(&self, config: &Config) -> ports::Result<Connection> {
        Connection::open(&config.cassandra, &config.name).await
    }

    async fn check_for_apply(store: &Cassandra, partitions: u32) -> ports::Result<()> {
        store.check_for_apply(partitions).await
    }

    async fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        TcpListener::bind(address).await
    }

    /// SIGTERM or SIGINT cancels it.
    fn stop_token(&self) -> Result<CancellationToken> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        tokio::spawn(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            tracing::info!("stopping");
            drop(guard);
        });
        Ok(stop)
    }
}
