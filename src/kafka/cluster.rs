//! One Kafka cluster, and the clients that are shared by all who use it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{FutureProducer, Producer};

use super::client::{Admin, Client, Reader, WeakReader};
use super::context::{Context, LastTrouble};
use super::errors;
use super::settings::{ClientRole, Readers, Settings};
use crate::config::Cluster;
use crate::ports::{Fault, Result, Server, TopicEpochs};

/// For one request, from a command that must not hang.
pub const TIMEOUT: Duration = Duration::from_secs(6);
/// For all the requests of one call together. Each has a timeout of its own, which librdkafka does not always keep.
const LONGEST_CALL: Duration = Duration::from_secs(60);

/// A handle on one cluster. Clients are made when they are first needed, and all but a group's members are shared.
#[derive(Clone)]
pub struct Kafka {
    pub(super) cluster: Arc<SharedClients>,
    /// The source that this handle's group members read, or `None` for Apply.
    pub(super) source: Option<String>,
}

pub(super) struct SharedClients {
    pub settings: Settings,
    /// For topics that are created.
    pub replicas: Option<u32>,
    pub retention: Option<Duration>,
    trouble: Arc<LastTrouble>,
    /// The brokers to ask for topic ids. The first is asked for as long as it answers.
    pub describers: Mutex<Vec<i32>>,
    /// The last second's answers about leader epochs, by the topics that were asked for.
    pub recent_epochs: Mutex<BTreeMap<Vec<String>, (Instant, TopicEpochs)>>,
    /// Shared by all who need it at one time, and closed after the last.
    admin: Mutex<Weak<Admin>>,
    producers: Mutex<BTreeMap<Readers, FutureProducer<Context>>>,
    /// For questions about a group, or with `None` about topics. There is at most one for each source, and three more.
    pub query_clients: Mutex<BTreeMap<Option<String>, Reader>>,
    /// Each member answers questions about its own group. That saves a client for each source, and after a broker
    /// has failed, a member knows the group's new coordinator while an idle client would wait for the old one.
    pub members: Mutex<BTreeMap<String, WeakReader>>,
}

impl Kafka {
    /// Without a source, it is the home cluster.
    pub fn new(cluster: &Cluster, name: &str, source: Option<&str>) -> Result<Self> {
        let settings =
            if source.is_none() { Settings::for_home(cluster, name)? } else { Settings::new(cluster, name)? };
        let shared = SharedClients {
            settings,
            replicas: cluster.replication_factor,
            retention: cluster.retention,
            trouble: Arc::default(),
            describers: Mutex::default(),
            recent_epochs: Mutex::default(),
            admin: Mutex::default(),
            producers: Mutex::default(),
            query_clients: Mutex::default(),
            members: Mutex::default(),
        };
        Ok(Self { cluster: Arc::new(shared), source: source.map(str::to_owned) })
    }

    /// The same cluster and the same clients, for a source that is read from it.
    pub fn for_source(&self, source: &str) -> Self {
        Self { cluster: self.cluster.clone(), source: Some(source.to_owned()) }
    }

    pub(super) fn context(&self) -> Context {
        Context::new(&self.cluster.settings, self.source.clone(), self.cluster.trouble.clone())
    }

    pub(super) fn reader(&self, role: ClientRole<'_>) -> Result<Reader> {
        Ok(Arc::new(Client::new(self.cluster.settings.create(role, self.context())?)))
    }

    /// An outage, with the cause that a client last reported.
    pub(super) fn fault(&self, error: impl std::fmt::Display) -> Fault {
        let cause = self.cluster.trouble.explain(&error.to_string());
        Fault::Unavailable(Server::Kafka, format!("Kafka at {}: {cause}", self.cluster.settings.brokers))
    }

    /// An outage, unless the error's code says that trying again cannot help. `message` is what to say of it.
    pub(super) fn failed(&self, error: &KafkaError, message: impl std::fmt::Display) -> Fault {
        match errors::remedy(error) {
            Some(remedy) => Fault::Refused(format!("Kafka at {}: {message}: {remedy}", self.cluster.settings.brokers)),
            None => self.fault(message),
        }
    }

    /// Runs a call that blocks on a thread that may.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking_at_most(LONGEST_CALL, call).await
    }

    /// A call that takes longer is left to its thread, and counts as an outage.
    pub(super) async fn blocking_at_most<T: Send + 'static>(
        &self,
        longest: Duration,
        call: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let kafka = self.clone();
        let ended = tokio::time::timeout(longest, tokio::task::spawn_blocking(move || call(&kafka))).await;
        let ended =
            ended.map_err(|_| self.fault(format_args!("the client gave no answer for {} s", longest.as_secs())))?;
        ended.map_err(|error| self.fault(error))?
    }

    pub(super) fn producer(&self, readers: Readers) -> Result<FutureProducer<Context>> {
        let mut producers = self.cluster.producers.lock();
        let producer = match producers.remove(&readers).filter(|producer| producer.client().fatal_error().is_none()) {
            Some(producer) => producer,
            None => self.cluster.settings.create(ClientRole::Producer(readers), self.context())?,
        };
        Ok(producers.entry(readers).or_insert(producer).clone())
    }

    pub(super) fn admin(&self) -> Result<Arc<Admin>> {
        let mut shared = self.cluster.admin.lock();
        if let Some(admin) = shared.upgrade() {
            return Ok(admin);
        }
        let admin = Arc::new(Client::new(self.cluster.settings.create(ClientRole::Admin, self.context())?));
        *shared = Arc::downgrade(&admin);
        Ok(admin)
    }

    /// Puts a question about a group, or with `None` about topics. `about` is for the error message.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        group: Option<&str>,
        about: String,
        question: impl FnOnce(&Reader) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let member = group.and_then(|group| self.cluster.members.lock().get(group)?.upgrade());
        let is_member = member.is_some();
        let reader = member.map_or_else(|| self.query_client(group), Ok)?;
        let ask = move |kafka: &Self| {
            let answer = question(&reader);
            // Polling delivers the cause of a failure to the context, and keeps old errors from piling up. A group
            // member must not be polled here, because that would take records from the loop that reads it.
            let wait = if answer.is_ok() { Duration::ZERO } else { Duration::from_millis(20) };
            while !is_member && reader.poll(wait).is_some() {}
            answer.map_err(|error| kafka.failed(&error, format_args!("asking about {about}: {error}")))
        };
        self.blocking(ask).await
    }

    fn query_client(&self, group: Option<&str>) -> Result<Reader> {
        let mut query_clients = self.cluster.query_clients.lock();
        let key = group.map(str::to_owned);
        if let Some(client) = query_clients.get(&key) {
            return Ok(client.clone());
        }
        let client = self.reader(group.map_or(ClientRole::TopicQueries, ClientRole::GroupQueries))?;
        Ok(query_clients.entry(key).or_insert(client).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_that_never_returns_is_an_outage() {
        let kafka = Kafka::new(&Cluster::default(), "xp", None).unwrap();
        let (_end_of_the_test, never) = std::sync::mpsc::channel::<()>();
        let hangs = kafka.blocking(move |_| Ok(never.recv().ok()));
        let (ended, ()) = tokio::join!(biased; hangs, tokio::time::advance(LONGEST_CALL + Duration::from_secs(1)));
        assert!(matches!(ended, Err(Fault::Unavailable(Server::Kafka, why)) if why.contains("no answer for 60 s")));
    }
}
