//! What xpledger needs of Kafka and of Cassandra, and how either can fail.
//! Every call ends within a minute, and a call that fails may still take effect later.

mod checkpoint;
mod error;
mod incarnation;
mod log;
mod names;
mod schema;
mod store;

pub use checkpoint::{Checkpoint, DurablePoint, OwnerReport, StateName};
pub use error::{Call, Fault, Interruption, Result, Server};
pub use incarnation::{Epoch, Incarnation, Nodes, TopicEpochs};
pub use log::{
    Chunk, Committed, Extents, Fingerprint, Log, Member, Offset, Offsets, Outgoing, Positions, Record, Scan, TopicIds,
    TopicKind, TopicPartition, Transactor,
};
pub use names::Names;
pub use schema::SchemaAdmin;
pub use store::*;
