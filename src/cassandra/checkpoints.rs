//! The `checkpoints` table.

use std::collections::{BTreeMap, BTreeSet};

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;
use uuid::Uuid;

use super::connection::{Connection, Step, convert};
use super::timestamps;
use crate::ports::{
    Checkpoint, DurablePoint, Epoch, Fingerprint, Incarnation, Nodes, Offset, OwnerReport, Result, StateName,
};
use crate::primitives::{StoreId, Time};
use crate::wire::announcement::PerOutput;

const COLUMNS: &str = "partition, input_offset, refill_to, level_up_offset, curve_walked, saved_at, input_topic, \
                       level_up_topic, state, cause, reported_at, closings_walked, walk_id, walk_from, \
                       incarnation, durable, check_sums_to, revoked, progress_walked";
/// Stands for the offset of a record that is not known.
const NO_RECORD: Offset = -1;

type IncarnationCell = (Epoch, Uuid, i64);
type DurableCell = (Offset, Offset, Epoch, i32, Offset, CqlTimestamp);
/// The topic's id, the offset, and the durable point's offset.
type RevokedCell = (Uuid, Offset, Offset);

/// Schema 1 lacks the columns from `input_topic` on, and may write a gap before the first checkpoint.
#[derive(scylla::DeserializeRow)]
struct CheckpointRow {
    partition: i32,
    input_offset: Option<i64>,
    refill_to: Option<i64>,
    level_up_offset: Option<i64>,
    curve_walked: Option<i32>,
    saved_at: Option<CqlTimestamp>,
    input_topic: Option<Uuid>,
    level_up_topic: Option<Uuid>,
    state: Option<String>,
    cause: Option<String>,
    reported_at: Option<CqlTimestamp>,
    closings_walked: BTreeSet<Uuid>,
    walk_id: Option<Uuid>,
    walk_from: Option<i64>,
    incarnation: Option<IncarnationCell>,
    durable: Option<DurableCell>,
    check_sums_to: Option<i64>,
    revoked: Option<RevokedCell>,
    progress_walked: Option<(Uuid, Uuid)>,
    gap: Option<(i64, i64)>,
    sealed_at: Option<i64>,
}

/// A null would be a tombstone each second, so what an owner lacks is written as nil or empty.
#[derive(scylla::SerializeRow)]
struct SavedRow<'a> {
    store_id: StoreId,
    partition: i32,
    input_offset: Offset,
    refill_to: Offset,
    level_up_offset: Offset,
    curve_walked: i32,
    saved_at: CqlTimestamp,
    input_topic: Uuid,
    level_up_topic: Uuid,
    state: &'a str,
    cause: &'a str,
    reported_at: CqlTimestamp,
    closings_walked: &'a BTreeSet<Uuid>,
    walk_id: Uuid,
    walk_from: i64,
    incarnation: Option<IncarnationCell>,
    durable: DurableCell,
    check_sums_to: Offset,
    revoked: RevokedCell,
    progress_walked: (Uuid, Uuid),
}

pub struct Checkpoints {
    read: PreparedStatement,
    save: PreparedStatement,
    seal: PreparedStatement,
}

impl Checkpoints {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = format!(
            "SELECT {COLUMNS}, gap, writetime(sealed) AS sealed_at FROM {{keyspace}}.checkpoints WHERE store_id = ?"
        );
        let save = format!("INSERT INTO {{keyspace}}.checkpoints (store_id, {COLUMNS}) VALUES (?{})", ", ?".repeat(19));
        let seal =
            "UPDATE {keyspace}.checkpoints USING TIMESTAMP ? SET sealed = true WHERE store_id = ? AND partition = ?";
        Ok(Self {
            read: db.prepare("read checkpoints", &read).await?,
            save: db.prepare("save a checkpoint", &save).await?,
            seal: db.prepare("seal a checkpoint", seal).await?,
        })
    }

    pub async fn read(&self, db: &Connection, store: StoreId) -> Result<BTreeMap<i32, Checkpoint>> {
        let pages = db.pages("checkpoint", &self.read, (store,)).await?;
        Ok(convert(&pages, |row| Ok(checkpoint(row)))?.into_iter().flatten().collect())
    }

    pub async fn save(&self, db: &Connection, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Result<()> {
        let mut steps = Vec::new();
        for (&partition, checkpoint) in checkpoints {
            steps.push(Step {
                statement: &self.seal,
                values: Box::new((timestamps::FIRST, store, partition)),
                weight: 1,
            });
            steps.push(Step { statement: &self.save, values: Box::new(row(store, partition, checkpoint)), weight: 1 });
        }
        db.write_all("checkpoint", &steps).await
    }
}

