//! The twin of Cassandra: the in-memory store behind a link, with pages and writes cut small.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::try_join_all;
use uuid::Uuid;
use xpledger::control::durable::check_nodes;
use xpledger::curves::Curves;
use xpledger::ledger::{Erasure, Event, Head, Marks, Row, SumTree, Write};
use xpledger::memory::Memory;
use xpledger::ports::*;
use xpledger::primitives::{Day, EventId, Period, PlayerId, StoreId, Time};
use xpledger::wire::activity::Activity;
use xpledger::wire::closed_letter::Resolution;
use xpledger::wire::journal::Fact;

use super::link::{Link, unavailable};
use super::wire::Wire;

const PAGE_ROWS: usize = 4;

#[derive(Clone, Default)]
pub struct Keyspace {
    pub memory: Memory,
    pub datacenter: &'static str,
    /// The other datacenter's name and replicas, and the way there.
    pub standby: Option<(&'static str, Memory, Wire)>,
    /// The keyspace has yet to be altered to have that standby.
    pub hides_standby: Arc<AtomicBool>,
    pub dropped: Arc<AtomicBool>,
    pub restarts: Arc<AtomicI64>,
    /// How often an owner under a later incarnation has taken a checkpoint back.
    pub rewinds: Arc<AtomicUsize>,
    /// Cassandra refuses this player's data for good, whoever sends it.
    pub poisoned: Arc<Mutex<Option<PlayerId>>>,
    /// Lands just before the next read that goes on from an earlier page, as a zombie's write may.
    pub between_pages: Arc<Mutex<Option<(PlayerId, Write)>>>,
    /// The next write of marks times out, and never lands.
    pub fails_next_marks: Arc<AtomicBool>,
    pub cost: Arc<Cost>,
}

/// What players' data has cost so far.
#[derive(Default)]
pub struct Cost {
    pub reads: AtomicUsize,
    pub rows_read: AtomicUsize,
    pub writes: AtomicUsize,
    pub rows_written: AtomicUsize,
    /// Players in pages of the list of all players.
    pub listed: AtomicUsize,
    /// Read from the index of dead letters.
    pub letter_rows: AtomicUsize,
}

impl Keyspace {
    fn open(&self) -> Result<&Memory> {
        if self.dropped.load(Relaxed) { Err(unavailable(Server::Cassandra, "no keyspace")) } else { Ok(&self.memory) }
    }

    fn replicate(&self, mutation: impl FnOnce(&Memory) + Send + 'static) {
        if let Some((_, replicas, wire)) = &self.standby {
            wire.get().replicate(replicas, mutation);
        }
    }

    /// A cursor is the key of its page's first row. If that is gone, so is the keyspace.
    fn page<T>(&self, mut items: Vec<T>, from: Option<&Cursor>, key: impl Fn(&T) -> Cursor) -> Page<T> {
        let start = from.map(|from| items.iter().position(|item| key(item) == *from).unwrap_or(items.len()));
        items.drain(..start.unwrap_or(0));
        let next = items.get(PAGE_ROWS).map(key);
        items.truncate(PAGE_ROWS);
        self.count_read(items.len());
        Page { items, next }
    }

    fn count_letter_rows(&self, rows: usize) {
        self.cost.letter_rows.fetch_add(rows, Relaxed);
    }

    fn count_rewinds(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) {
        let tables = self.memory.tables();
        let restarts = |checkpoint: &Checkpoint| checkpoint.incarnation.map(|it| (it.kafka, it.cassandra.last_start));
        for (number, new) in checkpoints {
            let old = tables.checkpoints.get(&store).and_then(|stored| stored.get(number));
            if old.is_some_and(|old| new.input < old.input && restarts(new) > restarts(old)) {
                self.rewinds.fetch_add(1, Relaxed);
            }
        }
    }

