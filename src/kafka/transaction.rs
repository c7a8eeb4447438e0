//! Kafka transactions. Any failure ends the producer: making the next one aborts or completes what
//! was left, so there is one way to go on, whether the error was fatal, abortable or a timeout.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message, TopicPartitionList};

use super::client::Client;
use super::cluster::{Kafka, TIMEOUT};
use super::context::{Context, Generation};
use super::settings::ClientRole;
use super::{client, errors};
use crate::ports::{Fault, Offsets, Outgoing, Positions, Result, TopicPartition, Transactor};
use crate::telemetry;

pub struct Transactions {
    kafka: Kafka,
    producer: Client<BaseProducer<Deliveries>>,
    timeout: Duration,
    is_open: bool,
}

struct Deliveries {
    context: Context,
    ends: Mutex<Positions>,
    /// Why the first delivery failed. The commit only says that one did.
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.context.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.context.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    /// A failed delivery fails the commit.
    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(message) => drop(
                self.ends
                    .lock()
                    .insert(TopicPartition::new(message.topic(), message.partition()), message.offset() + 1),
            ),
            Err((error, _)) => drop(self.failure.lock().get_or_insert_with(|| error.clone())),
        }
    }
}

impl Transactions {
    pub async fn start(kafka: &Kafka, id: &str, timeout: Duration) -> Result<Self> {
        let deliveries = Deliveries { context: kafka.context(), ends: Mutex::default(), failure: Mutex::default() };
        let producer = Client::new(kafka.cluster.settings.create(ClientRole::Transactor { id, timeout }, deliveries)?);
        let transactions = Self { kafka: kafka.clone(), producer, timeout, is_open: false };
        let id = id.to_owned();
        let start = move |kafka: &Kafka| match transactions.init() {
            Ok(()) => Ok(transactions),
            Err(error) if errors::code(&error) == Some(RDKafkaErrorCode::TransactionalIdAuthorizationFailed) => {
                Err(errors::lacks_permission(&format!("Write on the transactional id {id}")))
            }
            Err(error) => {
                transactions.producer.poll(Duration::from_millis(10));
                Err(kafka.fault(error))
            }
        };
        kafka.blocking(start).await
    }

    fn init(&self) -> KafkaResult<()> {
        // Asked before it has reached a broker, librdkafka would sleep for 500 ms before it tried again.
        self.producer.client().fetch_cluster_id(Duration::from_millis(200));
        self.producer.init_transactions(TIMEOUT * 2)
    }

    fn send(&mut self, records: Vec<Outgoing>) -> KafkaResult<()> {
        if !std::mem::replace(&mut self.is_open, true) {
            self.producer.begin_transaction()?;
        }
        for record in records {
            let Outgoing { partition, key, .. } = &record;
            let outgoing = || BaseRecord {
                payload: record.payload(),
                ..BaseRecord::to(&partition.topic).partition(partition.number).key(key.as_str())
            };
            while let Err((error, _)) = self.producer.send(outgoing()) {
                match error.rdkafka_error_code() {
                    Some(RDKafkaErrorCode::QueueFull) => self.poll_deliveries(),
                    _ => return Err(error),
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, offsets: Option<(Generation, TopicPartitionList)>) -> KafkaResult<Positions> {
        if let Some((generation, offsets)) = offsets {
            self.producer.send_offsets_to_transaction(&offsets, &generation, self.timeout)?;
        }
        // The commit would wait for these too, but in steps of 100 ms.
        self.await_all_deliveries();
        self.producer.commit_transaction(self.timeout)?;
        self.is_open = false;
        Ok(std::mem::take(&mut self.producer.context().ends.lock()))
    }

    /// Sending the offsets, the deliveries and the commit each have the transaction's timeout. But librdkafka ignores the
    /// first if the group's coordinator has just been shut down (its issue 5511), and waits until that broker returns.
    fn longest_call(&self) -> Duration {
        3 * self.timeout + Duration::from_secs(1)
    }

    fn explain(&self, error: KafkaError) -> Fault {
        self.poll_deliveries();
        let cause = self.producer.context().failure.lock().take().unwrap_or(error);
        self.kafka.failed(&cause, &cause)
    }

    /// This ends even in an outage, because each record times out.
    fn await_all_deliveries(&self) {
        while self.producer.in_flight_count() > 0 {
            self.poll_deliveries();
        }
    }

    /// Sleeps if there was no report. A poll with a timeout this short would spin instead.
    fn poll_deliveries(&self) {
        let before = self.producer.in_flight_count();
        self.producer.poll(Duration::ZERO);
        if self.producer.in_flight_count() == before {
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

impl Transactor for Transactions {
    type Generation = Generation;

    async fn send_ahead(mut self, records: Vec<Outgoing>) -> Result<Self> {
        let kafka = self.kafka.clone();
        let longest = self.longest_call();
        let send = move |_: &Kafka| {
            self.await_all_deliveries();
            self.send(records).map_err(|error| self.explain(error))?;
            Ok(self)
        };
        kafka.blocking_at_most(longest, send).await
    }

    async fn commit(
        mut self,
        records: Vec<Outgoing>,
        offsets: Option<(&Generation, &Offsets)>,
    ) -> Result<(Self, Positions)> {
        let offsets: KafkaResult<_> =
            offsets.map(|(generation, offsets)| Ok((generation.clone(), client::to_commit(offsets)?))).transpose();
        let kafka = self.kafka.clone();
        let longest = self.longest_call();
        let commit = move |_: &Kafka| {
            let started = Instant::now();
            let ends = self.send(records).and_then(|()| self.finish(offsets?)).map_err(|error| self.explain(error))?;
            telemetry::request("kafka", "transaction", started.elapsed());
            Ok((self, ends))
        };
        kafka.blocking_at_most(longest, commit).await
    }
}
