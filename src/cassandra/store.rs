//! The store's traits, each handed on to the file of its table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use uuid::Uuid;

use super::connection::{Connection, Step};
use super::errors::without_ids;
use super::{
    activity, checkpoints, curves, ended_sessions, erasures, grants, identity, journal, last_events, ledger, letters,
    nodes, notices, outbox, source_offsets, standby, sums, traffic,
};
use crate::control::journal::{Journal, other_count};
use crate::curves::Curves;
use crate::ledger::{Erasure, Event, Head, Marks, Row, SumTree, Write};
use crate::ports::{
    ActivityStore, Arrivals, BlockSummary, Checkpoint, CheckpointStore, Contact, Cursor, CurveStore, Epoch,
    ErasureStore, Fingerprint, GrantPart, GrantRun, GrantStore, IndexedLetter, JournalStore, KeyspaceStore, LastEvent,
    LedgerStore, LetterHistory, LetterStore, Nodes, Notice, NoticeStore, Offset, Order, OutboxEntry, Page, PartitionId,
    PlayerPage, ReadFor, RegionStore, Result, RowKey, SessionStore, SourceOffsets, SourceStore, Token, Traffic,
};
use crate::primitives::{Day, EventId, Period, PlayerId, StoreId, Time};
use crate::wire::activity::Activity;
use crate::wire::closed_letter::Resolution;
use crate::wire::journal::Fact;

#[derive(Clone)]
pub struct Cassandra(Arc<Tables>);

struct Tables {
    db: Connection,
    identity: identity::Identity,
    standby: standby::Standby,
    nodes: nodes::NodeWatch,
    outbox: outbox::OutboxTables,
    ledger: ledger::Ledger,
    letters: letters::LetterTables,
    sums: sums::Sums,
    checkpoints: checkpoints::Checkpoints,
    curves: curves::CurveCopies,
    source_offsets: source_offsets::SourceOffsetTable,
    last_events: last_events::LastEvents,
    traffic: traffic::TrafficTable,
    notices: notices::Notices,
    journal: journal::JournalCopy,
    grants: grants::GrantIndex,
    erasures: erasures::ErasureCopy,
    activity: activity::ActivityLog,
    ended_sessions: ended_sessions::EndedSessions,
}

impl Cassandra {
    /// Prepares every statement, so that one which no longer fits the schema stops the start.
    pub async fn open(db: Connection) -> Result<Self> {
        db.check_schema().await?;
        Ok(Self(Arc::new(Tables {
            identity: identity::Identity::prepare(&db).await?,
            standby: standby::Standby::prepare(&db).await?,
            nodes: nodes::NodeWatch::default(),
            outbox: outbox::OutboxTables::prepare(&db).await?,
            ledger: ledger::Ledger::prepare(&db).await?,
            letters: letters::LetterTables::prepare(&db).await?,
            sums: sums::Sums::prepare(&db).await?,
            checkpoints: checkpoints::Checkpoints::prepare(&db).await?,
            curves: curves::CurveCopies::prepare(&db).await?,
            source_offsets: source_offsets::SourceOffsetTable::prepare(&db).await?,
            last_events: last_events::LastEvents::prepare(&db).await?,
            traffic: traffic::TrafficTable::prepare(&db).await?,
            notices: notices::Notices::prepare(&db).await?,
            journal: journal::JournalCopy::prepare(&db).await?,
            grants: grants::GrantIndex::prepare(&db).await?,
            erasures: erasures::ErasureCopy::prepare(&db).await?,
            activity: activity::ActivityLog::prepare(&db).await?,
            ended_sessions: ended_sessions::EndedSessions::prepare(&db).await?,
            db,
        })))
    }

    /// Whether Apply may write here: to the home datacenter, with a partition count that it has had,
    /// and with timestamps of its own.
    pub async fn check_for_apply(&self, partitions: u32) -> Result<()> {
        let fixed = self.0.identity.check(&self.0.db).await?;
        let journal = Journal::copy(self).await?;
        match journal.repartitions().next() {
            Some(_) => journal.check_partitions(partitions)?,
            None if fixed != partitions => return Err(other_count(fixed, partitions)),
            None => {}
        }
        self.0.sums.probe(&self.0.db).await
    }
}

