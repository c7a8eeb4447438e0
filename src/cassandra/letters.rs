//! The index of dead letters: the `dead_letter_keys` and `dead_letters` tables.

use std::collections::BTreeMap;
use std::ops::Range;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlTimestamp, MaybeUnset};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::connection::{Connection, Step, convert, damaged};
use super::timestamps;
use crate::ports::{BlockSummary, IndexedLetter, LetterHistory, Offset, OpenGroup, Result, block_of};
use crate::primitives::Time;
use crate::wire::closed_letter::{Closing, Resolution};

const OPERATION: &str = "dead letters";

pub struct LetterTables {
    save_offset: PreparedStatement,
    offsets: PreparedStatement,
    last_offset: PreparedStatement,
    save_dismissal: PreparedStatement,
    save_retry: PreparedStatement,
    histories: PreparedStatement,
    save_letter: PreparedStatement,
    close: PreparedStatement,
    letters: PreparedStatement,
    save_summary: PreparedStatement,
    summaries: PreparedStatement,
}

/// The JSON of a `summary` cell.
#[derive(Serialize, Deserialize)]
struct StoredSummary {
    facts: i64,
    open: Vec<StoredGroup>,
    first_repeated: Option<Offset>,
}

/// Its times are in milliseconds, because Kafka may stamp a record with any number.
#[derive(Serialize, Deserialize)]
struct StoredGroup {
    source: String,
    reason: String,
    count: usize,
    earliest: i64,
    latest: i64,
}