fn row(store_id: StoreId, partition: i32, checkpoint: &Checkpoint) -> SavedRow<'_> {
    let (input_topic, level_up_topic) = checkpoint.topics.unwrap_or_default();
    let (walk_id, walk_from) = checkpoint.walk.unwrap_or_default();
    let report = checkpoint.report.as_ref();
    let DurablePoint { input, marked, progress_walked, last_read, epoch, partitions } = checkpoint.durable;
    let last_read = last_read.unwrap_or(Fingerprint { offset: NO_RECORD, stamped_at: Time::default() });
    let last_stamp = CqlTimestamp(last_read.stamped_at.millis());
    SavedRow {
        store_id,
        partition,
        input_offset: checkpoint.input,
        refill_to: checkpoint.refill_to,
        level_up_offset: checkpoint.marked.level_up,
        curve_walked: checkpoint.curve_walked.cast_signed(),
        saved_at: CqlTimestamp(checkpoint.saved_at.millis()),
        input_topic,
        level_up_topic,
        state: report.map_or("", |report| report.state.code()),
        cause: report.map_or("", |report| &report.cause),
        reported_at: CqlTimestamp(report.map_or(0, |report| report.at.millis())),
        closings_walked: &checkpoint.closings_walked,
        walk_id,
        walk_from,
        incarnation: checkpoint.incarnation.map(|it| (it.kafka, it.cassandra.digest, it.cassandra.last_start)),
        durable: (input, marked.level_up, epoch, partitions.cast_signed(), last_read.offset, last_stamp),
        check_sums_to: checkpoint.check_sums_to,
        revoked: (checkpoint.revoked_topic, checkpoint.marked.revoked, marked.revoked),
        progress_walked: (checkpoint.progress_walked.unwrap_or_default(), progress_walked.unwrap_or_default()),
    }
}

fn durable_point(cell: DurableCell, revoked: Offset, progress_walked: Option<Uuid>) -> DurablePoint {
    let (input, level_up, epoch, partitions, last_offset, last_stamp) = cell;
    let marked = PerOutput { level_up, revoked };
    let last_read = Fingerprint { offset: last_offset, stamped_at: Time::from_millis(last_stamp.0) };
    let last_read = Some(last_read).filter(|record| record.offset != NO_RECORD);
    DurablePoint { input, marked, progress_walked, last_read, epoch, partitions: partitions.cast_unsigned() }
}

fn checkpoint(row: CheckpointRow) -> Option<(i32, Checkpoint)> {
    // Another timestamp on `sealed` means that the row was dumped and inserted again. A dump reads one table after
    // another, so such a checkpoint may be ahead of its ledger.
    if row.sealed_at.is_some_and(|sealed_at| sealed_at != timestamps::FIRST) {
        return None;
    }
    let incarnation = |(kafka, digest, last_start)| Incarnation { kafka, cassandra: Nodes { digest, last_start } };
    let saved_at = Time::from_millis(row.saved_at?.0);
    let state = StateName::ALL.into_iter().find(|state| row.state.as_deref() == Some(state.code()));
    let report = state.zip(row.reported_at).map(|(state, at)| OwnerReport {
        state,
        cause: row.cause.unwrap_or_default(),
        at: Time::from_millis(at.0),
    });
    let (revoked_topic, revoked, durable_revoked) = row.revoked.unwrap_or_default();
    let (progress_walked, durable_progress_walked) = row.progress_walked.unwrap_or_default();
    let unless_nil = |id: Uuid| (!id.is_nil()).then_some(id);
    let durable = row.durable.map(|cell| durable_point(cell, durable_revoked, unless_nil(durable_progress_walked)));
    let checkpoint = Checkpoint {
        revoked_topic,
        progress_walked: unless_nil(progress_walked),
        topics: row.input_topic.zip(row.level_up_topic).filter(|(input, _)| !input.is_nil()),
        input: row.input_offset?,
        refill_to: row.refill_to?,
        marked: PerOutput { level_up: row.level_up_offset?, revoked },
        curve_walked: row.curve_walked?.cast_unsigned(),
        closings_walked: row.closings_walked,
        walk: row.walk_id.zip(row.walk_from).filter(|(id, _)| !id.is_nil()),
        saved_at,
        report,
        old_gap: row.gap.map(|(start, end)| start..end),
        incarnation: row.incarnation.map(incarnation),
        durable: durable.unwrap_or_default(),
        check_sums_to: row.check_sums_to.unwrap_or_default(),
    };
    Some((row.partition, checkpoint))
}
