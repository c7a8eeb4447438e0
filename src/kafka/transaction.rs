//! Kafka transactions. Any failure ends the producer: making the next one aborts or completes what
//! was left, so there is one way to go on, whether the error was fatal, abortable or a timeout.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::client::{Client, Context};
use super::member::Generation;
use super::settings::Role;
use super::{Kafka, TIMEOUT};
use crate::pipeline::ports::{Committed, Fault, Outcome, Outgoing, Positions, TopicPartition, Transactor};
use crate::telemetry;

pub struct Transactions {
    kafka: Kafka,
    producer: Client<BaseProducer<Deliveries>>,
    timeout: Duration,
}

struct Deliveries {
    context: Context,
    ends: Mutex<Positions>,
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
        if let Ok(message) = result {
            let mut ends = self.ends.lock();
            ends.insert(TopicPartition::new(message.topic(), message.partition()), message.offset() + 1);
        }
    }
}

impl Transactions {
    pub async fn start(kafka: &Kafka, id: &str, timeout: Duration) -> Outcome<Self> {
        let deliveries = Deliveries { context: kafka.context(), ends: Mutex::default() };
        let producer = Client::new(kafka.0.settings.create(Role::Transactor { id, timeout }, deliveries)?);
        let (transactions, id) = (Self { kafka: kafka.clone(), producer, timeout }, id.to_owned());
        let start = move |kafka: &Kafka| match transactions.producer.init_transactions(TIMEOUT * 2) {
            Ok(()) => Ok(transactions),
            Err(KafkaError::Transaction(error))
                if error.code() == RDKafkaErrorCode::TransactionalIdAuthorizationFailed =>
            {
                Err(Fault::Fatal(format!(
                    "the Kafka user lacks a permission: allow Write on the transactional id {id}"
                )))
            }
            Err(error) => {
                transactions.producer.poll(Duration::from_millis(10));
                Err(kafka.fault(error))
            }
        };
        kafka.blocking(start).await
    }

    fn run(&self, records: Vec<Outgoing>, offsets: Option<(Generation, TopicPartitionList)>) -> KafkaResult<Positions> {
        self.producer.begin_transaction()?;
        for record in records {
            let Outgoing { partition, key, value, .. } = &record;
            let outgoing =
                || BaseRecord::to(&partition.topic).partition(partition.number).key(key.as_str()).payload(value);
            while let Err((error, _)) = self.producer.send(outgoing()) {
                match error.rdkafka_error_code() {
                    Some(RDKafkaErrorCode::QueueFull) => self.hear_deliveries(),
                    _ => return Err(error),
                }
            }
        }
        if let Some((generation, offsets)) = offsets {
            self.producer.send_offsets_to_transaction(&offsets, &generation, self.timeout)?;
        }
        // The commit would wait for these too, but in steps of 100 ms. Records time out by themselves.
        while self.producer.in_flight_count() > 0 {
            self.hear_deliveries();
        }
        self.producer.commit_transaction(self.timeout)?;
        Ok(std::mem::take(&mut self.producer.context().ends.lock()))
    }

    /// A poll with a timeout this short would spin.
    fn hear_deliveries(&self) {
        let before = self.producer.in_flight_count();
        self.producer.poll(Duration::ZERO);
        if self.producer.in_flight_count() == before {
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

impl Transactor for Transactions {
    type Generation = Generation;

    async fn commit(
        self,
        records: Vec<Outgoing>,
        offsets: Option<(&Generation, &BTreeMap<TopicPartition, Committed>)>,
    ) -> Outcome<(Self, Positions)> {
        let offsets = offsets.map(|(generation, offsets)| Ok((generation.clone(), list(offsets)?))).transpose();
        let kafka = self.kafka.clone();
        let commit = move |kafka: &Kafka| {
            let started = Instant::now();
            let ends = offsets.and_then(|offsets| self.run(records, offsets)).map_err(|error| kafka.fault(error))?;
            telemetry::request("kafka", "transaction", started.elapsed());
            Ok((self, ends))
        };
        kafka.blocking(commit).await
    }
}

fn list(offsets: &BTreeMap<TopicPartition, Committed>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, committed) in offsets {
        let mut element = list.add_partition(&partition.topic, partition.number);
        element.set_offset(Offset::Offset(committed.offset))?;
        element.set_metadata(&committed.metadata);
    }
    Ok(list)
}
