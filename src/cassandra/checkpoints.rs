//! The `checkpoints` table.

use std::collections::BTreeMap;
use std::ops::Range;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, Step, convert};
use crate::ledger::{StoreId, Time};
use crate::pipeline::ports::{Checkpoint, Offset, Outcome};

const COLUMNS: &str = "partition, input_offset, refill_to, level_up_offset, curve_walked, saved_at";

/// A gap may be written before its partition's first checkpoint.
type CheckpointRow = (i32, Option<i64>, Option<i64>, Option<i64>, Option<i32>, Option<CqlTimestamp>);

pub struct Checkpoints {
    read: PreparedStatement,
    save: PreparedStatement,
    gaps: PreparedStatement,
    set_gap: PreparedStatement,
}

impl Checkpoints {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        const FROM: &str = "FROM {keyspace}.checkpoints WHERE store_id = ?";
        let save = format!("INSERT INTO {{keyspace}}.checkpoints (store_id, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)");
        Ok(Self {
            read: db.prepare("read checkpoints", &format!("SELECT {COLUMNS} {FROM}")).await?,
            save: db.prepare("save a checkpoint", &save).await?,
            gaps: db.prepare("read gaps", &format!("SELECT partition, gap {FROM}")).await?,
            set_gap: db
                .prepare("set a gap", "UPDATE {keyspace}.checkpoints SET gap = ? WHERE store_id = ? AND partition = ?")
                .await?,
        })
    }

    pub async fn read(&self, db: &Connection, store: StoreId) -> Outcome<BTreeMap<i32, Checkpoint>> {
        let checkpoint = |(partition, input, refill_to, level_up, walked, saved_at): CheckpointRow| {
            let (curve_walked, saved_at) = (walked?.cast_unsigned(), Time::from_millis(saved_at?.0));
            Some((
                partition,
                Checkpoint { input: input?, refill_to: refill_to?, level_up: level_up?, curve_walked, saved_at },
            ))
        };
        let pages = db.pages("checkpoint", &self.read, (store,)).await?;
        Ok(convert(&pages, |row| Ok(checkpoint(row)))?.into_iter().flatten().collect())
    }

    pub async fn save(&self, db: &Connection, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> Outcome<()> {
        let step = |(partition, checkpoint): (&i32, &Checkpoint)| {
            let Checkpoint { input, refill_to, level_up, curve_walked, saved_at } = *checkpoint;
            let values = (
                store,
                *partition,
                input,
                refill_to,
                level_up,
                curve_walked.cast_signed(),
                CqlTimestamp(saved_at.millis()),
            );
            Step { statement: &self.save, values: Box::new(values), weight: 1 }
        };
        let steps: Vec<Step<'_>> = checkpoints.iter().map(step).collect();
        db.write_all("checkpoint", &steps).await
    }

    pub async fn gaps(&self, db: &Connection, store: StoreId) -> Outcome<BTreeMap<i32, Range<Offset>>> {
        let pages = db.pages("checkpoint", &self.gaps, (store,)).await?;
        let gaps = convert(&pages, |(partition, gap): (i32, Option<(i64, i64)>)| {
            Ok(gap.map(|(start, end)| (partition, start..end)))
        })?;
        Ok(gaps.into_iter().flatten().collect())
    }

    pub async fn set_gap(
        &self,
        db: &Connection,
        store: StoreId,
        partition: i32,
        gap: Option<Range<Offset>>,
    ) -> Outcome<()> {
        db.write("checkpoint", &self.set_gap, (gap.map(|gap| (gap.start, gap.end)), store, partition)).await
    }
}
