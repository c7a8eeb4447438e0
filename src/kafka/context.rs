//! What librdkafka tells a client between calls: errors, statistics and rebalances.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Statistics, TopicPartitionList};

use super::settings::Settings;
use crate::ports::TopicPartition;
use crate::telemetry;

/// A call only learns that it timed out. The cause comes separately, and is kept here.
#[derive(Default)]
pub struct LastTrouble(Mutex<Option<(Instant, String)>>);

impl LastTrouble {
    pub fn explain(&self, error: &str) -> String {
        const RECENT: Duration = Duration::from_secs(20);
        match &*self.0.lock() {
            Some((at, cause)) if at.elapsed() < RECENT => format!("{error}; {cause}"),
            _ => error.to_owned(),
        }
    }
}

pub struct Context {
    brokers: String,
    signs_in_with_token: bool,
    pub source: Option<String>,
    trouble: Arc<LastTrouble>,
    pub membership: Mutex<Membership>,
    open_transactions: Mutex<OpenTransactions>,
    /// Set by the events for which a poll returns nothing, just as it does for an empty queue.
    had_event: AtomicBool,
}

impl Context {
    pub fn new(settings: &Settings, source: Option<String>, trouble: Arc<LastTrouble>) -> Self {
        Self {
            brokers: settings.brokers.clone(),
            signs_in_with_token: settings.signs_in_with_token(),
            source,
            trouble,
            membership: Mutex::default(),
            open_transactions: Mutex::default(),
            had_event: AtomicBool::default(),
        }
    }

    /// Whether a poll that returned nothing has served an event, since this was last asked.
    pub fn take_event(&self) -> bool {
        self.had_event.swap(false, Relaxed)
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.had_event.store(true, Relaxed);
        tracing::debug!(target: "librdkafka", facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let advice = match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::AutoOffsetReset) => return,
            Some(RDKafkaErrorCode::Authentication) if self.signs_in_with_token => {
                "authentication failed, so check the token endpoint and the client's id and secret: "
            }
            Some(RDKafkaErrorCode::Authentication) => "authentication failed, so check the user name and password: ",
            Some(RDKafkaErrorCode::SSL) => "TLS failed, so check the CA certificate (ssl.ca.location): ",
            _ => "",
        };
        let cause = format!("{advice}{reason}");
        telemetry::client_trouble(&self.brokers, &cause);
        *self.trouble.0.lock() = Some((Instant::now(), cause));
    }

    fn stats(&self, statistics: Statistics) {
        // Heartbeats and empty fetches are answered every second, however idle the topics are.
        const SILENCE_MICROS: i64 = 10_000_000;
        self.had_event.store(true, Relaxed);
        let mut brokers = statistics.brokers.values();
        let connected = brokers.any(|broker| broker.state == "UP" && (0..SILENCE_MICROS).contains(&broker.rxidle));
        let partitions = statistics
            .topics
            .iter()
            .flat_map(|(name, topic)| topic.partitions.values().map(move |partition| (name, partition)));
        let partitions = partitions.filter(|(_, partition)| partition.desired && partition.ls_offset >= 0);
        // To the true end, so that what waits behind an open transaction counts too.
        let lags = partitions.clone().map(|(_, partition)| {
            let position = if partition.app_offset >= 0 { partition.app_offset } else { partition.next_offset };
            (partition.hi_offset - position.max(0)).max(0)
        });
        let open = partitions.filter(|(_, partition)| partition.ls_offset < partition.hi_offset);
        let open =
            open.map(|(topic, partition)| (TopicPartition::new(topic, partition.partition), partition.ls_offset));
        let held_for = self.open_transactions.lock().oldest(open);
        match &self.source {
            Some(source) => telemetry::source_seen(source, connected, connected.then(|| lags.sum()), held_for),
            None => telemetry::apply_lag(lags.sum()),
        }
    }
}

/// For how long a consumer's statistics have shown the same transaction open in each partition.
#[derive(Default)]
struct OpenTransactions(BTreeMap<TopicPartition, (i64, Instant)>);

impl OpenTransactions {
    /// Takes where each partition's open transaction starts, and returns the age of the oldest.
    fn oldest(&mut self, starts: impl Iterator<Item = (TopicPartition, i64)>) -> Duration {
        let since = |(partition, start): (TopicPartition, i64)| {
            let known = self.0.get(&partition).copied().filter(|(known, _)| *known == start);
            (partition, known.unwrap_or((start, Instant::now())))
        };
        self.0 = starts.map(since).collect();
        self.0.values().map(|(_, since)| since.elapsed()).max().unwrap_or_default()
    }
}

/// Proof of one assignment.
pub type Generation = Arc<ConsumerGroupMetadata>;

#[derive(Default)]
pub struct Membership {
    pub assignment: Option<(Vec<TopicPartition>, Generation)>,
    pub changed: bool,
}

impl ConsumerContext for Context {
    /// Runs inside a poll, so it only takes note. Nothing is fetched until `read_from`.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let assigned = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let mut partitions: Vec<TopicPartition> = partitions
            .elements()
            .iter()
            .map(|partition| TopicPartition::new(partition.topic(), partition.partition()))
            .collect();
        partitions.sort();
        // The broker checks the generation, not who owns a partition. Taken any later, this could be
        // a newer one, and would let a stale batch commit.
        let generation = consumer.group_metadata().filter(|_| assigned);
        *self.membership.lock() =
            Membership { assignment: generation.map(|generation| (partitions, generation.into())), changed: true };
        let answered = if assigned {
            telemetry::rebalanced(if self.source.is_some() { "route" } else { "apply" });
            consumer.assign(&TopicPartitionList::new())
        } else {
            consumer.unassign()
        };
        if let Err(error) = answered {
            self.error(error, "could not answer a rebalance");
        }
    }
}