impl LetterTables {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        const KEYS: &str = "{keyspace}.dead_letter_keys";
        const LETTERS: &str = "{keyspace}.dead_letters";
        const BLOCK: &str = "index_id = ? AND block = ?";
        const SUMMARIES: &str = "index_id = ? AND block = -1";
        let prepare = |name, cql: String| async move { db.prepare(name, &cql).await };
        let columns = "offset, id, refused_at, source, reason, repeats, closed";
        Ok(Self {
            save_offset: prepare("index a letter", format!("INSERT INTO {KEYS} (key, offset) VALUES (?, ?)")).await?,
            offsets: prepare(
                "find letters",
                format!("SELECT offset FROM {KEYS} WHERE key = ? AND offset >= ? LIMIT ?"),
            )
            .await?,
            last_offset: prepare(
                "find the last letter",
                format!("SELECT offset FROM {KEYS} WHERE key = ? ORDER BY offset DESC LIMIT 1"),
            )
            .await?,
            save_dismissal: prepare("save a dismissal", format!("UPDATE {KEYS} SET dismissed_by = ? WHERE key = ?"))
                .await?,
            save_retry: prepare("save a retry", format!("UPDATE {KEYS} SET retried_by = ? WHERE key = ?")).await?,
            histories: prepare(
                "look letters up",
                format!("SELECT key, offset, dismissed_by, retried_by FROM {KEYS} WHERE key IN ?"),
            )
            .await?,
            save_letter: prepare(
                "save a letter",
                format!("INSERT INTO {LETTERS} (index_id, block, {columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"),
            )
            .await?,
            close: prepare(
                "close a letter",
                format!("UPDATE {LETTERS} SET closed = true WHERE {BLOCK} AND offset = ?"),
            )
            .await?,
            letters: prepare(
                "read letters",
                format!("SELECT {columns} FROM {LETTERS} WHERE {BLOCK} AND offset >= ? AND offset < ?"),
            )
            .await?,
            save_summary: prepare(
                "save a summary of letters",
                format!("UPDATE {LETTERS} USING TIMESTAMP ? SET summary = ? WHERE {SUMMARIES} AND offset = ?"),
            )
            .await?,
            summaries: prepare(
                "read summaries of letters",
                format!("SELECT offset, summary FROM {LETTERS} WHERE {SUMMARIES} AND offset >= ? AND offset < ?"),
            )
            .await?,
        })
    }

    pub async fn save_offsets(&self, db: &Connection, offsets: &[(Uuid, Offset)]) -> Result<()> {
        let steps: Vec<Step<'_>> = offsets.iter().map(|row| Step::new(&self.save_offset, *row)).collect();
        db.write_all(OPERATION, &steps).await
    }

    pub async fn offsets(&self, db: &Connection, key: Uuid, from: Offset, limit: usize) -> Result<Vec<Offset>> {
        let pages = db.pages(OPERATION, &self.offsets, (key, from, limit as i32)).await?;
        convert(&pages, |(offset,): (Offset,)| Ok(offset))
    }

    pub async fn last_offset(&self, db: &Connection, key: Uuid) -> Result<Option<Offset>> {
        let pages = db.pages(OPERATION, &self.last_offset, (key,)).await?;
        Ok(convert(&pages, |(offset,): (Option<Offset>,)| Ok(offset))?.pop().flatten())
    }

    pub async fn save_resolutions(&self, db: &Connection, resolutions: &[(Uuid, Resolution)]) -> Result<()> {
        let mut steps = Vec::new();
        for (key, Resolution { closing, by }) in resolutions {
            let statement = match closing {
                Closing::Dismissed => &self.save_dismissal,
                Closing::Retried => &self.save_retry,
            };
            steps.push(Step::new(statement, (by, *key)));
        }
        db.write_all(OPERATION, &steps).await
    }

    pub async fn histories(&self, db: &Connection, keys: &[Uuid]) -> Result<BTreeMap<Uuid, LetterHistory>> {
        let pages = db.pages(OPERATION, &self.histories, (keys,)).await?;
        let mut histories = BTreeMap::<Uuid, LetterHistory>::new();
        // A key that has a resolution and no offset comes as one row, whose offset is null.
        for (key, offset, dismissed_by, retried_by) in
            convert(&pages, |row: (Uuid, Option<Offset>, Option<&str>, Option<&str>)| Ok(row))?
        {
            let history = histories.entry(key).or_default();
            history.offsets.extend(offset);
            let retry = retried_by.map(|by| Resolution::new(Closing::Retried, by));
            history.resolution = retry.or(dismissed_by.map(|by| Resolution::new(Closing::Dismissed, by)));
        }
        Ok(histories)
    }

    pub async fn save_letters(&self, db: &Connection, index: Uuid, letters: &[IndexedLetter]) -> Result<()> {
        let mut steps = Vec::new();
        for IndexedLetter { offset, id, refused_at, source, reason, repeats, is_closed } in letters {
            // A null would be a tombstone, and would clear what another instance has found.
            let repeats = repeats.map_or(MaybeUnset::Unset, MaybeUnset::Set);
            let closed = if *is_closed { MaybeUnset::Set(true) } else { MaybeUnset::Unset };
            let refused_at = CqlTimestamp(refused_at.millis());
            let row = (index, block_of(*offset), *offset, *id, refused_at, source, reason, repeats, closed);
            steps.push(Step::new(&self.save_letter, row));
        }
        db.write_all(OPERATION, &steps).await
    }

    pub async fn close(&self, db: &Connection, index: Uuid, offsets: &[Offset]) -> Result<()> {
        let step = |offset: &Offset| Step::new(&self.close, (index, block_of(*offset), *offset));
        let steps: Vec<Step<'_>> = offsets.iter().map(step).collect();
        db.write_all(OPERATION, &steps).await
    }

    pub async fn letters(&self, db: &Connection, index: Uuid, offsets: Range<Offset>) -> Result<Vec<IndexedLetter>> {
        type Columns =
            (Offset, Option<Uuid>, Option<CqlTimestamp>, Option<String>, Option<String>, Option<Offset>, Option<bool>);
        // A row has only `closed` if the closing was copied before the letter.
        let letter = |(offset, id, refused_at, source, reason, repeats, closed): Columns| {
            let refused_at = Time::from_millis(refused_at?.0);
            let is_closed = closed.unwrap_or(false);
            Some(IndexedLetter { offset, id: id?, refused_at, source: source?, reason: reason?, repeats, is_closed })
        };
        let values = (index, block_of(offsets.start), offsets.start, offsets.end);
        let pages = db.pages(OPERATION, &self.letters, values).await?;
        Ok(convert(&pages, |row| Ok(letter(row)))?.into_iter().flatten().collect())
    }

    pub async fn save_summary(
        &self,
        db: &Connection,
        index: Uuid,
        block: Offset,
        summary: &BlockSummary,
    ) -> Result<()> {
        let BlockSummary { facts, open, first_repeated } = summary.clone();
        let group = |OpenGroup { source, reason, count, earliest, latest }| StoredGroup {
            source,
            reason,
            count,
            earliest: earliest.millis(),
            latest: latest.millis(),
        };
        let stored = StoredSummary { facts, open: open.into_iter().map(group).collect(), first_repeated };
        let json = serde_json::to_string(&stored).map_err(damaged)?;
        db.write(OPERATION, &self.save_summary, (timestamps::of_rank(facts), json, index, block)).await
    }

    pub async fn summaries(
        &self,
        db: &Connection,
        index: Uuid,
        blocks: Range<Offset>,
    ) -> Result<BTreeMap<Offset, BlockSummary>> {
        let group = |StoredGroup { source, reason, count, earliest, latest }| OpenGroup {
            source,
            reason,
            count,
            earliest: Time::from_millis(earliest),
            latest: Time::from_millis(latest),
        };
        let summary = |(block, json): (Offset, &str)| {
            let StoredSummary { facts, open, first_repeated } = serde_json::from_str(json).map_err(damaged)?;
            Ok((block, BlockSummary { facts, open: open.into_iter().map(group).collect(), first_repeated }))
        };
        let pages = db.pages(OPERATION, &self.summaries, (index, blocks.start, blocks.end)).await?;
        Ok(convert(&pages, summary)?.into_iter().collect())
    }
}
