//! A Kafka cluster. Readers see committed records only.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use smol_str::SmolStr;

use super::{Outcome, Reply};
use crate::ledger::Time;

pub type Offset = i64;
/// The next offset to read in each partition.
pub type Positions = BTreeMap<Place, Offset>;
pub type Extents = BTreeMap<Place, Range<Offset>>;

pub trait Log: Clone + Send + Sync + 'static {
    type Member: Member;
    type Scan: Scan;
    type Transactor: Transactor<Ticket = <Self::Member as Member>::Ticket>;

    /// Returns once every record is acknowledged.
    fn send(&self, records: &[Outgoing]) -> impl Reply<()>;

    /// The retained offsets of every partition of these topics or patterns. The end is the true
    /// one, past any open transaction. A topic that does not exist has no partitions.
    fn extents(&self, topics: &[String]) -> impl Reply<Extents>;

    /// The end of one partition, as in [`Self::extents`], in a single request.
    fn end(&self, place: &Place) -> impl Reply<Offset>;

    /// Cuts each extent to start at its first record stamped at or after `time`.
    fn since(&self, extents: Extents, time: Time) -> impl Reply<Extents>;

    /// A group's offsets, once no open transaction can change them.
    fn committed(&self, group: &str, places: &[Place]) -> impl Reply<BTreeMap<Place, Committed>>;

    fn scan(&self, extents: &Extents) -> Outcome<Self::Scan>;

    fn join(&self, group: &str, topics: &[String]) -> Outcome<Self::Member>;

    /// Ends any transaction under `id`, and fences whoever held it.
    fn transactor(&self, id: &str, timeout: Duration) -> impl Reply<Self::Transactor>;
}

/// A reading of fixed extents that waits out open transactions, and belongs to no group.
pub trait Scan: Send {
    /// A chunk may be empty. `None` comes after the last.
    fn next(&mut self) -> impl Reply<Option<Chunk>>;
}

/// A member of a consumer group. After a rebalance it reads nothing until told where from.
pub trait Member: Send + Sync {
    /// Proof of one assignment, which the broker refuses after the next rebalance.
    type Ticket: Send + Sync;

    /// Waits up to `wait` for a first record, then takes what is there, up to about `max_bytes`.
    fn poll(&mut self, max_bytes: usize, wait: Duration) -> impl Reply<Chunk>;

    /// As of the last poll.
    fn assignment(&self) -> Option<(Vec<Place>, Self::Ticket)>;

    /// Reads these partitions from these offsets, and no others.
    fn read_from(&mut self, positions: &Positions) -> impl Reply<()>;

    fn commit(&mut self, positions: &Positions) -> impl Reply<()>;

    fn leave(self) -> impl Future<Output = ()> + Send;
}

pub trait Transactor: Send + Sync + Sized {
    type Ticket;

    /// Commits records and offsets together, and returns where the records end. After a failure
    /// the outcome is unknown and the transactor is gone; making the next one settles it.
    fn commit(
        self,
        records: Vec<Outgoing>,
        offsets: Option<(&Self::Ticket, &BTreeMap<Place, Committed>)>,
    ) -> impl Reply<(Self, Positions)>;
}

/// One partition of one topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topic: SmolStr,
    pub partition: i32,
}

impl Place {
    pub fn new(topic: &str, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.topic, self.partition)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    pub place: Place,
    pub key: SmolStr,
    pub value: Vec<u8>,
    pub headers: Vec<(String, String)>,
}

impl Outgoing {
    pub fn new(place: Place, key: &str, value: Vec<u8>) -> Self {
        Self { place, key: key.into(), value, headers: Vec::new() }
    }
}

/// A null key or value reads as an empty one. Only a [`Scan`] fills in the key and headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub place: Place,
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
