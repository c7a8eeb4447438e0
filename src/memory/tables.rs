//! One field for each of Cassandra's tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;
use uuid::Uuid;

use crate::curves::Curves;
use crate::ledger::{Erasure, Event, Head, Row, SumTree};
use crate::ports::{
    Arrivals, BlockSummary, Checkpoint, Contact, Epoch, Fingerprint, GrantPart, GrantRun, IndexedLetter, LastEvent,
    LetterHistory, Notice, Offset, OutboxEntry, PartitionId, SourceOffsets,
};
use crate::primitives::{EventId, Period, PlayerId, StoreId, Time};
use crate::wire::activity::Activity;
use crate::wire::journal::Fact;

#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Tables>>);

#[derive(Clone, Default)]
pub struct Tables {
    pub id: Option<StoreId>,
    /// It is alone in its datacenter, which has no name. The simulator's twin has more.
    pub home_datacenter: String,
    pub contact: Contact,
    pub ledger: BTreeMap<PlayerId, BTreeMap<Event, Row>>,
    pub sums: BTreeMap<PlayerId, (Head, SumTree)>,
    pub checkpoints: BTreeMap<StoreId, BTreeMap<i32, Checkpoint>>,
    pub outbox: BTreeMap<(StoreId, PartitionId, Offset, Epoch, Uuid), OutboxEntry>,
    pub last_reads: BTreeMap<(StoreId, PartitionId, Epoch), Fingerprint>,
    /// How many entries each correction covered: of a period's sum, or with `None` of the rollup.
    pub corrections: BTreeMap<(PlayerId, Option<Period>), i64>,
    pub erasures: BTreeSet<Erasure>,
    pub tombstones: BTreeSet<PlayerId>,
    pub facts: BTreeSet<Fact>,
    pub source_offsets: BTreeMap<StoreId, SourceOffsets>,
    pub grant_parts: BTreeMap<EventId, BTreeSet<GrantPart>>,
    pub grant_locations: BTreeMap<Uuid, BTreeSet<GrantRun>>,
    pub letter_keys: BTreeMap<Uuid, LetterHistory>,
    /// By index and offset, as are the next two. Whether a letter is closed is in `closed_letters`.
    pub letters: BTreeMap<(Uuid, Offset), IndexedLetter>,
    pub closed_letters: BTreeSet<(Uuid, Offset)>,
    pub letter_summaries: BTreeMap<(Uuid, Offset), BlockSummary>,
    pub notices: BTreeMap<String, (Notice, Instant)>,
    pub activity: BTreeMap<Uuid, Activity>,
    /// Each subject with the id of a record.
    pub activity_by_subject: BTreeSet<(Uuid, Uuid)>,
    pub activity_salts: BTreeSet<Uuid>,
    pub ended_sessions: BTreeSet<Uuid>,
    pub curves: Curves,
    pub last_events: BTreeMap<String, LastEvent>,
    pub traffic: BTreeMap<(Time, String, Uuid), Arrivals>,
}

impl Memory {
    pub fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock()
    }
}

pub(super) fn keep_greater<T: Ord + Clone>(stored: &mut T, written: &T) {
    if *written > *stored {
        stored.clone_from(written);
    }
}
