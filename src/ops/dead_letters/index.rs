//! Finding the index that belongs to today's topics, and reading it.
//!
//! An index is what follows from the starts of two topics, and nothing in it is ever taken back. So where something
//! would have to be, another index takes over, under another id, and is filled from the topics: when either topic is
//! made again, when closings are deleted, when the keyspace is replaced, and when Kafka loses a record that was copied.

use std::collections::BTreeMap;
use std::ops::Range;

use uuid::Uuid;

use super::scan::{only_extent, retained};
use crate::control::Home;
use crate::control::durable::{check_nodes, is_lost};
use crate::control::mirror::{Mirror, MirroredTable};
use crate::ports::{
    BlockSummary, Fault, Fingerprint, IndexedLetter, Interruption, LetterHistory, Log, Nodes, Offset, PartitionId,
    Result, Store, TopicPartition,
};
use crate::primitives::StoreId;
use crate::store::load::run_concurrently;

pub const ITEMS_PER_CALL: usize = 50;

/// What the index finds offsets by.
pub enum LetterKey<'a> {
    Letter(Uuid),
    Player(&'a str),
    /// A match or a grant.
    Event(&'a str),
    /// The letters that may name any player or match, because they cannot be decoded or name too many.
    Unsearchable,
    /// The offsets of the notes, before each of which every letter is closed.
    ClosedBefore,
}

#[derive(Clone, Copy)]
pub enum LetterTopic {
    Letters,
    Closings,
}

/// An index, and how far it had got in each topic when it was opened. It may have got further since.
pub struct MirroredLetters<'a, L, S> {
    pub index: LetterIndex<'a, S>,
    pub letters: Mirror<'a, L, S>,
    pub closings: Mirror<'a, L, S>,
}

impl<'a, L: Log, S: Store> MirroredLetters<'a, L, S> {
    /// It writes nothing. `None` if the store has no id yet, or if Kafka gives topics no ids, so that one which was
    /// made again could be taken for the old one.
    pub async fn open(home: &'a Home<L>, store: &'a S) -> Result<Option<Self>> {
        let names = &home.names;
        let (store_id, letter_topic, closed_topic, closed) = futures::try_join!(
            store.id(),
            home.topic_id(&names.dead_letter),
            home.topic_id(&names.closed_letter),
            retained(home, &names.closed_letter)
        )?;
        let Some(store_id) = store_id.filter(|_| !letter_topic.is_nil()) else { return Ok(None) };
        let mut id = Uuid::new_v5(&store_id, format!("{letter_topic} {closed_topic} {}", closed.start).as_bytes());
        loop {
            let (letters, closings) = futures::try_join!(
                Mirror::open_in(home, store, store_id, MirroredTable::DeadLetters { index: id }),
                Mirror::open_in(home, store, store_id, MirroredTable::ClosedLetters { index: id })
            )?;
            if letters.topic_id != letter_topic || closings.topic_id != closed_topic {
                return Err(Fault::Interrupted(Interruption::TopicChanged));
            }
            let index = LetterIndex { store, id, store_id, nodes: letters.held.incarnation.cassandra };
            let mirrored = Self { index, letters, closings };
            if !mirrored.has_a_lost_record(home).await? {
                return Ok(Some(mirrored));
            }
            // Nobody saves a position in that index again, so every process passes it over in the same way.
            id = Uuid::new_v5(&id, b"next");
        }
    }

    /// Only records that Kafka has had time to flush are copied, so this takes a loss such as an unclean election's.
    async fn has_a_lost_record(&self, home: &Home<L>) -> Result<bool> {
        let topics = [
            (LetterTopic::Letters, &home.names.dead_letter, &self.letters),
            (LetterTopic::Closings, &home.names.closed_letter, &self.closings),
        ];
        for (topic, name, mirror) in topics {
            if mirror.is_first_since_restart
                && let Some(last) = self.index.last_copied(topic).await?
                && is_lost(&home.log, &TopicPartition::new(name, 0), &only_extent(&mirror.retained), last).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Each read fails if the store may have lost rows since the index was opened, because an open letter or a closing
/// that is missing would look like none.
pub struct LetterIndex<'a, S> {
    pub store: &'a S,
    pub id: Uuid,
    store_id: StoreId,
    nodes: Nodes,
}

impl<S> Clone for LetterIndex<'_, S> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<S: Store> LetterIndex<'_, S> {
    /// The index's id is the salt, so that the store holds no player's id.
    pub fn hash(&self, key: &LetterKey<'_>) -> Uuid {
        let name = match key {
            LetterKey::Letter(id) => format!("letter:{id}"),
            LetterKey::Player(player) => format!("player:{player}"),
            LetterKey::Event(id) => format!("event:{id}"),
            LetterKey::Unsearchable => "unsearchable".to_owned(),
            LetterKey::ClosedBefore => "closed before".to_owned(),
        };
        Uuid::new_v5(&self.id, name.as_bytes())
    }

    /// One for each id, in the same order.
    pub async fn histories(&self, ids: &[Uuid]) -> Result<Vec<LetterHistory>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<Uuid> = ids.iter().map(|id| self.hash(&LetterKey::Letter(*id))).collect();
        let reads = keys.chunks(ITEMS_PER_CALL).map(|keys| self.store.letter_histories(keys));
        let found: BTreeMap<_, _> = run_concurrently(reads.collect()).await?.into_iter().flatten().collect();
        self.checked(keys.iter().map(|key| found.get(key).cloned().unwrap_or_default()).collect()).await
    }

    pub async fn offsets(&self, key: Uuid, from: Offset, limit: usize) -> Result<Vec<Offset>> {
        self.checked(self.store.letter_offsets(key, from, limit).await?).await
    }

    /// By the highest note that has been copied.
    pub async fn closed_before(&self) -> Result<Offset> {
        let last = self.store.last_letter_offset(self.hash(&LetterKey::ClosedBefore)).await?;
        self.checked(last.unwrap_or(0)).await
    }

    /// The offsets lie within one block.
    pub async fn letters(&self, offsets: Range<Offset>) -> Result<Vec<IndexedLetter>> {
        self.checked(self.store.letters(self.id, offsets).await?).await
    }

    pub async fn summaries(&self, blocks: Range<Offset>) -> Result<BTreeMap<Offset, BlockSummary>> {
        self.checked(self.store.block_summaries(self.id, blocks).await?).await
    }

    /// Call it before the record is copied, so that the index holds nothing past the last one that is noted.
    pub async fn note_copied(&self, topic: LetterTopic, record: Fingerprint) -> Result<()> {
        self.store.save_last_reads(self.store_id, 0, &[(self.partition(topic), record)]).await
    }

    async fn last_copied(&self, topic: LetterTopic) -> Result<Option<Fingerprint>> {
        Ok(self.store.last_reads(self.store_id, self.partition(topic), 0..=0).await?.pop())
    }

    /// The last records are noted as if the index were a topic, with a partition for each of its two topics.
    fn partition(&self, topic: LetterTopic) -> PartitionId {
        (self.id, topic as i32)
    }

    async fn checked<T>(&self, read: T) -> Result<T> {
        if self.store.id().await? != Some(self.store_id) {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        check_nodes(self.store, self.nodes).await?;
        Ok(read)
    }
}
