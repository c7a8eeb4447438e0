//! The log's index, which finds a record by a salted hash, so that the log holds no player's id.

use futures::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use crate::ports::{Result, Store};
use crate::primitives::{EventId, PlayerId};
use crate::retry::RetryPolicy;

const SUBJECTS_PER_CALL: usize = 50;
/// Few, because each call writes to many partitions, and Apply shares the nodes.
const CALLS_AT_ONCE: usize = 4;

/// What a record concerns.
pub enum Subject {
    Player(PlayerId),
    /// As an export of the whole ledger does.
    EveryPlayer,
    /// By its id on the grants topic.
    Grant(EventId),
}

/// There are several only if several processes made the first one at once.
pub struct Salts {
    first: Uuid,
    others: Vec<Uuid>,
}

impl Salts {
    /// Makes one if there is none.
    pub async fn read<S: Store>(store: &S) -> Result<Self> {
        let mut salts = store.activity_salts().await?;
        if let Some(first) = salts.pop_first() {
            return Ok(Self { first, others: salts.into_iter().collect() });
        }
        let first = Uuid::new_v4();
        store.save_activity_salt(first).await?;
        Ok(Self { first, others: Vec::new() })
    }

    /// The salt of new hashes.
    pub fn first(&self) -> Uuid {
        self.first
    }

    /// The hash under which to store the subject.
    pub fn hash(&self, subject: &Subject) -> Uuid {
        subject.hash(self.first)
    }

    /// Every hash under which the subject may have been stored.
    pub fn hashes(&self, subject: &Subject) -> Vec<Uuid> {
        [self.first].iter().chain(&self.others).map(|salt| subject.hash(*salt)).collect()
    }

    pub async fn index<S: Store>(&self, store: &S, record: Uuid, subjects: &[Subject]) -> Result<()> {
        let hashes: Vec<Uuid> = subjects.iter().map(|subject| self.hash(subject)).collect();
        let writes = hashes.chunks(SUBJECTS_PER_CALL);
        let write = |some| RetryPolicy::BRIEF.retry(move || store.index_activity(record, some));
        stream::iter(Vec::from_iter(writes.map(write))).buffer_unordered(CALLS_AT_ONCE).try_collect().await
    }

    /// The ids of the latest records below `before` that concern any of the subjects, newest first.
    pub async fn find<S: Store>(
        &self,
        store: &S,
        subjects: &[Subject],
        before: Uuid,
        limit: usize,
    ) -> Result<Vec<Uuid>> {
        let mut ids = Vec::new();
        for hash in subjects.iter().flat_map(|subject| self.hashes(subject)).collect::<Vec<_>>() {
            ids.extend(store.activity_about(hash, before, limit).await?);
        }
        ids.sort_unstable_by(|one, other| other.cmp(one));
        ids.dedup();
        ids.truncate(limit);
        Ok(ids)
    }
}

impl Subject {
    /// It is stored, so the way in which it is made never changes.
    pub fn hash(&self, salt: Uuid) -> Uuid {
        let name = match self {
            Self::Player(player) => format!("player:{player}"),
            Self::EveryPlayer => "every player".to_owned(),
            Self::Grant(id) => format!("grant:{id}"),
        };
        Uuid::new_v5(&salt, name.as_bytes())
    }
}
