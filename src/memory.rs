//! The [`Store`] port in memory, for the demo and the simulator. It keeps nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;
use uuid::Uuid;

use crate::curves::Curves;
use crate::ledger::{Erasure, Event, Head, Marks, Row, StoreId, Sum, SumTree, Write};
use crate::ports::{
    Checkpoint, Contact, Cursor, Epoch, Fingerprint, GrantPart, LastEvent, Nodes, Notice, Offset, Order, OutboxEntry,
    Page, PartitionId, PlayerPage, Result, RowKey, SourceOffsets, Store, Token,
};
use crate::primitives::{EventId, MiniId, Period, PlayerId, Time};
use crate::wire::activity::{Activity, month_of};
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
    pub notices: BTreeMap<String, (Notice, Instant)>,
    pub activity: BTreeMap<Uuid, Activity>,
    /// Each subject with the id of a record.
    pub activity_by_subject: BTreeSet<(Uuid, Uuid)>,
    pub activity_salts: BTreeSet<Uuid>,
    pub ended_sessions: BTreeSet<Uuid>,
    pub curves: Curves,
    pub last_events: BTreeMap<String, LastEvent>,
}

impl Memory {
    pub fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock()
    }
}

impl Store for Memory {
    async fn id(&self) -> Result<Option<StoreId>> {
        Ok(self.tables().id)
    }

    async fn give_id(&self, id: StoreId, old: Option<StoreId>, _: u32) -> Result<()> {
        let stored = &mut self.tables().id;
        if *stored == old {
            *stored = Some(id);
        }
        Ok(())
    }

    /// It cannot restart without its process.
    async fn nodes(&self) -> Result<Nodes> {
        Ok(Nodes::default())
    }

    fn datacenter(&self) -> &str {
        ""
    }

    async fn home_datacenter(&self) -> Result<Option<String>> {
        let tables = self.tables();
        Ok(tables.id.map(|_| tables.home_datacenter.clone()))
    }

