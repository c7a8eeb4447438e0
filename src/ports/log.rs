//! A Kafka cluster. Readers see committed records only.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use smol_str::SmolStr;

use super::{Call, Names, Result, TopicEpochs};
use crate::primitives::Time;
use crate::wire::announcement::Announcement;
use crate::wire::journal::TopicId;

pub type Offset = i64;
/// The next offset to read in each partition.
pub type Positions = BTreeMap<TopicPartition, Offset>;
pub type Extents = BTreeMap<TopicPartition, Range<Offset>>;
/// What a group has committed, or is to commit.
pub type Offsets = BTreeMap<TopicPartition, Committed>;
pub type TopicIds = BTreeMap<String, TopicId>;

pub trait Log: Clone + Send + Sync + 'static {
    type Member: Member;
    type Scan: Scan;
    type Transactor: Transactor<Generation = <Self::Member as Member>::Generation>;

    /// Returns once every record is acknowledged.
    fn send(&self, records: &[Outgoing]) -> impl Call<()>;

    /// The retained offsets of every partition of these topics or patterns. The end is the true
    /// one, past any open transaction. A topic that does not exist has no partitions.
    fn extents(&self, topics: &[String]) -> impl Call<Extents>;

    /// Leaves out a topic that does not exist. These are names, not patterns.
    fn topic_ids(&self, topics: &[String]) -> impl Call<TopicIds>;

    /// Leaves out a topic that does not exist. The answer may be a second old, which is less than a restart takes.
    fn epochs(&self, topics: &[String]) -> impl Call<TopicEpochs>;

    /// Creates those that are missing, each with its number of partitions, and returns their names.
    /// Our own start out kept for ever, and a source's for as long as the cluster likes.
    fn create_topics(&self, topics: &[(&str, u32)], kind: TopicKind) -> impl Call<Vec<String>>;

    /// Adds partitions to a topic that has fewer than this.
    fn grow_topic(&self, topic: &str, partitions: u32) -> impl Call<()>;

    /// For how long the topics that hold players' ids are to keep their records. `None` is for ever.
    fn retention(&self) -> Option<Duration>;

    /// Gives those topics that retention, if there is one.
    fn apply_retention(&self, names: &Names) -> impl Call<()>;

    /// The longest that a record stays in this topic, by its real settings. `None` is for ever.
    fn lifetime(&self, topic: &str) -> impl Call<Option<Duration>>;

    /// The most bytes that this topic takes in one batch of records, if it has a limit.
    fn largest_batch(&self, _topic: &str) -> impl Call<Option<usize>> {
        async { Ok(None) }
    }

    /// Fails, and names the fix, if one of our topics is missing or set up so as to break a promise.
    fn check_topics(&self, names: &Names, partitions: u32) -> impl Call<()>;

    /// What to change in the settings of these topics so that they lose nothing.
    fn concerns(&self, topics: &[String], kind: TopicKind) -> impl Call<Vec<String>>;

    /// The first transaction that is open in each of these partitions, which no reader can get past: where it
    /// starts, and when its first record was stamped.
    fn open_transactions(&self, extents: &Extents) -> impl Call<Vec<(TopicPartition, Offset, Time)>>;

    /// The end of one partition, as in [`Self::extents`], in a single request.
    fn end(&self, partition: &TopicPartition) -> impl Call<Offset>;

    /// Cuts each extent to start at its first record stamped at or after `time`.
    fn since(&self, extents: Extents, time: Time) -> impl Call<Extents>;

    /// A group's offsets, once no open transaction can change them.
    fn committed(&self, group: &str, partitions: &[TopicPartition]) -> impl Call<Offsets>;

    fn scan(&self, extents: &Extents) -> Result<Self::Scan>;

    fn join(&self, group: &str, topics: &[String]) -> Result<Self::Member>;

    /// Ends any transaction under `id`, and fences whoever held it.
    fn transactor(&self, id: &str, timeout: Duration) -> impl Call<Self::Transactor>;
}

/// A reading of fixed extents that waits out open transactions, and belongs to no group.
pub trait Scan: Send {
    /// A chunk may be empty. `None` comes after the last.
    fn next(&mut self) -> impl Call<Option<Chunk>>;
}