    fn count_read(&self, rows: usize) {
        self.cost.reads.fetch_add(1, Relaxed);
        self.cost.rows_read.fetch_add(rows, Relaxed);
    }
}

fn key_of(Row { event, .. }: &Row) -> Cursor {
    let numbers = event.awards.iter().flat_map(|award| [award.xp, award.mini.as_str().as_bytes()[0].into()]);
    numbers.chain([event.time.millis()]).flat_map(i64::to_be_bytes).chain(event.id.as_str().bytes()).collect()
}

#[derive(Clone)]
pub struct TwinStore {
    pub keyspace: Keyspace,
    pub link: Link,
}

/// Calls the in-memory store, which never waits, over the link.
macro_rules! call {
    ($twin:ident.read, $method:ident($($argument:expr),*)) => {{
        let keyspace = $twin.keyspace.clone();
        $twin.link.read(Server::Cassandra, move || keyspace.open()?.$method($($argument),*).now_or_never().unwrap()).await
    }};
    ($twin:ident.write, $method:ident($($argument:expr),*)) => {{
        let keyspace = $twin.keyspace.clone();
        let mutation = move |memory: &Memory| memory.$method($($argument),*).now_or_never().unwrap().unwrap();
        let write = move || {
            keyspace.open()?;
            if keyspace.standby.is_some() {
                keyspace.replicate(mutation.clone());
            }
            keyspace.open().map(mutation)
        };
        $twin.link.write(Server::Cassandra, write).await
    }};
}

/// The later id wins, as the later write would.
fn set_home(memory: &Memory, id: Option<StoreId>, datacenter: &str) {
    let mut tables = memory.tables();
    if id >= tables.id {
        tables.id = id;
        tables.home_datacenter = datacenter.to_owned();
    }
}

impl TwinStore {
    fn check_clock(&self) -> Result<()> {
        if self.link.refused.load(Relaxed) { Err(Fault::Refused("the clock is ahead".into())) } else { Ok(()) }
    }

    /// For a write that dies with its connection, and so does not land after a restart. Other writes may, as those of
    /// a process that was frozen just before it sent them. For marks and the outbox that is a known limit.
    async fn write_before_any_restart(&self, mutation: impl FnOnce(&Memory) + Clone + Send + 'static) -> Result<()> {
        let keyspace = self.keyspace.clone();
        let restarts = keyspace.restarts.load(Relaxed);
        let write = move || {
            if keyspace.restarts.load(Relaxed) != restarts {
                return Err(unavailable(Server::Cassandra, "the connection broke"));
            }
            keyspace.open()?;
            keyspace.replicate(mutation.clone());
            keyspace.open().map(mutation)
        };
        self.link.write(Server::Cassandra, write).await
    }

    /// Cut in two at any place, as a large write is.
    async fn write_one(&self, player: &PlayerId, write: &Write) -> Result<()> {
        self.check_clock()?;
        if self.keyspace.poisoned.lock().unwrap().as_ref() == Some(player) {
            return Err(Fault::Invalid("the mutation is too large".into()));
        }
        self.keyspace.cost.rows_written.fetch_add(write.rows.len() + write.sums.len(), Relaxed);
        let cut = self.link.weather.get().dice.usize(0..=write.rows.len() + write.sums.len());
        let mut last = write.clone();
        let rows = last.rows.drain(..cut.min(write.rows.len())).collect();
        let sums = last.sums.drain(..cut.saturating_sub(write.rows.len())).collect();
        let first = Write { rows, sums, corrects: write.corrects, ..Write::default() };
        for part in [first, last].into_iter().filter(|part| part.bytes() > 0) {
            let player = player.clone();
            call!(self.write, write(&[(player, part)]))?;
        }
        Ok(())
    }
}

impl KeyspaceStore for TwinStore {
    async fn id(&self) -> Result<Option<StoreId>> {
        call!(self.read, id())
    }

    /// It is a conditional write, which is settled before the next read.
    async fn give_id(&self, id: StoreId, old: Option<StoreId>, partitions: u32) -> Result<()> {
        let give = || {
            let Keyspace { memory, datacenter, .. } = self.keyspace.clone();
            self.keyspace.open()?.give_id(id, old, partitions).now_or_never().unwrap()?;
            if memory.tables().id == Some(id) {
                set_home(&memory, Some(id), datacenter);
                self.keyspace.replicate(move |replicas| set_home(replicas, Some(id), datacenter));
            }
            Ok(())
        };
        self.link.read(Server::Cassandra, give).await
    }

    /// Without the link, since the real adapter nearly always answers from memory.
    async fn nodes(&self) -> Result<Nodes> {
        let restarts = self.keyspace.restarts.load(Relaxed);
        Ok(Nodes { digest: uuid::Uuid::from_u128(restarts as u128), last_start: restarts })
    }
}

impl RegionStore for TwinStore {
    fn datacenter(&self) -> &str {
        self.keyspace.datacenter
    }

    async fn home_datacenter(&self) -> Result<Option<String>> {
        call!(self.read, home_datacenter())
    }

    /// Without the link, so that a schedule with one region spends no steps on it.
    async fn standbys(&self) -> Result<Vec<String>> {
        let standbys = self.keyspace.standby.iter().filter(|_| !self.keyspace.hides_standby.load(Relaxed));
        Ok(standbys.map(|(datacenter, ..)| datacenter.to_string()).collect())
    }