impl KeyspaceStore for Cassandra {
    async fn id(&self) -> Result<Option<StoreId>> {
        Ok(self.0.identity.read(&self.0.db).await?.map(|identity| identity.id))
    }

    async fn give_id(&self, id: StoreId, old: Option<StoreId>, partitions: u32) -> Result<()> {
        self.0.identity.give(&self.0.db, id, old, partitions).await
    }

    async fn nodes(&self) -> Result<Nodes> {
        self.0.nodes.nodes(&self.0.db).await
    }

    async fn concerns(&self) -> Result<Vec<String>> {
        self.0.db.concerns().await
    }
}

impl RegionStore for Cassandra {
    fn datacenter(&self) -> &str {
        &self.0.db.datacenter
    }

    async fn home_datacenter(&self) -> Result<Option<String>> {
        Ok(self.0.identity.read(&self.0.db).await?.map(|identity| identity.home_datacenter))
    }

    async fn standbys(&self) -> Result<Vec<String>> {
        self.0.db.standbys().await
    }

    async fn reach_standbys(&self) -> Result<()> {
        self.0.standby.reach(&self.0.db).await
    }

    async fn contact(&self) -> Result<Contact> {
        self.0.standby.contact(&self.0.db).await
    }

    async fn save_contact(&self, contact: Contact) -> Result<()> {
        self.0.standby.save(&self.0.db, contact).await
    }

    async fn save_repair(&self, at: Time) -> Result<()> {
        self.0.standby.save_repair(&self.0.db, at).await
    }
}

impl LedgerStore for Cassandra {
    async fn heads(&self, players: &[PlayerId], purpose: ReadFor) -> Result<Vec<(PlayerId, Head)>> {
        self.0.sums.heads(&self.0.db, players, purpose).await.map_err(without_ids(players))
    }

    async fn short_tails(&self, players: &[PlayerId], from: Time) -> Result<BTreeMap<PlayerId, Vec<Event>>> {
        self.0.ledger.short_tails(&self.0.db, players, from).await.map_err(without_ids(players))
    }

