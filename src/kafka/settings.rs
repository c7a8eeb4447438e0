//! Every librdkafka setting: our tuning, then the user's properties, then what the promises need.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use crate::config::Cluster;
use crate::pipeline::ports::{Fault, Outcome};

/// Properties that a user may not change: the values that are the same as ours, and the reason.
const RESERVED: [(&str, &[&str], &str); 18] = [
    ("acks", &["all", "-1"], "an acknowledged award could be lost"),
    ("request.required.acks", &["all", "-1"], "an acknowledged award could be lost"),
    ("enable.idempotence", &["true"], "retries could reorder records"),
    ("delivery.report.only.error", &["false"], "deliveries must be seen"),
    ("isolation.level", &["read_committed"], "aborted records would count"),
    ("enable.auto.commit", &["false"], "offsets could pass records that are not stored"),
    ("enable.auto.offset.store", &["false"], "offsets could pass records that are not stored"),
    ("auto.offset.reset", &[], "records could be skipped, or a gap go unreported"),
    ("enable.partition.eof", &["false"], "the end of a partition is not an error"),
    ("allow.auto.create.topics", &["false"], "a topic could get the wrong partition count"),
    ("partitioner", &["murmur2_random", "murmur2"], "a player's partition is fixed"),
    ("group.protocol", &["classic"], "fencing relies on eager rebalances"),
    ("partition.assignment.strategy", &["roundrobin"], "fencing relies on eager rebalances"),
    ("group.instance.id", &[], "fencing relies on eager rebalances"),
    ("group.id", &[], "groups are named after `name`"),
    ("transactional.id", &[], "each process needs its own"),
    ("bootstrap.servers", &[], "that is what `brokers` is for"),
    ("metadata.broker.list", &[], "that is what `brokers` is for"),
];

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Producer,
    Transactor {
        id: &'a str,
        timeout: Duration,
    },
    Member {
        group: &'a str,
        routes: bool,
    },
    Scan,
    /// Sees the true ends of partitions, past open transactions.
    TopicQueries,
    /// Waits for offsets that an open transaction may still change.
    GroupQueries(&'a str),
    Admin,
}

pub struct Settings {
    pub brokers: String,
    properties: BTreeMap<String, String>,
    name: String,
}

impl Settings {
    pub fn new(cluster: &Cluster, name: &str) -> Outcome<Self> {
        for (key, same_as_ours, reason) in RESERVED {
            // librdkafka also takes a topic's properties with this prefix.
            let mut given =
                [key.to_owned(), format!("topic.{key}")].into_iter().filter_map(|key| cluster.properties.get(&key));
            if given.any(|value| !same_as_ours.contains(&value.as_str())) {
                return Err(Fault::Fatal(format!("remove the Kafka property {key} from the configuration: {reason}")));
            }
        }
        let settings =
            Self { brokers: cluster.brokers.clone(), properties: cluster.properties.clone(), name: name.to_owned() };
        settings.config(Role::Admin).create_native_config().map_err(refused)?;
        Ok(settings)
    }

    /// A group that is never joined, for clients that librdkafka will not run without one.
    pub fn reader_group(&self) -> String {
        format!("{}.reader", self.name)
    }

    pub fn create<T: FromClientConfigAndContext<C>, C: ClientContext>(&self, role: Role<'_>, context: C) -> Outcome<T> {
        self.config(role).create_with_context(context).map_err(refused)
    }

    fn config(&self, role: Role<'_>) -> ClientConfig {
        let mut config = ClientConfig::new();
        let mut set = |key: &str, value: &dyn ToString| {
            config.set(key, value.to_string());
        };
        set("client.id", &self.name);
        set("reconnect.backoff.max.ms", &2000);
        set("socket.keepalive.enable", &true);
        set("socket.nagle.disable", &true);
        set("enable.metrics.push", &false);
        match role {
            Role::Producer | Role::Transactor { .. } => {
                set("compression.type", &"lz4");
                set("linger.ms", &1);
                // Transactions back to back are told to try again; the default would cost 100 ms each.
                set("retry.backoff.ms", &2);
            }
            Role::Member { .. } | Role::Scan => {
                // Small fetches leave the partitions of a source's backlog less out of step.
                // Large ones give Apply many of a player's items at once.
                let routes = !matches!(role, Role::Member { routes: false, .. });
                set("max.partition.fetch.bytes", &if routes { 64 << 10 } else { 1 << 20 });
                set("fetch.max.bytes", &if routes { 4 << 20 } else { 2 << 20 });
                set("queued.max.messages.kbytes", &if routes { 1 << 10 } else { 6 << 10 });
                set("fetch.queue.backoff.ms", &5);
                set("fetch.error.backoff.ms", &100);
            }
            Role::TopicQueries | Role::GroupQueries(_) | Role::Admin => {}
        }
        match role {
            Role::Producer => set("message.timeout.ms", &15_000),
            Role::Transactor { timeout, .. } => set("transaction.timeout.ms", &timeout.as_millis()),
            Role::Member { .. } => {
                // The least that a default broker allows. A takeover begins when it runs out.
                set("session.timeout.ms", &6000);
                set("heartbeat.interval.ms", &1000);
                // An instance that cannot reach Cassandra stops polling, and so hands its partitions on.
                set("max.poll.interval.ms", &60_000);
                set("topic.metadata.refresh.interval.ms", &10_000);
                set("statistics.interval.ms", &3000);
            }
            _ => {}
        }
        for (key, value) in &self.properties {
            // A transaction's records must time out with it.
            let is_delivery_timeout = ["message.timeout.ms", "delivery.timeout.ms"].contains(&key.as_str());
            if !(is_delivery_timeout && matches!(role, Role::Transactor { .. })) {
                set(key, value);
            }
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
            Role::Member { group, .. } | Role::GroupQueries(group) => consume(group, "read_committed", "error"),
            Role::Scan => consume(&self.reader_group(), "read_committed", "earliest"),
            Role::TopicQueries => set("isolation.level", &"read_uncommitted"),
            Role::Producer => set("enable.idempotence", &true),
            Role::Transactor { id, .. } => set("transactional.id", &id),
            Role::Admin => {}
        }
        config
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