/// A member of a consumer group. After a rebalance it reads nothing until told where from.
pub trait Member: Send + Sync {
    /// Proof of one assignment, which the broker refuses after the next rebalance.
    type Generation: Send + Sync;

    /// Waits up to `wait` for a first record, then takes what is there, up to about `max_bytes`.
    fn poll(&mut self, max_bytes: usize, wait: Duration) -> impl Call<Chunk>;

    /// As of the last poll.
    fn assignment(&self) -> Option<(Vec<TopicPartition>, Self::Generation)>;

    /// Reads these partitions from these offsets, and no others.
    fn read_from(&mut self, positions: &Positions) -> impl Call<()>;

    fn commit(&mut self, offsets: &Offsets) -> impl Call<()>;

    fn leave(self) -> impl Future<Output = ()> + Send;

    /// Says to how many partitions a chunk leads to writes, so that under light load the member can make fewer and
    /// larger chunks.
    fn pace_for(&mut self, _partitions: usize) {}
}

pub trait Transactor: Send + Sync + Sized {
    type Generation;

    /// Sends some of the next commit's records ahead, so that they need not all be in memory.
    fn send_ahead(self, records: Vec<Outgoing>) -> impl Call<Self>;

    /// Commits records and offsets together, and returns where the records end. After a failure
    /// the outcome is unknown and the transactor is gone; making the next one commits or aborts what it left.
    fn commit(
        self,
        records: Vec<Outgoing>,
        offsets: Option<(&Self::Generation, &Offsets)>,
    ) -> impl Call<(Self, Positions)>;
}

/// What a topic is for, which decides the settings that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicKind {
    /// One of ours that keeps its records.
    Ours,
    /// The progress topic, which keeps the last record of each key.
    Compacted,
    Source,
}

/// One partition of one topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: SmolStr,
    pub number: i32,
}

impl TopicPartition {
    pub fn new(topic: &str, number: i32) -> Self {
        Self { topic: topic.into(), number }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.topic, self.number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    pub partition: TopicPartition,
    pub key: SmolStr,
    pub value: Vec<u8>,
    pub headers: Vec<(String, String)>,
    /// Its value is sent as null, which deletes its key from a compacted topic.
    pub is_tombstone: bool,
}

impl Outgoing {
    pub fn new(partition: TopicPartition, key: &str, value: Vec<u8>) -> Self {
        Self { partition, key: key.into(), value, headers: Vec::new(), is_tombstone: false }
    }

    pub fn tombstone(partition: TopicPartition, key: &str) -> Self {
        Self { is_tombstone: true, ..Self::new(partition, key, Vec::new()) }
    }

    pub fn payload(&self) -> Option<&Vec<u8>> {
        (!self.is_tombstone).then_some(&self.value)
    }
}

/// A null key or value reads as an empty one. Only a [`Scan`] fills in the key and headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub partition: TopicPartition,
    pub offset: Offset,
    pub stamped_at: Time,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub headers: Vec<(String, String)>,
}

impl Record {
    /// A record costs memory however short it is.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.value.len()
    }

    /// `None` unless it is a record of ours on an output topic.
    pub fn announcement(&self, names: &Names) -> Option<Announcement> {
        Announcement::decode(names.output_named(&self.partition.topic)?, &self.value)
    }
}

/// Tells a record from another that has taken its offset, after Kafka lost the end of a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint {
    pub offset: Offset,
    pub stamped_at: Time,
}

impl Fingerprint {
    pub fn of(record: &Record) -> Self {
        Self { offset: record.offset, stamped_at: record.stamped_at }
    }
}

#[derive(Debug, Default)]
pub struct Chunk {
    pub records: Vec<Record>,
    /// How far reading has come, past transaction markers and aborted records too.
    pub positions: Positions,
    /// It is as large as was allowed, so more is probably waiting.
    pub full: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Committed {
    pub offset: Offset,
    pub metadata: String,
}

impl Committed {
    /// Our metadata is words of the form `name=value`.
    pub fn field<T: FromStr>(&self, name: &str) -> Option<T> {
        self.metadata.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?.parse().ok()
    }
}
