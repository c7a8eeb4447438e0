//! A librdkafka client, and its records and lists of offsets as the port's types.

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rdkafka::admin::AdminClient;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::context::Context;
use crate::ports::{Chunk, Offsets, Positions, Record, TopicPartition};
use crate::primitives::Time;

pub type Admin = Client<AdminClient<Context>>;
pub type Reader = Arc<Client<BaseConsumer<Context>>>;
pub type WeakReader = Weak<Client<BaseConsumer<Context>>>;

/// Closing a client blocks, and may do so for long when brokers are down, so it gets a thread.
pub struct Client<T: Send + 'static>(Option<T>);

impl<T: Send> Client<T> {
    pub fn new(client: T) -> Self {
        Self(Some(client))
    }

    pub fn close(mut self) {
        self.0.take();
    }
}

impl<T: Send> Deref for Client<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("taken only when closed")
    }
}

impl<T: Send> Drop for Client<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        std::thread::spawn(move || drop(client));
    }
}

/// Which parts of a record to copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parts {
    ValueOnly,
    WithKeyAndHeaders,
}

/// Waits up to `wait` for a first record, and then takes those that are there.
pub fn poll_chunk(reader: &Reader, max_bytes: usize, wait: Duration, parts: Parts) -> KafkaResult<Chunk> {
    let mut records = Vec::new();
    let mut bytes = 0;
    let mut wait = wait;
    while bytes <= max_bytes {
        let Some(polled) = reader.poll(std::mem::take(&mut wait)) else {
            // An outage leaves many log lines and statistics in the queue, and a rebalance may be behind them.
            if reader.context().take_event() {
                continue;
            }
            break;
        };
        match polled {
            Ok(message) => {
                let record = record(&message, parts);
                bytes += record.bytes();
                records.push(record);
            }
            Err(error @ KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset)) => return Err(error),
            Err(error @ KafkaError::MessageConsumptionFatal(_)) => return Err(error),
            // The context has heard of it, and the client tries again by itself.
            Err(_) => {}
        }
    }
    // Unlike the last record's offset, these step over transaction markers and aborted records.
    Ok(Chunk { records, positions: from_list(&reader.position()?)?, full: bytes > max_bytes })
}

fn record(message: &BorrowedMessage<'_>, parts: Parts) -> Record {
    let whole = parts == Parts::WithKeyAndHeaders;
    let has_our_headers = whole && message.topic().ends_with(".dead-letter");
    Record {
        partition: TopicPartition::new(message.topic(), message.partition()),
        offset: message.offset(),
        stamped_at: Time::from_millis(message.timestamp().to_millis().unwrap_or(0)),
        key: message.key().filter(|_| whole).unwrap_or_default().to_vec(),
        value: message.payload().unwrap_or_default().to_vec(),
        headers: if has_our_headers { super::headers::read(message) } else { Vec::new() },
    }
}

/// Leaves out partitions that have no offset.
pub fn from_list(list: &TopicPartitionList) -> KafkaResult<Positions> {
    let mut positions = Positions::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            positions.insert(TopicPartition::new(element.topic(), element.partition()), offset);
        }
    }
    Ok(positions)
}

pub fn to_list<'a>(offsets: impl IntoIterator<Item = (&'a TopicPartition, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(&partition.topic, partition.number, offset)?;
    }
    Ok(list)
}

pub fn to_commit(offsets: &Offsets) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, committed) in offsets {
        let mut element = list.add_partition(&partition.topic, partition.number);
        element.set_offset(Offset::Offset(committed.offset))?;
        element.set_metadata(&committed.metadata);
    }
    Ok(list)
}