    async fn reach_standbys(&self) -> Result<()> {
        let Some((_, replicas, wire)) = &self.keyspace.standby else { return Ok(()) };
        let reach = || {
            if wire.get().is_cut {
                return Err(unavailable(Server::Cassandra, "no quorum in the standby"));
            }
            let (id, datacenter) = {
                let tables = replicas.tables();
                (tables.id, tables.home_datacenter.clone())
            };
            self.keyspace.open().map(|memory| set_home(memory, id, &datacenter))
        };
        self.link.read(Server::Cassandra, reach).await
    }

    async fn contact(&self) -> Result<Contact> {
        call!(self.read, contact())
    }

    async fn save_contact(&self, contact: Contact) -> Result<()> {
        call!(self.write, save_contact(contact))
    }

    async fn save_repair(&self, at: Time) -> Result<()> {
        call!(self.write, save_repair(at))
    }
}

impl LedgerStore for TwinStore {
    async fn heads(&self, players: &[PlayerId], purpose: ReadFor) -> Result<Vec<(PlayerId, Head)>> {
        call!(self.read, heads(players, purpose)).inspect(|heads| self.keyspace.count_read(heads.len()))
    }

    async fn short_tails(&self, players: &[PlayerId], from: Time) -> Result<BTreeMap<PlayerId, Vec<Event>>> {
        let mut tails = call!(self.read, short_tails(players, from))?;
        self.keyspace.count_read(tails.values().map(|tail| tail.len().min(PAGE_ROWS)).sum());
        tails.retain(|_, tail| tail.len() <= PAGE_ROWS);
        Ok(tails)
    }

