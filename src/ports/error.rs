//! How a call to Kafka or Cassandra can fail, by what the caller should do next.

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// The result of a call to a server, from a future that can move between threads.
pub trait Call<T>: Future<Output = Result<T>> + Send {}
impl<T, F: Future<Output = Result<T>> + Send> Call<T> for F {}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The same call may work later.
    #[error("{1}")]
    Unavailable(Server, String),
    /// The server will not take this call from this process, however often it is made. It may take
    /// it from another, so an instance yields its partitions.
    #[error("{0}")]
    Refused(String),
    /// The data is at fault, so every instance would meet the same. It blocks its partition.
    #[error("{0}")]
    Invalid(String),
    /// What is held in memory can no longer be trusted: drop it, and recover.
    #[error("{0}")]
    Interrupted(Interruption),
    /// Somebody must act, and the message says how.
    #[error("{0}")]
    Fatal(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Kafka,
    Cassandra,
}

impl Server {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kafka => "kafka",
            Self::Cassandra => "cassandra",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interruption {
    #[error("the group's partitions were shared out anew")]
    Rebalanced,
    #[error("the next record to read is no longer in its topic")]
    OutOfRange,
    #[error("the keyspace was replaced")]
    StoreChanged,
    #[error("a topic was deleted and made again")]
    TopicChanged,
    /// The member must join its group anew.
    #[error("the home has moved, or the partition count was raised")]
    Rearranged,
    #[error("marks may have come from another partition, or from a former home")]
    MarksRaised,
    #[error(
        "a broker or a Cassandra node has stopped or restarted, and may have lost its last writes, so the work must be done again"
    )]
    ServerRestarted,
    #[error("level-ups that Kafka had lost were published again")]
    Republished,
}
