//! Moving the home to another datacenter or Kafka cluster.
//!
//! Offsets and transactions do not survive mirroring, so the new home starts from the standby's copy of the
//! keyspace, under a new store id. What that copy lacks comes from the sources and from a [`drain`].

pub mod clusters;
pub mod drain;
pub mod take_over;
