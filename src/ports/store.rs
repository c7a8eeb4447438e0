//! The ledger and what is derived from it. A read sees every write acknowledged before it began, unless
//! a node has crashed, which [`Store::nodes`] shows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use futures::TryFutureExt;
use smol_str::SmolStr;
use uuid::Uuid;

use super::{Call, Checkpoint, Epoch, Fingerprint, Nodes, Offset, Result};
use crate::curves::Curves;
use crate::ledger::{Erasure, Event, Head, Kind, Marks, Row, StoreId, SumTree, Write};
use crate::primitives::{EventId, Period, PlayerId, Time};
use crate::wire::activity::Activity;
use crate::wire::journal::{Fact, TopicId};

pub type Cursor = Vec<u8>;
/// A hash of a player's id, which is the order in which a store lists players.
pub type Token = i64;
/// For a source, a topic id and a partition: every record before the offset is in the store.
pub type SourceOffsets = BTreeMap<(String, TopicId, i32), Offset>;
/// A topic's id, and the number of one of its partitions.
pub type PartitionId = (TopicId, i32);

pub trait Store: Clone + Send + Sync + 'static {
    /// `None` until `init` has finished.
    fn id(&self) -> impl Call<Option<StoreId>>;

    /// Sets the id if it is still `old`. With it, it notes the partition count and makes this datacenter the home.
    fn give_id(&self, id: StoreId, old: Option<StoreId>, partitions: u32) -> impl Call<()>;

    /// The answer may be a second old, which is less than a restart takes.
    fn nodes(&self) -> impl Call<Nodes>;

    /// Where every read and write goes.
    fn datacenter(&self) -> &str;

    /// It is kept beside the id, so the two are replicated together.
    fn home_datacenter(&self) -> impl Call<Option<String>>;

    /// The other datacenters that have replicas.
    fn standbys(&self) -> impl Call<Vec<String>>;

    /// Succeeds if every datacenter would take any write. This one then has the newest id that any of them has.
    fn reach_standbys(&self) -> impl Call<()>;

    fn contact(&self) -> impl Call<Contact>;

    /// Leaves `repaired_at` as it is, which a person may be setting meanwhile.
    fn save_contact(&self, contact: Contact) -> impl Call<()>;

    fn save_repair(&self, at: Time) -> impl Call<()>;

    /// Leaves out players who have neither a rollup nor marks.
    fn heads(&self, players: &[PlayerId]) -> impl Call<Vec<(PlayerId, Head)>>;

    /// Oldest first. An event with many awards may come as several rows.
    fn rows(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> impl Call<Page<Row>>;

    /// As [`Self::rows`], but only what a total needs, which a store may read faster.
    fn events(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> impl Call<Page<Event>> {
        let events =
            |page: Page<Row>| Page { items: page.items.into_iter().map(|row| row.event).collect(), next: page.next };
        self.rows(player, span, from).map_ok(events)
    }

    /// From this key on, the key included, to either end of the player's ledger.
    fn rows_from(&self, player: &PlayerId, key: &RowKey, order: Order, from: Option<&Cursor>) -> impl Call<Page<Row>>;

    /// The rows of every player with these tokens. A player's are together, oldest first.
    fn rows_of_all(
        &self,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> impl Call<Page<(PlayerId, Row)>>;

    /// The children of these periods, or with `None` every sum.
    fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> impl Call<SumTree>;

    /// Adds the rows, and keeps the greater of each sum and of the rollup. A player's write that fails
    /// may land in part, but no part lands before those ahead of it. Several players' writes must
    /// be small together: a few thousand bytes.
    fn write(&self, writes: &[(PlayerId, Write)]) -> impl Call<()>;

    /// Keeps the higher of each mark. Several players' marks must be small together too.
    fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> impl Call<()>;

    fn token(&self, player: &PlayerId) -> Result<Token>;

    /// Players with ledger rows, from this token on. The order has nothing to do with their play, so
    /// the first few are a fair sample.
    fn players(&self, from: Token, limit: usize) -> impl Call<PlayerPage>;

    /// As [`Self::players`], of those with sums, a rollup or marks. After a restore they may be others.
    fn players_with_heads(&self, from: Token, limit: usize) -> impl Call<PlayerPage>;

    /// Saves the erasures and deletes all that is kept under these players, with *tombstones* that
    /// hide later writes too, until the store purges them. They must be few: about ten.
    fn erase(&self, players: &[(PlayerId, Erasure)]) -> impl Call<()>;

    /// The copy of the erasures topic.
    fn erasures(&self, from: Option<&Cursor>) -> impl Call<Page<Erasure>>;

    fn save_erasures(&self, erasures: &[Erasure]) -> impl Call<()>;

    /// When this player's tombstones, which hold their id, may be purged. `None` if the store has no such erasure.
    fn tombstones_last_until(&self, erasure: Erasure) -> impl Call<Option<Time>>;

    fn checkpoints(&self, store: StoreId) -> impl Call<BTreeMap<i32, Checkpoint>>;

    fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> impl Call<()>;

    /// The entries of a level-up partition that end past this offset, in the order of their ends.
    fn outbox(&self, store: StoreId, partition: PartitionId, past: Offset) -> impl Call<Vec<OutboxEntry>>;

    fn save_outbox(&self, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> impl Call<()>;

    /// Deletes the entries that end at or before these offsets.
    fn trim_outbox(&self, store: StoreId, ends: &[(PartitionId, Offset)]) -> impl Call<()>;

    /// The furthest record that was read from a by-player or grants partition in each of these epochs.
    fn last_reads(
        &self,
        store: StoreId,
        partition: PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> impl Call<Vec<Fingerprint>>;

    /// Keeps the greater offset.
    fn save_last_reads(&self, store: StoreId, epoch: Epoch, records: &[(PartitionId, Fingerprint)]) -> impl Call<()>;

    /// The copy of the journal.
    fn facts(&self) -> impl Call<BTreeSet<Fact>>;

    fn save_facts(&self, facts: &[Fact]) -> impl Call<()>;

    /// `key` is a store's id, or that of its [provisional offsets](crate::control::held).
    fn source_offsets(&self, key: Uuid) -> impl Call<SourceOffsets>;

    /// Keeps the greater of each.
    fn save_source_offsets(&self, key: Uuid, offsets: &SourceOffsets) -> impl Call<()>;

    /// What the index of the grants topic holds under this id.
    fn grant_parts(&self, id: &EventId) -> impl Call<BTreeSet<GrantPart>>;

    fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> impl Call<()>;

    /// Those saved within the last [`Notice::LASTS`], by the store's own clock.
    fn notices(&self) -> impl Call<Vec<Notice>>;

    /// Replaces the instance's earlier notice. An empty problem withdraws it.
    fn save_notice(&self, notice: &Notice) -> impl Call<()>;

    /// What to change in the keyspace's settings, so that it loses nothing.
    fn concerns(&self) -> impl Call<Vec<String>> {
        async { Ok(Vec::new()) }
    }

    /// The latest records of this month with lower ids, newest first.
    fn activity(&self, month: Period, before: Uuid, limit: usize) -> impl Call<Vec<Activity>>;

    /// Replaces the record with the same id.
    fn save_activity(&self, activity: &Activity) -> impl Call<()>;

    /// `None` if there is no record with this id.
    fn activity_record(&self, id: Uuid) -> impl Call<Option<Activity>>;

    /// The ids of the latest records below `before` that are indexed under this subject, newest first.
    fn activity_about(&self, subject: Uuid, before: Uuid, limit: usize) -> impl Call<Vec<Uuid>>;

    /// Notes that a record concerns these *subjects*, each a salted hash of a player's or a grant's id.
    fn index_activity(&self, id: Uuid, subjects: &[Uuid]) -> impl Call<()>;

    /// Every salt with which a subject may have been hashed.
    fn activity_salts(&self) -> impl Call<BTreeSet<Uuid>>;

    fn save_activity_salt(&self, salt: Uuid) -> impl Call<()>;

    /// Whether somebody signed out of this console session. It is remembered for at least a day.
    fn has_session_ended(&self, session: Uuid) -> impl Call<bool>;

    fn end_session(&self, session: Uuid) -> impl Call<()>;

    fn curves(&self) -> impl Call<Curves>;

    fn save_curves(&self, curves: &Curves) -> impl Call<()>;

    fn last_events(&self) -> impl Call<BTreeMap<String, LastEvent>>;

    /// Keeps the later arrival.
    fn save_last_event(&self, source: &str, last: LastEvent) -> impl Call<()>;
}

/// A place in a player's ledger: a time, a kind and an event's id.
pub type RowKey = (Time, Kind, SmolStr);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    OldestFirst,
    NewestFirst,
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

#[derive(Debug)]
pub struct PlayerPage {
    pub players: Vec<(Token, PlayerId)>,
    /// Where the next page starts. Every player with a lower token has been listed.
    pub next: Option<Token>,
}

impl PlayerPage {
    /// From the first `limit + 1` players. Those who share a token stay on one page.
    pub fn cut(mut players: Vec<(Token, PlayerId)>, limit: usize) -> Self {
        let next = players
            .get(limit)
            .and_then(|(over, _)| if players[0].0 < *over { Some(*over) } else { over.checked_add(1) });
        players.retain(|(token, _)| next.is_none_or(|next| *token < next));
        Self { players, next }
    }
}

/// Level-ups that were committed to one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutboxEntry {
    /// They all lie before this offset.
    pub end: Offset,
    pub epoch: Epoch,
    /// Each is its player's token, and a `LevelUp` in protobuf without the player's id.
    pub level_ups: Vec<(Token, Vec<u8>)>,
}

impl OutboxEntry {
    /// A level-up takes at most about 2 kB, so an entry stays under 1 MB.
    pub const MOST_LEVEL_UPS: usize = 400;

    /// Tells apart the entries with one end. Those that start with the same record and are as long are the same.
    pub fn id(&self) -> Uuid {
        let first = self.level_ups.first().map_or(&[][..], |(_, value)| value);
        Uuid::new_v5(&Uuid::from_u128(self.level_ups.len() as u128), first)
    }
}

/// One message of a grant, as digests. Those of all its messages add up to the same sums however
/// its awards were shared among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantPart {
    /// Of each player, mini and amount, and of whether any level was paid.
    pub amounts: u128,
    /// Of each player, mini and paid level.
    pub paid_levels: u128,
}

/// An instance's word that it has yielded, for `status`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub instance: String,
    pub problem: String,
}

impl Notice {
    /// So that it goes when its instance does.
    pub const LASTS: Duration = Duration::from_secs(30);
}

/// The last event applied from a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LastEvent {
    pub arrived_at: Time,
    pub event_time: Time,
}

/// What has come of [`Store::reach_standbys`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contact {
    pub reached_at: Option<Time>,
    /// The start and the end of the last stretch in which they were missed.
    pub missed: Option<(Time, Time)>,
    /// From the start of the first long stretch that no repair has followed, to the end of the last.
    pub outage: Option<(Time, Time)>,
    pub repaired_at: Option<Time>,
}
