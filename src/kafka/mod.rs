//! The [`Log`] port on librdkafka, and the only user of it.

mod admin;
mod client;
mod headers;
mod member;
mod offsets;
mod scan;
mod settings;
mod transaction;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use admin::Mock;
use client::{Client, Context, Reader, Trouble};
use futures::future::join_all;
use parking_lot::Mutex;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use settings::{Role, Settings};

use crate::config::Cluster;
use crate::ledger::Time;
use crate::pipeline::ports::{Committed, Extents, Fault, Log, Offset, Outcome, Outgoing, Server, TopicPartition};
use crate::telemetry;

/// For one request, from a command that must not hang.
const TIMEOUT: Duration = Duration::from_secs(6);

/// One cluster. Clients are made when they are first needed.
#[derive(Clone)]
pub struct Kafka(Arc<Shared>);

struct Shared {
    settings: Settings,
    /// The source that members of this cluster's groups read; `None` for Apply.
    source: Option<String>,
    trouble: Arc<Trouble>,
    producer: Mutex<Option<FutureProducer<Context>>>,
    /// For questions about a group, or with `None` about topics.
    query_clients: Mutex<BTreeMap<Option<String>, Reader>>,
}

impl Kafka {
    pub fn new(cluster: &Cluster, name: &str, source: Option<&str>) -> Outcome<Self> {
        let settings = Settings::new(cluster, name)?;
        if source.is_none() {
            settings.check_for_home()?;
        }
        Ok(Self(Arc::new(Shared {
            settings,
            source: source.map(str::to_owned),
            trouble: Arc::default(),
            producer: Mutex::default(),
            query_clients: Mutex::default(),
        })))
    }

    fn context(&self) -> Context {
        Context::new(&self.0.settings.brokers, self.0.source.clone(), self.0.trouble.clone())
    }

    fn reader(&self, role: Role<'_>) -> Outcome<Reader> {
        Ok(Arc::new(Client::new(self.0.settings.create(role, self.context())?)))
    }

    fn fault(&self, error: impl std::fmt::Display) -> Fault {
        let cause = self.0.trouble.explain(&error.to_string());
        Fault::Unavailable(Server::Kafka, format!("Kafka at {}: {cause}", self.0.settings.brokers))
    }

    /// Runs a call that blocks on a thread that may.
    async fn blocking<T: Send + 'static>(&self, call: impl FnOnce(&Self) -> Outcome<T> + Send + 'static) -> Outcome<T> {
        let kafka = self.clone();
        tokio::task::spawn_blocking(move || call(&kafka)).await.map_err(|error| self.fault(error))?
    }

    fn producer(&self) -> Outcome<FutureProducer<Context>> {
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

    async fn send(&self, records: &[Outgoing]) -> Outcome<()> {
        if records.is_empty() {
            return Ok(());
        }
        let (producer, started) = (self.producer()?, Instant::now());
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
            delivery.map_err(|(error, _)| self.fault(format_args!("writing to {}: {error}", record.partition)))?;
        }
        telemetry::request("kafka", "send", started.elapsed());
        Ok(())
    }

    async fn extents(&self, topics: &[String]) -> Outcome<Extents> {
        self.find_extents(None, topics).await
    }

    async fn end(&self, partition: &TopicPartition) -> Outcome<Offset> {
        self.find_end(partition.clone()).await
    }

    async fn since(&self, extents: Extents, time: Time) -> Outcome<Extents> {
        self.cut_extents(extents, time).await
    }

    async fn committed(
        &self,
        group: &str,
        partitions: &[TopicPartition],
    ) -> Outcome<BTreeMap<TopicPartition, Committed>> {
        self.find_committed(group, partitions.to_vec()).await
    }

    fn scan(&self, extents: &Extents) -> Outcome<Self::Scan> {
        scan::TopicScan::start(self, extents)
    }

    fn join(&self, group: &str, topics: &[String]) -> Outcome<Self::Member> {
        member::GroupMember::join(self, group, topics)
    }

    async fn transactor(&self, id: &str, timeout: Duration) -> Outcome<Self::Transactor> {
        transaction::Transactions::start(self, id, timeout).await
    }
}
