//! The [`Log`] port on librdkafka, and the only user of it.

mod admin;
mod client;
mod concerns;
mod context;
mod epochs;
mod headers;
mod member;
mod mock;
mod native;
mod offsets;
mod open_transaction;
mod retention;
mod scan;
mod settings;
mod transaction;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use client::{Client, Reader, WeakReader};
use context::{Context, Trouble};
use futures::future::join_all;
pub use mock::Mock;
use parking_lot::Mutex;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use settings::{Role, Settings};

use crate::config::Cluster;
use crate::ports::{
    Extents, Fault, Log, Names, Offset, Offsets, Outgoing, Result, Server, TopicEpochs, TopicIds, TopicPartition,
};
use crate::primitives::Time;
use crate::telemetry;

/// For one request, from a command that must not hang.
const TIMEOUT: Duration = Duration::from_secs(6);

/// One cluster. Clients are made when they are first needed, and all but a group's members are shared.
/// The second field is the source that this handle's members read; `None` for Apply.
#[derive(Clone)]
pub struct Kafka(Arc<Shared>, Option<String>);

struct Shared {
    settings: Settings,
    /// For topics that are created.
    replicas: Option<u32>,
    retention: Option<Duration>,
    is_mock: bool,
    trouble: Arc<Trouble>,
    /// The brokers to ask for topic ids. The first is asked for as long as it answers.
    describers: Mutex<Vec<i32>>,
    epochs: epochs::RecentEpochs,
    /// Shared by all who need it at one time, and closed after the last.
    admin: Mutex<Weak<admin::Admin>>,
    producer: Mutex<Option<FutureProducer<Context>>>,
    /// For questions about a group, or with `None` about topics. There is at most one for each source, and three more.
    query_clients: Mutex<BTreeMap<Option<String>, Reader>>,
    /// Each member answers questions about its own group. That saves a client for each source, and after a broker
    /// has failed, a member knows the group's new coordinator while an idle client would wait for the old one.
    members: Mutex<BTreeMap<String, WeakReader>>,
}

impl Kafka {
    /// Without a source, it is the home cluster.
    pub fn new(cluster: &Cluster, name: &str, source: Option<&str>) -> Result<Self> {
        let settings =
            if source.is_none() { Settings::for_home(cluster, name)? } else { Settings::new(cluster, name)? };
        let shared = Shared {
            settings,
            replicas: cluster.replication_factor,
            retention: cluster.retention,
            is_mock: cluster.is_mock,
            trouble: Arc::default(),
            describers: Mutex::default(),
            epochs: epochs::RecentEpochs::default(),
            admin: Mutex::default(),
            producer: Mutex::default(),
            query_clients: Mutex::default(),
            members: Mutex::default(),
        };
        Ok(Self(Arc::new(shared), source.map(str::to_owned)))
    }

    /// The same cluster and the same clients, for a source that is read from it.
    pub fn for_source(&self, source: &str) -> Self {
        Self(self.0.clone(), Some(source.to_owned()))
    }

    fn source(&self) -> Option<&str> {
        self.1.as_deref()
    }

    fn context(&self) -> Context {
        Context::new(&self.0.settings.brokers, self.1.clone(), self.0.trouble.clone())
    }

    fn reader(&self, role: Role<'_>) -> Result<Reader> {
        Ok(Arc::new(Client::new(self.0.settings.create(role, self.context())?)))
    }

    fn fault(&self, error: impl std::fmt::Display) -> Fault {
        let cause = self.0.trouble.explain(&error.to_string());
        Fault::Unavailable(Server::Kafka, format!("Kafka at {}: {cause}", self.0.settings.brokers))
    }

    /// Sorts an error into one that passes and one that never will. `said` is what to say of it.
    fn failed(&self, error: &KafkaError, said: impl std::fmt::Display) -> Fault {
        use RDKafkaErrorCode as Code;
        let code =
            if let KafkaError::Transaction(error) = error { Some(error.code()) } else { error.rdkafka_error_code() };
        let fix = match code {
            Some(Code::InvalidTimestamp) => "this machine's clock is far from the broker's, so set it right",
            Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => "raise the topic's max.message.bytes",
            // When one record of a batch has a bad timestamp, the others fail with this.
            Some(Code::InvalidRecord) => "check this machine's clock, and that the topic is not compacted",
            Some(
                Code::TopicAuthorizationFailed
                | Code::GroupAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::TransactionalIdAuthorizationFailed,
            ) => "the Kafka user lacks a permission",
            _ => return self.fault(said),
        };
        Fault::Refused(format!("Kafka at {}: {said}: {fix}", self.0.settings.brokers))
    }

