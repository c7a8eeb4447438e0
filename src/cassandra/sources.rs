//! The `sources` and `source_offsets` tables.

use std::collections::BTreeMap;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, Step, convert};
use super::timestamps;
use crate::ledger::StoreId;
use crate::ports::{LastEvent, Offset, Result, SourceOffsets};
use crate::primitives::Time;
use crate::wire::journal::TopicId;

pub struct Sources {
    read: PreparedStatement,
    save: PreparedStatement,
    offsets: PreparedStatement,
    save_offset: PreparedStatement,
}

impl Sources {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = "SELECT source, arrived_at, event_time FROM {keyspace}.sources WHERE singleton = 0";
        let save = "INSERT INTO {keyspace}.sources (singleton, source, arrived_at, event_time) VALUES (0, ?, ?, ?) USING TIMESTAMP ?";
        let offsets = "SELECT source, topic_id, partition, next_offset, writetime(next_offset) FROM {keyspace}.source_offsets WHERE store_id = ?";
        let save_offset = "INSERT INTO {keyspace}.source_offsets (store_id, source, topic_id, partition, next_offset) \
                           VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?";
        Ok(Self {
            read: db.prepare("read sources", read).await?,
            save: db.prepare("save a source", save).await?,
            offsets: db.prepare("read source offsets", offsets).await?,
            save_offset: db.prepare("save a source offset", save_offset).await?,
        })
    }

    pub async fn offsets(&self, db: &Connection, store: StoreId) -> Result<SourceOffsets> {
        // An offset that a restore has inserted again may be ahead of the tables that it vouches for.
        let each = |(source, topic, partition, offset, written): (String, TopicId, i32, Offset, i64)| {
            let is_ours = written == timestamps::of_rank(offset) || written == offset;
            Ok(is_ours.then_some(((source, topic, partition), offset)))
        };
        Ok(convert(&db.pages("sources", &self.offsets, (store,)).await?, each)?.into_iter().flatten().collect())
    }

    pub async fn save_offsets(&self, db: &Connection, store: StoreId, offsets: &SourceOffsets) -> Result<()> {
        let steps = offsets.iter().map(|((source, topic, partition), offset)| {
            Step::new(&self.save_offset, (store, source, topic, partition, offset, timestamps::of_rank(*offset)))
        });
        db.write_all("sources", &steps.collect::<Vec<_>>()).await
    }

    pub async fn read(&self, db: &Connection) -> Result<BTreeMap<String, LastEvent>> {
        let last = |(source, arrived_at, event_time): (String, CqlTimestamp, CqlTimestamp)| {
            Ok((
                source,
                LastEvent { arrived_at: Time::from_millis(arrived_at.0), event_time: Time::from_millis(event_time.0) },
            ))
        };
        Ok(convert(&db.pages("sources", &self.read, ()).await?, last)?.into_iter().collect())
    }

    pub async fn save(&self, db: &Connection, source: &str, last: LastEvent) -> Result<()> {
        let arrived_at = last.arrived_at.millis();
        db.write(
            "sources",
            &self.save,
            (source, CqlTimestamp(arrived_at), CqlTimestamp(last.event_time.millis()), arrived_at * 1000),
        )
        .await
    }
}
