//! The `grant_parts` and `grant_locations` tables: the indexes of the grants topic.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, Step, convert};
use crate::ports::{GrantPart, GrantRun, Result};
use crate::primitives::EventId;

const ROWS_PER_REQUEST: usize = 50;
/// Few, because each request writes to many partitions, and Apply shares the nodes.
const REQUESTS_AT_ONCE: usize = 8;

pub struct GrantIndex {
    parts: PreparedStatement,
    save_part: PreparedStatement,
    runs: PreparedStatement,
    save_run: PreparedStatement,
}

impl GrantIndex {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let parts = "SELECT amounts, paid_levels FROM {keyspace}.grant_parts WHERE grant_id = ?";
        let save_part = "INSERT INTO {keyspace}.grant_parts (grant_id, amounts, paid_levels) VALUES (?, ?, ?)";
        let runs =
            "SELECT partition, start_offset, end_offset FROM {keyspace}.grant_locations WHERE lookup = ? LIMIT ?";
        let save_run =
            "INSERT INTO {keyspace}.grant_locations (lookup, partition, start_offset, end_offset) VALUES (?, ?, ?, ?)";
        Ok(Self {
            parts: db.prepare("read a grant's parts", parts).await?,
            save_part: db.prepare("save a grant's part", save_part).await?,
            runs: db.prepare("find a grant's messages", runs).await?,
            save_run: db.prepare("save where a grant's messages are", save_run).await?,
        })
    }

    pub async fn parts(&self, db: &Connection, id: &EventId) -> Result<BTreeSet<GrantPart>> {
        let part =
            |(amounts, paid): (Uuid, Uuid)| Ok(GrantPart { amounts: amounts.as_u128(), paid_levels: paid.as_u128() });
        Ok(convert(&db.pages("grants", &self.parts, (id.as_str(),)).await?, part)?.into_iter().collect())
    }

    pub async fn save_parts(&self, db: &Connection, parts: &[(EventId, GrantPart)]) -> Result<()> {
        let step = |(id, part): &(EventId, GrantPart)| {
            Step::new(
                &self.save_part,
                (id.to_string(), Uuid::from_u128(part.amounts), Uuid::from_u128(part.paid_levels)),
            )
        };
        let steps: Vec<Step<'_>> = parts.iter().map(step).collect();
        write_in_any_order(db, &steps).await
    }

    pub async fn runs(&self, db: &Connection, key: Uuid, limit: usize) -> Result<Vec<GrantRun>> {
        let pages = db.pages("grants", &self.runs, (key, i32::try_from(limit).unwrap_or(i32::MAX))).await?;
        convert(&pages, |(partition, start, end)| Ok(GrantRun { partition, start, end }))
    }

    pub async fn save_runs(&self, db: &Connection, runs: &[(Uuid, GrantRun)]) -> Result<()> {
        let step = |(key, run): &(Uuid, GrantRun)| Step::new(&self.save_run, (*key, run.partition, run.start, run.end));
        let steps: Vec<Step<'_>> = runs.iter().map(step).collect();
        write_in_any_order(db, &steps).await
    }
}

async fn write_in_any_order(db: &Connection, steps: &[Step<'_>]) -> Result<()> {
    let requests = Vec::from_iter(steps.chunks(ROWS_PER_REQUEST).map(|steps| db.write_all("grants", steps)));
    stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
}
