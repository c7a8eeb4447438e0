//! Records of the journal topic: facts about the deployment that must outlive a topic or a keyspace.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Unreadable, format, internal};
use crate::primitives::{StoreId, Time};

/// Kafka's own, which is new each time that a topic is made.
pub type TopicId = Uuid;

/// What stands for a topic's id on Kafka before 2.8, which has none. A topic that is made again there keeps it.
pub fn id_from_name(topic: &str) -> TopicId {
    Uuid::new_v5(&Uuid::nil(), topic.as_bytes())
}

/// Whether an id that was stored is of the topic that is there now. It is if the cluster has only gained ids since.
pub fn is_same_topic(name: &str, stored: TopicId, now: TopicId) -> bool {
    stored == now || stored == id_from_name(name)
}

/// A fact stays true, so the journal is a set: neither order nor repeats matter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "fact", rename_all = "snake_case")]
pub enum Fact {
    /// One of our topics has had this id.
    Topic { name: String, id: TopicId },
    /// Route has read a source's topic that had this id. Its partitions then began at these offsets.
    SourceTopic { source: String, name: String, id: TopicId, starts: Vec<i64> },
    /// The players are or were shared among this many partitions, however many the topics have.
    Partitions { count: u32 },
    /// `init` has made this store. The greatest id is the one in use.
    Store { id: StoreId },
    /// Records left a partition before this store had them. With no offsets, they were in a topic
    /// that had the same name before this one.
    Lacks { store: StoreId, partition: PartitionRef, offsets: Option<(i64, i64)> },
    /// An operator said to pass over this record, which cannot be read.
    Skipped { partition: PartitionRef, offset: i64 },
    /// A replay filled these gaps of this store, or somebody accepted their loss. Every player is then walked.
    Closed { store: StoreId, gaps: BTreeSet<Uuid>, loss: Option<Loss> },
    /// The partition count was raised to this, while this store was whole. The greatest count is the one in use.
    Repartitioned { count: u32, store: StoreId },
    /// This store's marks hold every level-up from before the count was raised to this.
    Regrouped { count: u32, store: StoreId },
    /// `init --take-over` has begun a move. The move with the greatest store id says where the home is.
    Moved(Move),
    /// Kafka lost the end of a by-player partition, with the record that an owner of this store had read at this offset.
    Truncated { store: StoreId, partition: PartitionRef, offset: i64 },
    /// Under this incarnation of the servers, the owners went back to before the last repartition.
    Rewound { store: StoreId, incarnation: Uuid },
    /// Sums and marks are stored under high timestamps. An owner of format 4 or before would write them in vain, and
    /// stops at this fact because it cannot read it.
    HighTimestamps,
    /// Nothing is announced until a `Resumed` names this fact's id.
    Paused(Pause),
    /// The last sheet of a cutover has been sent, so this pause is to end once the sheet is applied.
    Imported { pause: Uuid },
    /// These pauses are over. Every player is then walked.
    Resumed { pauses: BTreeSet<Uuid> },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub at: Time,
    pub author: String,
    pub reason: String,
    /// A new deployment began with it, and waits for its opening balances.
    pub is_cutover: bool,
}

impl Pause {
    pub fn id(&self) -> Uuid {
        Fact::Paused(self.clone()).id()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Move {
    /// The new home's store id. The move is finished once the keyspace has it.
    pub store: StoreId,
    /// The store that it carries on, unless the standby's copy of that was not whole.
    pub from: Option<StoreId>,
    pub datacenter: String,
    /// The ids of our topics in the new home.
    pub topics: BTreeMap<String, TopicId>,
    /// The ids of our topics in the former home.
    pub left: BTreeMap<String, TopicId>,
    pub at: Time,
    /// The standby may have lacked what was stored after this.
    pub read_from: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionRef {
    pub topic: String,
    pub topic_id: TopicId,
    pub number: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    pub at: Time,
    pub author: String,
    pub lost: Vec<String>,
}

impl Fact {
    pub fn lacks(store: StoreId, partition: PartitionRef, offsets: Range<i64>) -> Self {
        Self::Lacks { store, partition, offsets: Some((offsets.start, offsets.end)) }
    }

    /// A hash of the fact's JSON. `Closed` facts and checkpoints store such ids, so the JSON of a released fact must
    /// never change.
    pub fn id(&self) -> Uuid {
        Uuid::new_v5(&Uuid::nil(), self.json().as_bytes())
    }

    pub fn encode(&self) -> Vec<u8> {
        format::seal(&internal::JournalRecord { format: format::CURRENT, fact: self.json() })
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let record: internal::JournalRecord = format::open(bytes)?;
        serde_json::from_str(&record.fact).map_err(|_| format::damaged(bytes))
    }

    fn json(&self) -> String {
        serde_json::to_string(self).expect("strings and numbers always serialize")
    }
}