    /// Runs a call that blocks on a thread that may.
    async fn blocking<T: Send + 'static>(&self, call: impl FnOnce(&Self) -> Result<T> + Send + 'static) -> Result<T> {
        let kafka = self.clone();
        tokio::task::spawn_blocking(move || call(&kafka)).await.map_err(|error| self.fault(error))?
    }

    fn producer(&self) -> Result<FutureProducer<Context>> {
        let mut slot = self.0.producer.lock();
        let producer = match slot.take().filter(|producer| producer.client().fatal_error().is_none()) {
            Some(producer) => producer,
            None => self.0.settings.create(Role::Producer, self.context())?,
        };
        Ok(slot.insert(producer).clone())
    }
}

impl Log for Kafka {
    type Member = member::GroupMember;
    type Scan = scan::TopicScan;
    type Transactor = transaction::Transactions;

    async fn send(&self, records: &[Outgoing]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let producer = self.producer()?;
        let started = Instant::now();
        let mut deliveries = Vec::with_capacity(records.len());
        for record in records {
            let mut outgoing =
                FutureRecord::to(&record.partition.topic).partition(record.partition.number).payload(&record.value);
            outgoing.key = Some(record.key.as_str()).filter(|key| !key.is_empty());
            let add = |headers: OwnedHeaders, (key, value): &(String, String)| {
                headers.insert(Header { key, value: Some(value) })
            };
            outgoing.headers =
                (!record.headers.is_empty()).then(|| record.headers.iter().fold(OwnedHeaders::new(), add));
            deliveries.push(producer.send(outgoing, TIMEOUT));
        }
        for (record, delivery) in records.iter().zip(join_all(deliveries).await) {
            delivery
                .map_err(|(error, _)| self.failed(&error, format_args!("writing to {}: {error}", record.partition)))?;
        }
        telemetry::request("kafka", "send", started.elapsed());
        Ok(())
    }

    async fn extents(&self, topics: &[String]) -> Result<Extents> {
        self.find_extents(None, topics).await
    }

    async fn topic_ids(&self, topics: &[String]) -> Result<TopicIds> {
        self.find_topic_ids(topics.to_vec()).await
    }

    async fn epochs(&self, topics: &[String]) -> Result<TopicEpochs> {
        self.find_epochs(topics).await
    }

    async fn create_topics(&self, topics: &[(&str, u32)], ours: bool) -> Result<Vec<String>> {
        self.create_missing(topics, ours).await
    }

    async fn grow_topic(&self, topic: &str, partitions: u32) -> Result<()> {
        self.add_partitions(topic, partitions).await
    }

    fn retention(&self) -> Option<Duration> {
        self.0.retention
    }

    async fn apply_retention(&self, names: &Names) -> Result<()> {
        self.set_retention(names).await
    }

    async fn lifetime(&self, topic: &str) -> Result<Option<Duration>> {
        if self.0.is_mock { Ok(None) } else { self.find_lifetime(topic).await }
    }

    async fn largest_batch(&self, topic: &str) -> Result<Option<usize>> {
        let settings = self.settings_of(topic).await?;
        Ok(retention::setting(&settings, "max.message.bytes").and_then(|bytes| bytes.parse().ok()))
    }

    async fn check_topics(&self, names: &Names, partitions: u32) -> Result<()> {
        if self.0.is_mock { Ok(()) } else { self.check_ours(names, partitions).await }
    }

    async fn concerns(&self, topics: &[String], ours: bool) -> Result<Vec<String>> {
        self.find_concerns(topics, ours).await
    }

    async fn open_transactions(&self, extents: &Extents) -> Result<Vec<(TopicPartition, Offset, Time)>> {
        self.find_open_transactions(extents).await
    }

    async fn end(&self, partition: &TopicPartition) -> Result<Offset> {
        self.find_end(partition.clone()).await
    }

    async fn since(&self, extents: Extents, time: Time) -> Result<Extents> {
        self.cut_extents(extents, time).await
    }

    async fn committed(&self, group: &str, partitions: &[TopicPartition]) -> Result<Offsets> {
        self.find_committed(group, partitions.to_vec()).await
    }

    fn scan(&self, extents: &Extents) -> Result<Self::Scan> {
        scan::TopicScan::start(self, extents)
    }

    fn join(&self, group: &str, topics: &[String]) -> Result<Self::Member> {
        member::GroupMember::join(self, group, topics)
    }

    async fn transactor(&self, id: &str, timeout: Duration) -> Result<Self::Transactor> {
        transaction::Transactions::start(self, id, timeout).await
    }
}