    async fn standbys(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn reach_standbys(&self) -> Result<()> {
        Ok(())
    }

    async fn contact(&self) -> Result<Contact> {
        Ok(self.tables().contact)
    }

    async fn save_contact(&self, contact: Contact) -> Result<()> {
        let stored = &mut self.tables().contact;
        *stored = Contact { repaired_at: stored.repaired_at, ..contact };
        Ok(())
    }

    async fn save_repair(&self, at: Time) -> Result<()> {
        self.tables().contact.repaired_at = Some(at);
        Ok(())
    }

    async fn heads(&self, players: &[PlayerId]) -> Result<Vec<(PlayerId, Head)>> {
        let tables = self.tables();
        Ok(players.iter().filter_map(|player| Some((player.clone(), tables.sums.get(player)?.0.clone()))).collect())
    }

    async fn rows(&self, player: &PlayerId, span: Range<Time>, _: Option<&Cursor>) -> Result<Page<Row>> {
        let tables = self.tables();
        let rows = tables.ledger.get(player).into_iter().flat_map(BTreeMap::values);
        Ok(Page { items: rows.filter(|row| span.contains(&row.event.time)).cloned().collect(), next: None })
    }

    async fn rows_from(&self, player: &PlayerId, key: &RowKey, order: Order, _: Option<&Cursor>) -> Result<Page<Row>> {
        let mut page = self.rows(player, Time::MIN..Time::MAX, None).await?;
        let place = |Row { event, .. }: &Row| (event.time, event.kind, event.id.as_str()).cmp(&(key.0, key.1, &key.2));
        page.items.retain(|row| if order == Order::OldestFirst { place(row).is_ge() } else { place(row).is_le() });
        if order == Order::NewestFirst {
            page.items.reverse();
        }
        Ok(page)
    }

    async fn rows_of_all(
        &self,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        _: Option<&Cursor>,
    ) -> Result<Page<(PlayerId, Row)>> {
        let tables = self.tables();
        let players = tables.ledger.iter().filter(|(player, _)| tokens.contains(&token(player)));
        let rows = players.flat_map(|(player, rows)| rows.values().map(move |row| (player.clone(), row.clone())));
        Ok(Page { items: rows.filter(|(_, row)| span.contains(&row.event.time)).collect(), next: None })
    }

    async fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> Result<SumTree> {
        let mut tree = self.tables().sums.get(player).map(|(_, tree)| tree.clone()).unwrap_or_default();
        tree.0.retain(|period, _| branches.is_none_or(|branches| branches.contains(&period.parent())));
        Ok(tree)
    }

    async fn write(&self, writes: &[(PlayerId, Write)]) -> Result<()> {
        let Tables { ledger, sums, corrections, tombstones, .. } = &mut *self.tables();
        for (player, write) in writes.iter().filter(|(player, _)| !tombstones.contains(player)) {
            for row in &write.rows {
                ledger.entry(player.clone()).or_default().insert(row.event.clone(), row.clone());
            }
            let mut wins = |period: Option<Period>, written: &Sum, stored: &Sum| {
                let key = (player.clone(), period);
                let was_corrected = corrections.get(&key) == Some(&stored.entries);
                let wins = rank(written, write.corrects) > rank(stored, was_corrected);
                corrections.extend((wins && write.corrects).then_some((key, written.entries)));
                wins
            };
            for (period, sum) in &write.sums {
                let stored = sums.entry(player.clone()).or_default().1.0.entry(*period).or_default();
                if wins(Some(*period), sum, stored) {
                    stored.clone_from(sum);
                }
            }
            if let Some(rollup) = &write.rollup {
                let stored = &mut sums.entry(player.clone()).or_default().0.rollup;
                let order = (rollup.store, rollup.cutoff).cmp(&(stored.store, stored.cutoff));
                if order.is_gt() || (order.is_eq() && wins(None, &rollup.sum, &stored.sum)) {
                    stored.clone_from(rollup);
                }
            }
        }
        Ok(())
    }

    async fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> Result<()> {
        let Tables { sums, tombstones, .. } = &mut *self.tables();
        for (player, marks) in
            marks.iter().filter(|(player, marks)| !marks.0.is_empty() && !tombstones.contains(player))
        {
            sums.entry((*player).clone()).or_default().0.marks.raise_all(marks);
        }
        Ok(())
    }

    fn token(&self, player: &PlayerId) -> Result<Token> {
        Ok(token(player))
    }

    async fn players(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        Ok(page(self.tables().ledger.keys(), from, limit))
    }

    async fn players_with_heads(&self, from: Token, limit: usize) -> Result<PlayerPage> {
        Ok(page(self.tables().sums.keys(), from, limit))
    }

    async fn erase(&self, players: &[(PlayerId, Erasure)]) -> Result<()> {
        let mut tables = self.tables();
        for (player, erasure) in players {
            tables.erasures.insert(*erasure);
            tables.tombstones.insert(player.clone());
            tables.ledger.remove(player);
            tables.sums.remove(player);
            tables.corrections.retain(|(other, _), _| other != player);
        }
        Ok(())
    }

    async fn erasures(&self, _: Option<&Cursor>) -> Result<Page<Erasure>> {
        Ok(Page { items: self.tables().erasures.iter().copied().collect(), next: None })
    }

    async fn save_erasures(&self, erasures: &[Erasure]) -> Result<()> {
        self.tables().erasures.extend(erasures);
        Ok(())
    }

    /// It never purges them.
    async fn tombstones_last_until(&self, erasure: Erasure) -> Result<Option<Time>> {
        Ok(self.tables().erasures.contains(&erasure).then_some(Time::MAX))
    }

    async fn checkpoints(&self, store: StoreId) -> Result<BTreeMap<i32, Checkpoint>> {
        Ok(self.tables().checkpoints.get(&store).cloned().unwrap_or_default())
    }

    async fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Result<()> {
        self.tables().checkpoints.entry(store).or_default().extend(checkpoints.clone());
        Ok(())
    }

    async fn outbox(&self, store: StoreId, partition: PartitionId, past: Offset) -> Result<Vec<OutboxEntry>> {
        let keys = (store, partition, past + 1, Epoch::MIN, Uuid::nil())
            ..=(store, partition, Offset::MAX, Epoch::MAX, Uuid::max());
        Ok(self.tables().outbox.range(keys).map(|(_, entry)| entry.clone()).collect())
    }

    async fn save_outbox(&self, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> Result<()> {
        let mut tables = self.tables();
        for (partition, entry) in entries {
            tables.outbox.insert((store, *partition, entry.end, entry.epoch, entry.id()), entry.clone());
        }
        Ok(())
    }

    async fn trim_outbox(&self, store: StoreId, ends: &[(PartitionId, Offset)]) -> Result<()> {
        let mut tables = self.tables();
        for &(partition, end) in ends {
            let trimmed = (store, partition, Offset::MIN, Epoch::MIN, Uuid::nil())
                ..=(store, partition, end, Epoch::MAX, Uuid::max());
            tables.outbox.retain(|key, _| !trimmed.contains(key));
        }
        Ok(())
    }

    async fn last_reads(
        &self,
        store: StoreId,
        partition: PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> Result<Vec<Fingerprint>> {
        let keys = (store, partition, *epochs.start())..=(store, partition, *epochs.end());
        Ok(self.tables().last_reads.iter().filter(|(key, _)| keys.contains(key)).map(|(_, record)| *record).collect())
    }

    async fn save_last_reads(
        &self,
        store: StoreId,
        epoch: Epoch,
        records: &[(PartitionId, Fingerprint)],
    ) -> Result<()> {
        let mut tables = self.tables();
        for (partition, record) in records {
            keep_greater(tables.last_reads.entry((store, *partition, epoch)).or_insert(*record), record);
        }
        Ok(())
    }

    async fn facts(&self) -> Result<BTreeSet<Fact>> {
        Ok(self.tables().facts.clone())
    }

    async fn save_facts(&self, facts: &[Fact]) -> Result<()> {
        self.tables().facts.extend(facts.iter().cloned());
        Ok(())
    }

    async fn source_offsets(&self, store: StoreId) -> Result<SourceOffsets> {
        Ok(self.tables().source_offsets.get(&store).cloned().unwrap_or_default())
    }

    async fn save_source_offsets(&self, store: StoreId, offsets: &SourceOffsets) -> Result<()> {
        let mut tables = self.tables();
        let stored = tables.source_offsets.entry(store).or_default();
        offsets.iter().for_each(|(key, offset)| keep_greater(stored.entry(key.clone()).or_default(), offset));
        Ok(())
    }

    async fn grant_parts(&self, id: &EventId) -> Result<BTreeSet<GrantPart>> {
        Ok(self.tables().grant_parts.get(id).cloned().unwrap_or_default())
    }

    async fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> Result<()> {
        let mut tables = self.tables();
        parts.iter().for_each(|(id, part)| tables.grant_parts.entry(id.clone()).or_default().extend([*part]));
        Ok(())
    }

    async fn notices(&self) -> Result<Vec<Notice>> {
        let notices = &mut self.tables().notices;
        notices.retain(|_, (notice, saved_at)| !notice.problem.is_empty() && saved_at.elapsed() < Notice::LASTS);
        Ok(notices.values().map(|(notice, _)| notice.clone()).collect())
    }

    async fn save_notice(&self, notice: &Notice) -> Result<()> {
        self.tables().notices.insert(notice.instance.clone(), (notice.clone(), Instant::now()));
        Ok(())
    }

    async fn activity(&self, month: Period, before: Uuid, limit: usize) -> Result<Vec<Activity>> {
        let tables = self.tables();
        let found = tables.activity.range(..before).rev().filter(|(id, _)| month_of(**id) == month);
        Ok(found.take(limit).map(|(_, activity)| activity.clone()).collect())
    }

    async fn save_activity(&self, activity: &Activity) -> Result<()> {
        self.tables().activity.insert(activity.id, activity.clone());
        Ok(())
    }

    async fn activity_record(&self, id: Uuid) -> Result<Option<Activity>> {
        Ok(self.tables().activity.get(&id).cloned())
    }

    async fn activity_about(&self, subject: Uuid, before: Uuid, limit: usize) -> Result<Vec<Uuid>> {
        let tables = self.tables();
        let found = tables.activity_by_subject.range((subject, Uuid::nil())..(subject, before));
        Ok(found.rev().take(limit).map(|(_, id)| *id).collect())
    }

    async fn index_activity(&self, id: Uuid, subjects: &[Uuid]) -> Result<()> {
        self.tables().activity_by_subject.extend(subjects.iter().map(|subject| (*subject, id)));
        Ok(())
    }

    async fn activity_salts(&self) -> Result<BTreeSet<Uuid>> {
        Ok(self.tables().activity_salts.clone())
    }

    async fn save_activity_salt(&self, salt: Uuid) -> Result<()> {
        self.tables().activity_salts.insert(salt);
        Ok(())
    }

    async fn has_session_ended(&self, session: Uuid) -> Result<bool> {
        Ok(self.tables().ended_sessions.contains(&session))
    }

    async fn end_session(&self, session: Uuid) -> Result<()> {
        self.tables().ended_sessions.insert(session);
        Ok(())
    }

    async fn curves(&self) -> Result<Curves> {
        Ok(self.tables().curves.clone())
    }

    async fn save_curves(&self, curves: &Curves) -> Result<()> {
        let stored = &mut self.tables().curves;
        if curves.records().len() >= stored.records().len() {
            stored.clone_from(curves);
        }
        Ok(())
    }

    async fn last_events(&self) -> Result<BTreeMap<String, LastEvent>> {
        Ok(self.tables().last_events.clone())
    }

    async fn save_last_event(&self, source: &str, last: LastEvent) -> Result<()> {
        keep_greater(self.tables().last_events.entry(source.to_owned()).or_default(), &last);
        Ok(())
    }
}

fn page<'a>(players: impl Iterator<Item = &'a PlayerId>, from: Token, limit: usize) -> PlayerPage {
    let mut players: Vec<(Token, PlayerId)> = players.map(|player| (token(player), player.clone())).collect();
    players.retain(|(token, _)| *token >= from);
    players.sort();
    PlayerPage::cut(players, limit)
}

fn token(player: &PlayerId) -> Token {
    Token::from(murmur2::murmur2(player.as_str().as_bytes(), 0).cast_signed()) << 32
}

/// Cassandra's order of two versions of a sum: by timestamp, and then by their bytes, in which a length
/// comes before its content and a negative number is a large one. The later write does not win a tie.
fn rank(sum: &Sum, corrects: bool) -> impl Ord {
    let xp = sum.minis.iter().map(|(mini, balance)| (mini.as_str().len(), mini, balance.xp.cast_unsigned()));
    let paid = sum.minis.iter().filter(|(_, balance)| balance.paid_level > 0);
    let paid = paid.map(|(mini, balance)| (mini.as_str().len(), mini, u64::from(balance.paid_level)));
    let map = |items: Vec<(usize, &MiniId, u64)>, each: usize| {
        let items: Vec<_> = items.into_iter().map(|(length, mini, value)| (length, mini.clone(), value)).collect();
        (items.iter().map(|(length, ..)| length + each).sum::<usize>(), items.len(), items)
    };
    (sum.entries + i64::from(corrects), sum.entries, map(xp.collect(), 16), map(paid.collect(), 12))
}

fn keep_greater<T: Ord + Clone>(stored: &mut T, written: &T) {
    if *written > *stored {
        stored.clone_from(written);
    }
}
