//! Every librdkafka setting: our tuning, then the user's properties, then what the promises need.

mod properties;
#[cfg(test)]
mod tests;

use std::time::Duration;

use properties::Properties;
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaType;
use rdkafka::{ClientConfig, ClientContext};

use crate::config::Cluster;
use crate::ports::{Fault, Result};

/// The shortest that any transaction is given, and so the hardest for a user's timeouts to fit.
const TRIAL_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a broker may leave a request unanswered before the client tries another. A frozen broker keeps its
/// connections open, so nothing else tells; librdkafka's default is a minute.
const SILENCE_AT_HOME: Duration = Duration::from_secs(4);
/// Another cluster may be far away, and a whole fetch must cross the link in this time.
const SILENCE_ELSEWHERE: Duration = Duration::from_secs(15);

/// What a client is made for.
#[derive(Clone, Copy)]
pub enum ClientRole<'a> {
    Producer(Readers),
    Transactor {
        id: &'a str,
        timeout: Duration,
    },
    Member {
        group: &'a str,
        /// It is Route's member, and not Apply's.
        routes: bool,
    },
    Scan,
    /// Reads records that are not committed, and only to see how old they are.
    Peek,
    /// Sees the true ends of partitions, past open transactions.
    TopicQueries,
    /// Waits for offsets that an open transaction may still change.
    GroupQueries(&'a str),
    Admin,
}

/// Who reads what a producer writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readers {
    OnlyXpledger,
    Anybody,
}

pub struct Settings {
    pub brokers: String,
    properties: Properties,
    name: String,
    silence: Duration,
}

impl Settings {
    pub fn new(cluster: &Cluster, name: &str) -> Result<Self> {
        Self::checked(cluster, name, SILENCE_ELSEWHERE)
    }

    /// Also checks the clients that only the home cluster has.
    pub fn for_home(cluster: &Cluster, name: &str) -> Result<Self> {
        let settings = Self::checked(cluster, name, SILENCE_AT_HOME)?;
        settings.try_out(ClientRole::Producer(Readers::Anybody), RDKafkaType::RD_KAFKA_PRODUCER)?;
        let transactor = ClientRole::Transactor { id: name, timeout: TRIAL_TRANSACTION_TIMEOUT };
        settings.try_out(transactor, RDKafkaType::RD_KAFKA_PRODUCER)?;
        Ok(settings)
    }

    fn checked(cluster: &Cluster, name: &str, silence: Duration) -> Result<Self> {
        let properties = properties::from_user(&cluster.properties)?;
        let settings = Self { brokers: cluster.brokers.clone(), properties, name: name.to_owned(), silence };
        settings.config(ClientRole::Admin).create_native_config().map_err(refused)?;
        settings.try_out(ClientRole::Member { group: name, routes: true }, RDKafkaType::RD_KAFKA_CONSUMER)?;
        Ok(settings)
    }

    /// librdkafka holds properties against each other only when it makes a client, which may be long after the start.
    /// This one has no brokers and no credentials, so it reaches nothing.
    fn try_out(&self, role: ClientRole<'_>, kind: RDKafkaType) -> Result<()> {
        let connects = |key: &str| {
            ["bootstrap.", "security.", "ssl.", "sasl.", "https.", "debug"].iter().any(|start| key.starts_with(start))
        };
        if self.properties.keys().all(|key| connects(key)) {
            return Ok(());
        }
        let mut config: ClientConfig =
            self.properties_for(role).into_iter().filter(|(key, _)| !connects(key)).collect();
        config.set("log_level", "0").set_log_level(RDKafkaLogLevel::Emerg);
        let native = config.create_native_config().map_err(refused)?;
        Client::new(&config, native, kind, DefaultClientContext).map(drop).map_err(refused)
    }

    /// Whether it uses OAuth, and not a password.
    pub fn signs_in_with_token(&self) -> bool {
        let mechanism = self.properties.get(properties::main_name("sasl.mechanism"));
        mechanism.is_some_and(|mechanism| mechanism.eq_ignore_ascii_case("OAUTHBEARER"))
    }

    /// A group that is never joined, for clients that librdkafka will not run without one.
    pub fn reader_group(&self) -> String {
        format!("{}.reader", self.name)
    }

    pub fn create<T: FromClientConfigAndContext<C>, C: ClientContext>(
        &self,
        role: ClientRole<'_>,
        context: C,
    ) -> Result<T> {
        self.config(role).create_with_context(context).map_err(refused)
    }

    fn config(&self, role: ClientRole<'_>) -> ClientConfig {
        self.properties_for(role).into_iter().collect()
    }

    fn properties_for(&self, role: ClientRole<'_>) -> Properties {
        let mut all = Properties::new();
        let mut set = |key: &str, value: &dyn ToString| {
            all.insert(properties::main_name(key).to_owned(), value.to_string());
        };
        self.set_defaults(role, &mut set);
        for (key, value) in &self.properties {
            // A transaction's records must time out with it.
            if !(key == "message.timeout.ms" && matches!(role, ClientRole::Transactor { .. })) {
                set(key, value);
            }
        }
        self.set_essentials(role, &mut set);
        properties::reconcile(&mut all, &self.properties);
        all
    }

