//! The `source_offsets` table: how much of each source's topics a store holds.

use scylla::statement::prepared::PreparedStatement;

use super::connection::{Connection, Step, convert};
use super::timestamps;
use crate::ports::{Offset, Result, SourceOffsets};
use crate::primitives::StoreId;
use crate::wire::journal::TopicId;

pub struct SourceOffsetTable {
    offsets: PreparedStatement,
    save_offset: PreparedStatement,
}

impl SourceOffsetTable {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let offsets = "SELECT source, topic_id, partition, next_offset, writetime(next_offset) FROM {keyspace}.source_offsets WHERE store_id = ?";
        let save_offset = "INSERT INTO {keyspace}.source_offsets (store_id, source, topic_id, partition, next_offset) \
                           VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?";
        Ok(Self {
            offsets: db.prepare("read source offsets", offsets).await?,
            save_offset: db.prepare("save a source offset", save_offset).await?,
        })
    }

    pub async fn offsets(&self, db: &Connection, store: StoreId) -> Result<SourceOffsets> {
        // An offset that a restore has inserted again may be ahead of the ledger, and shows by its write timestamp.
        // Ours is the offset's rank, or before schema 8 the offset itself.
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
}