    async fn rows(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> Result<Page<Row>> {
        self.0.ledger.rows(&self.0.db, player, span, from).await.map_err(without_ids([player]))
    }

    async fn events(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> Result<Page<Event>> {
        self.0.ledger.events(&self.0.db, player, span, from).await.map_err(without_ids([player]))
    }

    async fn rows_from(
        &self,
        player: &PlayerId,
        key: &RowKey,
        order: Order,
        from: Option<&Cursor>,
    ) -> Result<Page<Row>> {
        self.0.ledger.rows_from(&self.0.db, player, key, order, from).await.map_err(without_ids([player]))
    }

    async fn rows_of_all(
        &self,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> Result<Page<(PlayerId, Row)>> {
        self.0.ledger.scan(&self.0.db, tokens, span, from).await
    }

    async fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> Result<SumTree> {
        self.0.sums.tree(&self.0.db, player, branches).await.map_err(without_ids([player]))
    }

    /// Both tables have the player as their key, so a player's share of one request lands whole or not at all.
    /// A large write takes several requests, which are sent in order.
    async fn write(&self, writes: &[(PlayerId, Write)]) -> Result<()> {
        let mut steps: Vec<Step<'_>> = Vec::new();
        for (player, write) in writes {
            write.rows.iter().for_each(|row| self.0.ledger.append(player, row, &mut steps));
            self.0.sums.write(player, write, &mut steps);
        }
        self.0.db.write_all("write", &steps).await.map_err(without_ids(writes.iter().map(|(player, _)| player)))
    }

    async fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> Result<()> {
        self.0.sums.raise_marks(&self.0.db, marks).await.map_err(without_ids(marks.iter().map(|(player, _)| *player)))
    }

    fn token(&self, player: &PlayerId) -> Result<Token> {
        self.0.ledger.token(player)
    }

    async fn players(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        self.0.ledger.players(&self.0.db, from, limit).await
    }

    async fn players_with_heads(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        self.0.sums.players(&self.0.db, from, limit).await
    }
}

impl ErasureStore for Cassandra {
    async fn erase(&self, players: &[(PlayerId, Erasure)]) -> Result<()> {
        self.0.erasures.erase(&self.0.db, players).await.map_err(without_ids(players.iter().map(|(player, _)| player)))
    }

    async fn erasures(&self, from: Option<&Cursor>) -> Result<Page<Erasure>> {
        self.0.erasures.all(&self.0.db, from).await
    }

    async fn save_erasures(&self, erasures: &[Erasure]) -> Result<()> {
        self.0.erasures.save(&self.0.db, erasures).await
    }

    async fn tombstones_last_until(&self, erasure: Erasure) -> Result<Option<Time>> {
        self.0.erasures.tombstones_last_until(&self.0.db, erasure).await
    }
}

impl CheckpointStore for Cassandra {
    async fn checkpoints(&self, store: StoreId) -> Result<BTreeMap<i32, Checkpoint>> {
        self.0.checkpoints.read(&self.0.db, store).await
    }

    async fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Result<()> {
        self.0.checkpoints.save(&self.0.db, store, checkpoints).await
    }

    async fn outbox(&self, store: StoreId, partition: PartitionId, past: Offset) -> Result<Vec<OutboxEntry>> {
        self.0.outbox.read(&self.0.db, store, partition, past).await
    }

    async fn save_outbox(&self, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> Result<()> {
        self.0.outbox.save(&self.0.db, store, entries).await
    }

    async fn trim_outbox(&self, store: StoreId, ends: &[(PartitionId, Offset)]) -> Result<()> {
        self.0.outbox.trim(&self.0.db, store, ends).await
    }

    async fn last_reads(
        &self,
        store: StoreId,
        partition: PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> Result<Vec<Fingerprint>> {
        self.0.outbox.last_reads(&self.0.db, store, partition, epochs).await
    }

    async fn save_last_reads(
        &self,
        store: StoreId,
        epoch: Epoch,
        records: &[(PartitionId, Fingerprint)],
    ) -> Result<()> {
        self.0.outbox.save_last_reads(&self.0.db, store, epoch, records).await
    }
}

impl JournalStore for Cassandra {
    async fn facts(&self) -> Result<BTreeSet<Fact>> {
        self.0.journal.facts(&self.0.db).await
    }

    async fn save_facts(&self, facts: &[Fact]) -> Result<()> {
        self.0.journal.save_facts(&self.0.db, facts).await
    }
}

impl CurveStore for Cassandra {
    async fn curves(&self) -> Result<Curves> {
        self.0.curves.read(&self.0.db).await
    }

    async fn save_curves(&self, curves: &Curves) -> Result<()> {
        self.0.curves.save(&self.0.db, curves).await
    }
}

impl SourceStore for Cassandra {
    async fn source_offsets(&self, store: StoreId) -> Result<SourceOffsets> {
        self.0.source_offsets.offsets(&self.0.db, store).await
    }

    async fn save_source_offsets(&self, store: StoreId, offsets: &SourceOffsets) -> Result<()> {
        self.0.source_offsets.save_offsets(&self.0.db, store, offsets).await
    }

    async fn last_events(&self) -> Result<BTreeMap<String, LastEvent>> {
        self.0.last_events.read(&self.0.db).await
    }

    async fn traffic(&self, day: Day) -> Result<Traffic> {
        self.0.traffic.read(&self.0.db, day).await
    }

    async fn save_traffic(&self, writer: Uuid, period: Time, source: &str, arrivals: Arrivals) -> Result<()> {
        self.0.traffic.save(&self.0.db, writer, period, source, arrivals).await
    }

    async fn save_last_event(&self, source: &str, last: LastEvent) -> Result<()> {
        self.0.last_events.save(&self.0.db, source, last).await
    }
}

impl NoticeStore for Cassandra {
    async fn notices(&self) -> Result<Vec<Notice>> {
        self.0.notices.read(&self.0.db).await
    }

    async fn save_notice(&self, notice: &Notice) -> Result<()> {
        self.0.notices.save(&self.0.db, notice).await
    }
}

impl GrantStore for Cassandra {
    async fn grant_parts(&self, id: &EventId) -> Result<BTreeSet<GrantPart>> {
        self.0.grants.parts(&self.0.db, id).await
    }

    async fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> Result<()> {
        self.0.grants.save_parts(&self.0.db, parts).await
    }

    async fn grant_runs(&self, key: Uuid, limit: usize) -> Result<Vec<GrantRun>> {
        self.0.grants.runs(&self.0.db, key, limit).await
    }

    async fn save_grant_runs(&self, runs: &[(Uuid, GrantRun)]) -> Result<()> {
        self.0.grants.save_runs(&self.0.db, runs).await
    }
}

impl ActivityStore for Cassandra {
    async fn activity(&self, month: Period, before: Uuid, limit: usize) -> Result<Vec<Activity>> {
        self.0.activity.read(&self.0.db, month, before, limit).await
    }

    async fn save_activity(&self, activity: &Activity) -> Result<()> {
        self.0.activity.save(&self.0.db, activity).await
    }

    async fn activity_record(&self, id: Uuid) -> Result<Option<Activity>> {
        self.0.activity.read_one(&self.0.db, id).await
    }

    async fn activity_about(&self, subject: Uuid, before: Uuid, limit: usize) -> Result<Vec<Uuid>> {
        self.0.activity.about(&self.0.db, subject, before, limit).await
    }

    async fn index_activity(&self, id: Uuid, subjects: &[Uuid]) -> Result<()> {
        self.0.activity.index(&self.0.db, id, subjects).await
    }

    async fn activity_salts(&self) -> Result<BTreeSet<Uuid>> {
        self.0.activity.salts(&self.0.db).await
    }

    async fn save_activity_salt(&self, salt: Uuid) -> Result<()> {
        self.0.activity.save_salt(&self.0.db, salt).await
    }
}

impl LetterStore for Cassandra {
    async fn save_letter_offsets(&self, offsets: &[(Uuid, Offset)]) -> Result<()> {
        self.0.letters.save_offsets(&self.0.db, offsets).await
    }

    async fn letter_offsets(&self, key: Uuid, from: Offset, limit: usize) -> Result<Vec<Offset>> {
        self.0.letters.offsets(&self.0.db, key, from, limit).await
    }

    async fn last_letter_offset(&self, key: Uuid) -> Result<Option<Offset>> {
        self.0.letters.last_offset(&self.0.db, key).await
    }

    async fn save_resolutions(&self, resolutions: &[(Uuid, Resolution)]) -> Result<()> {
        self.0.letters.save_resolutions(&self.0.db, resolutions).await
    }

    async fn letter_histories(&self, keys: &[Uuid]) -> Result<BTreeMap<Uuid, LetterHistory>> {
        self.0.letters.histories(&self.0.db, keys).await
    }

    async fn save_letters(&self, index: Uuid, letters: &[IndexedLetter]) -> Result<()> {
        self.0.letters.save_letters(&self.0.db, index, letters).await
    }

    async fn close_letters(&self, index: Uuid, offsets: &[Offset]) -> Result<()> {
        self.0.letters.close(&self.0.db, index, offsets).await
    }

    async fn letters(&self, index: Uuid, offsets: Range<Offset>) -> Result<Vec<IndexedLetter>> {
        self.0.letters.letters(&self.0.db, index, offsets).await
    }

    async fn save_block_summary(&self, index: Uuid, block: Offset, summary: &BlockSummary) -> Result<()> {
        self.0.letters.save_summary(&self.0.db, index, block, summary).await
    }

    async fn block_summaries(&self, index: Uuid, blocks: Range<Offset>) -> Result<BTreeMap<Offset, BlockSummary>> {
        self.0.letters.summaries(&self.0.db, index, blocks).await
    }
}

impl SessionStore for Cassandra {
    async fn has_session_ended(&self, session: Uuid) -> Result<bool> {
        self.0.ended_sessions.contains(&self.0.db, session).await
    }

    async fn end_session(&self, session: Uuid) -> Result<()> {
        self.0.ended_sessions.save(&self.0.db, session).await
    }
}