    /// What the user's properties may replace.
    fn set_defaults(&self, role: ClientRole<'_>, set: &mut impl FnMut(&str, &dyn ToString)) {
        set("client.id", &self.name);
        set("reconnect.backoff.max.ms", &2000);
        // Creating many partitions may rightly take longer.
        if !matches!(role, ClientRole::Admin) {
            set("socket.timeout.ms", &self.silence.as_millis());
        }
        set("api.version.request.timeout.ms", &self.silence.as_millis());
        // A client that has not heard of a partition's new leader tries the frozen one first, and waits for it again.
        set("topic.metadata.refresh.interval.ms", &(self.silence / 2).as_millis());
        set("metadata.max.age.ms", &30_000);
        set("socket.keepalive.enable", &true);
        set("socket.nagle.disable", &true);
        set("enable.metrics.push", &false);
        match role {
            ClientRole::Producer(_) | ClientRole::Transactor { .. } => {
                if matches!(role, ClientRole::Producer(Readers::OnlyXpledger)) {
                    set("compression.type", &"lz4");
                } else {
                    // It is the one codec that every client reads as installed. KafkaJS, for one, has no other.
                    set("compression.type", &"gzip");
                    set("compression.level", &1);
                }
                set("linger.ms", &1);
                // Transactions back to back are told to try again; the default would cost 100 ms each.
                set("retry.backoff.ms", &2);
            }
            ClientRole::Member { .. } | ClientRole::Scan | ClientRole::Peek => {
                // Small fetches leave the partitions of a source's backlog less out of step.
                // Large ones give Apply many of a player's items at once.
                let routes = !matches!(role, ClientRole::Member { routes: false, .. });
                set("max.partition.fetch.bytes", &if routes { 64 << 10 } else { 1 << 20 });
                set("fetch.max.bytes", &if routes { 4 << 20 } else { 2 << 20 });
                set("queued.max.messages.kbytes", &if routes { 1 << 10 } else { 6 << 10 });
                set("fetch.queue.backoff.ms", &5);
                set("fetch.error.backoff.ms", &100);
            }
            ClientRole::TopicQueries | ClientRole::GroupQueries(_) | ClientRole::Admin => {}
        }
        match role {
            ClientRole::Producer(_) => set("message.timeout.ms", &15_000),
            ClientRole::Transactor { timeout, .. } => set("transaction.timeout.ms", &timeout.as_millis()),
            ClientRole::Member { .. } => {
                // The least that a default broker allows. A handover begins when it runs out.
                set("session.timeout.ms", &6000);
                set("heartbeat.interval.ms", &1000);
                // An instance that cannot reach Cassandra stops polling, and so hands its partitions on.
                set("max.poll.interval.ms", &60_000);
                set("statistics.interval.ms", &3000);
            }
            _ => {}
        }
    }

    /// What the user's properties may not replace.
    fn set_essentials(&self, role: ClientRole<'_>, set: &mut impl FnMut(&str, &dyn ToString)) {
        // A member's statistics feed its gauges. Those of any other client would overwrite them.
        if !matches!(role, ClientRole::Member { .. }) {
            set("statistics.interval.ms", &0);
        }

        set("bootstrap.servers", &self.brokers);
        set("allow.auto.create.topics", &false);
        let mut consume = |group: &str, isolation: &str, reset: &str| {
            set("group.id", &group);
            set("isolation.level", &isolation);
            set("auto.offset.reset", &reset);
            set("enable.auto.commit", &false);
            set("enable.auto.offset.store", &false);
            set("group.protocol", &"classic");
            // Eager, so that every new generation takes the old assignment away.
            set("partition.assignment.strategy", &"roundrobin");
        };
        match role {
            ClientRole::Member { group, .. } | ClientRole::GroupQueries(group) => {
                consume(group, "read_committed", "error")
            }
            ClientRole::Scan => consume(&self.reader_group(), "read_committed", "earliest"),
            ClientRole::Peek => consume(&self.reader_group(), "read_uncommitted", "earliest"),
            ClientRole::TopicQueries => set("isolation.level", &"read_uncommitted"),
            ClientRole::Producer(_) => set("enable.idempotence", &true),
            ClientRole::Transactor { id, .. } => set("transactional.id", &id),
            ClientRole::Admin => {}
        }
    }
}

/// The error's own text would show the value, which may be a secret.
fn refused(error: KafkaError) -> Fault {
    Fault::Fatal(match error {
        KafkaError::ClientConfig(_, problem, key, value) => {
            format!("the Kafka property {key} is refused: {}", problem.replace(&format!("\"{value}\""), "given"))
        }
        other => format!("the Kafka properties are refused: {other}"),
    })
}
