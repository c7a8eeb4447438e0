//! How we find out that a server may have forgotten its last writes.
//!
//! Kafka and Cassandra both acknowledge a write before it is on disk, and a crash says nothing of what it took.
//! But no write is forgotten without a restart or a new leader, and either of those changes the incarnation.

use std::collections::BTreeMap;

use uuid::Uuid;

/// The sum of some partitions' leader epochs. It grows whenever one of them gets a leader, even the same one again.
pub type Epoch = i64;
pub type TopicEpochs = BTreeMap<String, Epoch>;

/// The Cassandra nodes of this datacenter that answer, and when they started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nodes {
    /// Of each node's id and start. It changes when a node stops, and again when it is back.
    pub digest: Uuid,
    /// In seconds, by that node's clock.
    pub last_start: i64,
}

/// While this stays the same, both of the home's servers hold all that they have acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Incarnation {
    /// Of all our topics.
    pub kafka: Epoch,
    pub cassandra: Nodes,
}

impl Incarnation {
    /// For comparing with another process's, which may reach other nodes, as through a tunnel.
    pub fn has_restarted_since(&self, earlier: &Self) -> bool {
        self.kafka != earlier.kafka || self.cassandra.last_start > earlier.cassandra.last_start
    }

    pub fn id(&self) -> Uuid {
        Uuid::new_v5(&self.cassandra.digest, &self.kafka.to_be_bytes())
    }
}