    async fn rows(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> Result<Page<Row>> {
        let between_pages = self.keyspace.between_pages.lock().unwrap().take_if(|_| from.is_some());
        if let Some(write) = between_pages {
            self.keyspace.memory.write(&[write]).await?;
        }
        let start =
            from.map_or(span.start, |cursor| Time::from_millis(i64::from_be_bytes(cursor[..].try_into().unwrap())));
        let mut items = call!(self.read, rows(player, start..span.end, None))?.items;
        let next = items.get(PAGE_ROWS).map(|row| row.event.time).filter(|next| *next > items[0].event.time);
        items.retain(|row| next.is_none_or(|next| row.event.time < next));
        self.keyspace.count_read(items.len());
        Ok(Page { items, next: next.map(|time| time.millis().to_be_bytes().into()) })
    }

    async fn rows_from(
        &self,
        player: &PlayerId,
        key: &RowKey,
        order: Order,
        from: Option<&Cursor>,
    ) -> Result<Page<Row>> {
        let rows = call!(self.read, rows_from(player, key, order, None))?.items;
        Ok(self.keyspace.page(rows, from, key_of))
    }

    async fn rows_of_all(
        &self,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> Result<Page<(PlayerId, Row)>> {
        let rows = call!(self.read, rows_of_all(tokens, span, None))?.items;
        Ok(self.keyspace.page(rows, from, |(player, row)| [player.as_str().as_bytes(), &key_of(row)].concat()))
    }

    async fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> Result<SumTree> {
        call!(self.read, sums(player, branches)).inspect(|tree| self.keyspace.count_read(tree.0.len()))
    }

    async fn write(&self, writes: &[(PlayerId, Write)]) -> Result<()> {
        self.keyspace.cost.writes.fetch_add(1, Relaxed);
        try_join_all(writes.iter().map(|(player, write)| self.write_one(player, write))).await.map(drop)
    }

    async fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> Result<()> {
        let nodes = self.nodes().await?;
        for (player, marks) in marks {
            check_nodes(self, nodes).await?;
            if self.keyspace.fails_next_marks.swap(false, Relaxed) {
                return Err(unavailable(Server::Cassandra, "timed out"));
            }
            let player = (*player).clone();
            let marks = (*marks).clone();
            let raise =
                move |memory: &Memory| memory.raise_marks(&[(&player, &marks)]).now_or_never().unwrap().unwrap();
            self.write_before_any_restart(raise).await?;
        }
        Ok(())
    }

    fn token(&self, player: &PlayerId) -> Result<Token> {
        self.keyspace.memory.token(player)
    }

    async fn players(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        call!(self.read, players(from, limit))
            .inspect(|page| _ = self.keyspace.cost.listed.fetch_add(page.players.len(), Relaxed))
    }

    async fn players_with_heads(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        call!(self.read, players_with_heads(from, limit))
    }
}

impl ErasureStore for TwinStore {
    async fn erase(&self, players: &[(PlayerId, Erasure)]) -> Result<()> {
        for player in players.iter().cloned() {
            call!(self.write, erase(&[player]))?;
        }
        Ok(())
    }

    async fn erasures(&self, _: Option<&Cursor>) -> Result<Page<Erasure>> {
        call!(self.read, erasures(None))
    }

    async fn save_erasures(&self, erasures: &[Erasure]) -> Result<()> {
        for erasure in erasures.iter().copied() {
            call!(self.write, save_erasures(&[erasure]))?;
        }
        Ok(())
    }

    async fn tombstones_last_until(&self, erasure: Erasure) -> Result<Option<Time>> {
        call!(self.read, tombstones_last_until(erasure))
    }
}

impl CheckpointStore for TwinStore {
    async fn checkpoints(&self, store: StoreId) -> Result<BTreeMap<i32, Checkpoint>> {
        call!(self.read, checkpoints(store))
    }

    async fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Result<()> {
        self.check_clock()?;
        self.keyspace.count_rewinds(store, checkpoints);
        let checkpoints = checkpoints.clone();
        call!(self.write, save_checkpoints(store, &checkpoints))
    }

    async fn outbox(&self, store: StoreId, partition: PartitionId, past: Offset) -> Result<Vec<OutboxEntry>> {
        call!(self.read, outbox(store, partition, past))
    }

    async fn save_outbox(&self, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> Result<()> {
        let entries = entries.to_vec();
        let save = move |memory: &Memory| memory.save_outbox(store, &entries).now_or_never().unwrap().unwrap();
        self.write_before_any_restart(save).await
    }

    async fn trim_outbox(&self, store: StoreId, ends: &[(PartitionId, Offset)]) -> Result<()> {
        let ends = ends.to_vec();
        if ends.is_empty() { Ok(()) } else { call!(self.write, trim_outbox(store, &ends)) }
    }

    async fn last_reads(
        &self,
        store: StoreId,
        partition: PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> Result<Vec<Fingerprint>> {
        call!(self.read, last_reads(store, partition, epochs))
    }

    async fn save_last_reads(
        &self,
        store: StoreId,
        epoch: Epoch,
        records: &[(PartitionId, Fingerprint)],
    ) -> Result<()> {
        let records = records.to_vec();
        if records.is_empty() { Ok(()) } else { call!(self.write, save_last_reads(store, epoch, &records)) }
    }
}

impl JournalStore for TwinStore {
    async fn facts(&self) -> Result<BTreeSet<Fact>> {
        call!(self.read, facts())
    }

    async fn save_facts(&self, facts: &[Fact]) -> Result<()> {
        for fact in facts.iter().cloned() {
            call!(self.write, save_facts(&[fact]))?;
        }
        Ok(())
    }
}

impl CurveStore for TwinStore {
    async fn curves(&self) -> Result<Curves> {
        call!(self.read, curves())
    }

    async fn save_curves(&self, curves: &Curves) -> Result<()> {
        let curves = curves.clone();
        call!(self.write, save_curves(&curves))
    }
}

impl SourceStore for TwinStore {
    async fn source_offsets(&self, store: StoreId) -> Result<SourceOffsets> {
        call!(self.read, source_offsets(store))
    }

    async fn save_source_offsets(&self, store: StoreId, offsets: &SourceOffsets) -> Result<()> {
        let offsets = offsets.clone();
        call!(self.write, save_source_offsets(store, &offsets))
    }

    async fn last_events(&self) -> Result<BTreeMap<String, LastEvent>> {
        call!(self.read, last_events())
    }

    async fn traffic(&self, day: Day) -> Result<Traffic> {
        call!(self.read, traffic(day))
    }

    async fn save_traffic(&self, writer: Uuid, period: Time, source: &str, arrivals: Arrivals) -> Result<()> {
        let source = source.to_owned();
        call!(self.write, save_traffic(writer, period, &source, arrivals))
    }

    async fn save_last_event(&self, source: &str, heard: LastEvent) -> Result<()> {
        let source = source.to_owned();
        call!(self.write, save_last_event(&source, heard))
    }
}

impl NoticeStore for TwinStore {
    async fn notices(&self) -> Result<Vec<Notice>> {
        call!(self.read, notices())
    }

    async fn save_notice(&self, notice: &Notice) -> Result<()> {
        let notice = notice.clone();
        call!(self.write, save_notice(&notice))
    }
}

impl GrantStore for TwinStore {
    async fn grant_parts(&self, id: &EventId) -> Result<BTreeSet<GrantPart>> {
        call!(self.read, grant_parts(id))
    }

    async fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> Result<()> {
        let parts = parts.to_vec();
        call!(self.write, save_grant_parts(&parts))
    }

    async fn grant_runs(&self, key: Uuid, limit: usize) -> Result<Vec<GrantRun>> {
        call!(self.read, grant_runs(key, limit))
    }

    async fn save_grant_runs(&self, runs: &[(Uuid, GrantRun)]) -> Result<()> {
        let runs = runs.to_vec();
        call!(self.write, save_grant_runs(&runs))
    }
}

impl ActivityStore for TwinStore {
    async fn activity(&self, month: Period, before: Uuid, limit: usize) -> Result<Vec<Activity>> {
        call!(self.read, activity(month, before, limit))
    }

    async fn save_activity(&self, activity: &Activity) -> Result<()> {
        let activity = activity.clone();
        call!(self.write, save_activity(&activity))
    }

    async fn activity_record(&self, id: Uuid) -> Result<Option<Activity>> {
        call!(self.read, activity_record(id))
    }

    async fn activity_about(&self, subject: Uuid, before: Uuid, limit: usize) -> Result<Vec<Uuid>> {
        call!(self.read, activity_about(subject, before, limit))
    }

    async fn index_activity(&self, id: Uuid, subjects: &[Uuid]) -> Result<()> {
        let subjects = subjects.to_vec();
        call!(self.write, index_activity(id, &subjects))
    }

    async fn activity_salts(&self) -> Result<BTreeSet<Uuid>> {
        call!(self.read, activity_salts())
    }

    async fn save_activity_salt(&self, salt: Uuid) -> Result<()> {
        call!(self.write, save_activity_salt(salt))
    }
}

impl LetterStore for TwinStore {
    async fn save_letter_offsets(&self, offsets: &[(Uuid, Offset)]) -> Result<()> {
        let offsets = offsets.to_vec();
        call!(self.write, save_letter_offsets(&offsets))
    }

    async fn letter_offsets(&self, key: Uuid, from: Offset, limit: usize) -> Result<Vec<Offset>> {
        call!(self.read, letter_offsets(key, from, limit))
            .inspect(|offsets| self.keyspace.count_letter_rows(offsets.len()))
    }

    async fn last_letter_offset(&self, key: Uuid) -> Result<Option<Offset>> {
        call!(self.read, last_letter_offset(key))
    }

    async fn save_resolutions(&self, resolutions: &[(Uuid, Resolution)]) -> Result<()> {
        let resolutions = resolutions.to_vec();
        call!(self.write, save_resolutions(&resolutions))
    }

    async fn letter_histories(&self, keys: &[Uuid]) -> Result<BTreeMap<Uuid, LetterHistory>> {
        call!(self.read, letter_histories(keys)).inspect(|_| self.keyspace.count_letter_rows(keys.len()))
    }

    async fn save_letters(&self, index: Uuid, letters: &[IndexedLetter]) -> Result<()> {
        let letters = letters.to_vec();
        call!(self.write, save_letters(index, &letters))
    }

    async fn close_letters(&self, index: Uuid, offsets: &[Offset]) -> Result<()> {
        let offsets = offsets.to_vec();
        call!(self.write, close_letters(index, &offsets))
    }

    async fn letters(&self, index: Uuid, offsets: Range<Offset>) -> Result<Vec<IndexedLetter>> {
        call!(self.read, letters(index, offsets)).inspect(|letters| self.keyspace.count_letter_rows(letters.len()))
    }

    async fn save_block_summary(&self, index: Uuid, block: Offset, summary: &BlockSummary) -> Result<()> {
        let summary = summary.clone();
        call!(self.write, save_block_summary(index, block, &summary))
    }

    async fn block_summaries(&self, index: Uuid, blocks: Range<Offset>) -> Result<BTreeMap<Offset, BlockSummary>> {
        call!(self.read, block_summaries(index, blocks))
            .inspect(|summaries| self.keyspace.count_letter_rows(summaries.len()))
    }
}

impl SessionStore for TwinStore {
    async fn has_session_ended(&self, session: Uuid) -> Result<bool> {
        call!(self.read, has_session_ended(session))
    }

    async fn end_session(&self, session: Uuid) -> Result<()> {
        call!(self.write, end_session(session))
    }
}
