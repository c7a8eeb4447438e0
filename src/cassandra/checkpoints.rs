//! The `checkpoints` table.

use std::collections::{BTreeMap, BTreeSet};

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;
use uuid::Uuid;

use super::connection::{Connection, Step, convert};
use crate::ledger::{StoreId, Time};
use crate::pipeline::ports::{Checkpoint, Outcome, Report, StateName};

const COLUMNS: &str = "partition, input_offset, refill_to, level_up_offset, curve_walked, saved_at, input_topic, \
                       level_up_topic, state, cause, reported_at, closings_walked, walk_id, walk_from";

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
    gap: Option<(i64, i64)>,
}

pub struct Checkpoints {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl Checkpoints {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        let read = format!("SELECT {COLUMNS}, gap FROM {{keyspace}}.checkpoints WHERE store_id = ?");
        let save = format!("INSERT INTO {{keyspace}}.checkpoints (store_id, {COLUMNS}) VALUES (?{})", ", ?".repeat(14));
        Ok(Self {
            read: db.prepare("read checkpoints", &read).await?,
            save: db.prepare("save a checkpoint", &save).await?,
        })
    }

    pub async fn read(&self, db: &Connection, store: StoreId) -> Outcome<BTreeMap<i32, Checkpoint>> {
        let pages = db.pages("checkpoint", &self.read, (store,)).await?;
        Ok(convert(&pages, |row| Ok(checkpoint(row)))?.into_iter().flatten().collect())
    }

    /// A null would be a tombstone each second, so what is absent is written as nil or empty.
    pub async fn save(&self, db: &Connection, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Outcome<()> {
        let step = |(partition, checkpoint): (&i32, &Checkpoint)| {
            let ((input_topic, level_up_topic), (walk_id, walk_from)) =
                (checkpoint.topics.unwrap_or_default(), checkpoint.walk.unwrap_or_default());
            let report = checkpoint.report.as_ref();
            let values = (
                store,
                *partition,
                checkpoint.input,
                checkpoint.refill_to,
                checkpoint.level_up,
                checkpoint.curve_walked.cast_signed(),
                CqlTimestamp(checkpoint.saved_at.millis()),
                input_topic,
                level_up_topic,
                report.map_or("", |report| report.state.code()),
                report.map(|report| report.cause.clone()).unwrap_or_default(),
                CqlTimestamp(report.map_or(0, |report| report.at.millis())),
                checkpoint.closings_walked.clone(),
                walk_id,
                walk_from,
            );
            Step { statement: &self.save, values: Box::new(values), weight: 1 }
        };
        let steps: Vec<Step<'_>> = checkpoints.iter().map(step).collect();
        db.write_all("checkpoint", &steps).await
    }
}

fn checkpoint(row: CheckpointRow) -> Option<(i32, Checkpoint)> {
    let saved_at = Time::from_millis(row.saved_at?.0);
    let state = StateName::ALL.into_iter().find(|state| row.state.as_deref() == Some(state.code()));
    let report = state.zip(row.reported_at).map(|(state, at)| Report {
        state,
        cause: row.cause.unwrap_or_default(),
        at: Time::from_millis(at.0),
    });
    let checkpoint = Checkpoint {
        topics: row.input_topic.zip(row.level_up_topic).filter(|(input, _)| !input.is_nil()),
        input: row.input_offset?,
        refill_to: row.refill_to?,
        level_up: row.level_up_offset?,
        curve_walked: row.curve_walked?.cast_unsigned(),
        closings_walked: row.closings_walked,
        walk: row.walk_id.zip(row.walk_from).filter(|(id, _)| !id.is_nil()),
        saved_at,
        // An owner of schema 1 moves `saved_at`, and leaves its predecessor's report behind.
        report: report.filter(|report| report.at >= saved_at),
        old_gap: row.gap.map(|(start, end)| start..end),
    };
    Some((row.partition, checkpoint))
}
