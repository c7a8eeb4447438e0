//! The one mechanism that copies a topic of ours into a table of the store.
//!
//! A [`Mirror`] keeps the position, and a [`Merge`] writes the rows. The position is saved after the rows, and as a
//! [held offset](super::held), so it falls back by itself when a server restarts, the keyspace is replaced or the
//! topic is made again. Any number of processes may copy at once, because a merge is idempotent.

use uuid::Uuid;

use super::Home;
use super::held::HeldOffsets;
use super::journal::{self, identify};
use crate::ports::{
    Call, Extents, Fault, Interruption, Log, Names, Positions, Record, Result, Scan, SourceOffsets, Store,
};
use crate::primitives::StoreId;
use crate::retry::RetryPolicy;
use crate::store::load::Loader;
use crate::wire::journal::{Fact, TopicId};

/// The tables that are copied from a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MirroredTable {
    ActivityLog,
    Erasures,
    GrantIds,
    GrantLocations,
    /// Each index of dead letters has positions of its own, in these two topics.
    DeadLetters {
        index: Uuid,
    },
    ClosedLetters {
        index: Uuid,
    },
}

impl MirroredTable {
    /// Its position is stored under this name, which never changes. The space keeps it apart from any source's.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ActivityLog => "activity log",
            Self::Erasures => "copy of erasures",
            Self::GrantIds => "grant index",
            Self::GrantLocations => "grant locations",
            Self::DeadLetters { .. } => "dead letters",
            Self::ClosedLetters { .. } => "closed letters",
        }
    }

    fn position_name(self) -> String {
        match self {
            Self::DeadLetters { index } | Self::ClosedLetters { index } => format!("{} of {index}", self.name()),
            _ => self.name().to_owned(),
        }
    }

    fn topic(self, names: &Names) -> &String {
        match self {
            Self::ActivityLog | Self::GrantIds | Self::GrantLocations => &names.grants,
            Self::Erasures => &names.erasures,
            Self::DeadLetters { .. } => &names.dead_letter,
            Self::ClosedLetters { .. } => &names.closed_letter,
        }
    }

    /// Whether a total or a level-up can be wrong if records leave the topic before they are copied.
    fn loss_is_a_gap(self) -> bool {
        matches!(self, Self::Erasures | Self::GrantIds)
    }
}

/// Writes a topic's records into a table.
pub trait Merge: Send {
    /// Records come in order within a partition, and may come again, in this process or in another at the same time.
    fn merge(&mut self, records: &[Record]) -> impl Call<()>;
}

/// How far one table had been copied when the mirror was opened. Open it before reading the table: then every record
/// is either in the table or in [`Self::uncopied`].
pub struct Mirror<'a, L, S> {
    home: &'a Home<L>,
    store: &'a S,
    table: MirroredTable,
    pub held: HeldOffsets,
    pub topic_id: TopicId,
    /// What the topic holds.
    pub retained: Extents,
    /// The part of that which the table may lack.
    pub uncopied: Extents,
    /// What left the topic before it was copied.
    pub lost: Extents,
    /// No position has been saved since a server last restarted, so either side may have lost what the other has.
    pub is_first_since_restart: bool,
}

impl<'a, L: Log, S: Store> Mirror<'a, L, S> {
    /// It writes nothing.
    pub async fn open(home: &'a Home<L>, store: &'a S, table: MirroredTable) -> Result<Self> {
        let store_id = Loader { store, retry_policy: RetryPolicy::BRIEF }.store_id().await?;
        Self::open_in(home, store, store_id, table).await
    }

    /// For a caller that knows the store's id, or is about to give it.
    pub async fn open_in(home: &'a Home<L>, store: &'a S, store_id: StoreId, table: MirroredTable) -> Result<Self> {
        let topic = table.topic(&home.names);
        let (topic_id, held) = futures::try_join!(home.topic_id(topic), HeldOffsets::current(home, store, store_id))?;
        let (durable, provisional) = futures::try_join!(store.source_offsets(store_id), held.provisional(store))?;
        // After the positions, so that none of them is past the end.
        let retained = home.extents(topic).await?;

        let mut uncopied = Extents::new();
        let mut lost = Extents::new();
        let mut is_first_since_restart = false;
        for (partition, extent) in &retained {
            let key = (table.position_name(), topic_id, partition.number);
            is_first_since_restart |= !provisional.contains_key(&key);
            let copied = durable.get(&key).max(provisional.get(&key)).copied().unwrap_or(0);
            if copied < extent.start {
                lost.insert(partition.clone(), copied..extent.start);
            }
            uncopied.insert(partition.clone(), copied.clamp(extent.start, extent.end)..extent.end);
        }
        Ok(Self { home, store, table, held, topic_id, retained, uncopied, lost, is_first_since_restart })
    }

    pub fn is_up_to_date(&self) -> bool {
        self.lost.is_empty() && self.uncopied.values().all(|extent| extent.is_empty())
    }

    /// Copies all that was uncopied. It may be dropped at any point, and the next one goes on from the last chunk.
    pub async fn catch_up(&self, table: &mut impl Merge) -> Result<()> {
        self.pass_lost_records().await?;
        if !self.is_up_to_date() {
            let mut scan = self.home.log.scan(&self.uncopied)?;
            while let Some(chunk) = scan.next().await? {
                if !chunk.records.is_empty() {
                    self.check_topic().await?;
                    table.merge(&chunk.records).await?;
                }
                self.save(&chunk.positions).await?;
            }
        }
        if self.is_first_since_restart {
            let ends = self.uncopied.iter().map(|(partition, extent)| (partition.clone(), extent.end));
            self.save(&ends.collect()).await?;
        }
        Ok(())
    }

    /// Fails if the topic was made again since the mirror was opened, so that what was read may be of the new one.
    pub async fn check_topic(&self) -> Result<()> {
        let now = self.home.topic_id(self.table.topic(&self.home.names)).await?;
        if now == self.topic_id { Ok(()) } else { Err(Fault::Interrupted(Interruption::TopicChanged)) }
    }

    /// The gap goes into the journal before the position moves past it.
    async fn pass_lost_records(&self) -> Result<()> {
        for (partition, offsets) in &self.lost {
            self.check_topic().await?;
            if self.table.loss_is_a_gap() {
                let gap = Fact::lacks(self.held.store_id, identify(partition, self.topic_id), offsets.clone());
                journal::record(self.home, self.store, &[gap]).await?;
            }
            self.save(&[(partition.clone(), offsets.end)].into()).await?;
        }
        Ok(())
    }

    async fn save(&self, reached: &Positions) -> Result<()> {
        let key = |number| (self.table.position_name(), self.topic_id, number);
        let offsets: SourceOffsets =
            reached.iter().map(|(partition, offset)| (key(partition.number), *offset)).collect();
        self.held.save(self.store, &offsets).await
    }
}
