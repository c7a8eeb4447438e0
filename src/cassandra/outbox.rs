//! The `outbox` and `last_reads` tables: what Cassandra knows of the records that Kafka may not have on disk.
//! Both have the store's id as their key, as the checkpoints do, so a node loses the last writes of all three alike.

use std::ops::RangeInclusive;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, Step, convert};
use super::timestamps;
use crate::ports::{Epoch, Fingerprint, Offset, OutboxEntry, PartitionId, Result};
use crate::primitives::{StoreId, Time};

pub struct OutboxTables {
    read: PreparedStatement,
    save: PreparedStatement,
    trim: PreparedStatement,
    last_reads: PreparedStatement,
    save_last_read: PreparedStatement,
}

impl OutboxTables {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        const PARTITION: &str = "store_id = ? AND topic_id = ? AND partition = ?";
        let read = format!(
            "SELECT end_offset, epoch, level_ups FROM {{keyspace}}.outbox WHERE {PARTITION} AND end_offset > ?"
        );
        let save = "INSERT INTO {keyspace}.outbox (store_id, topic_id, partition, end_offset, epoch, id, level_ups) \
                    VALUES (?, ?, ?, ?, ?, ?, ?)";
        let trim = format!("DELETE FROM {{keyspace}}.outbox WHERE {PARTITION} AND end_offset <= ?");
        let last_reads =
            format!("SELECT record FROM {{keyspace}}.last_reads WHERE {PARTITION} AND epoch >= ? AND epoch <= ?");
        let save_last_read =
            format!("UPDATE {{keyspace}}.last_reads USING TIMESTAMP ? SET record = ? WHERE {PARTITION} AND epoch = ?");
        Ok(Self {
            read: db.prepare("read the outbox", &read).await?,
            save: db.prepare("add to the outbox", save).await?,
            trim: db.prepare("trim the outbox", &trim).await?,
            last_reads: db.prepare("read the last reads", &last_reads).await?,
            save_last_read: db.prepare("save a last read", &save_last_read).await?,
        })
    }

    pub async fn read(
        &self,
        db: &Connection,
        store: StoreId,
        (topic, number): PartitionId,
        past: Offset,
    ) -> Result<Vec<OutboxEntry>> {
        let pages = db.pages("outbox", &self.read, (store, topic, number, past)).await?;
        convert(&pages, |(end, epoch, messages)| Ok(OutboxEntry { end, epoch, messages }))
    }

    pub async fn save(&self, db: &Connection, store: StoreId, entries: &[(PartitionId, OutboxEntry)]) -> Result<()> {
        let mut steps = Vec::new();
        for ((topic, number), entry) in entries {
            let values = Box::new((store, topic, number, entry.end, entry.epoch, entry.id(), &entry.messages));
            steps.push(Step { statement: &self.save, values, weight: entry.messages.len() });
        }
        db.write_all("outbox", &steps).await
    }

    pub async fn trim(&self, db: &Connection, store: StoreId, ends: &[(PartitionId, Offset)]) -> Result<()> {
        let step = |&((topic, number), end): &(PartitionId, Offset)| Step {
            statement: &self.trim,
            values: Box::new((store, topic, number, end)),
            weight: 1,
        };
        db.write_all("outbox", &Vec::from_iter(ends.iter().map(step))).await
    }

    pub async fn last_reads(
        &self,
        db: &Connection,
        store: StoreId,
        (topic, number): PartitionId,
        epochs: RangeInclusive<Epoch>,
    ) -> Result<Vec<Fingerprint>> {
        let pages =
            db.pages("last_reads", &self.last_reads, (store, topic, number, epochs.start(), epochs.end())).await?;
        convert(&pages, |((offset, stamp),): ((Offset, CqlTimestamp),)| {
            Ok(Fingerprint { offset, stamped_at: Time::from_millis(stamp.0) })
        })
    }

    pub async fn save_last_reads(
        &self,
        db: &Connection,
        store: StoreId,
        epoch: Epoch,
        records: &[(PartitionId, Fingerprint)],
    ) -> Result<()> {
        let step = |&((topic, number), Fingerprint { offset, stamped_at }): &(PartitionId, Fingerprint)| {
            let record = (offset, CqlTimestamp(stamped_at.millis()));
            let values = Box::new((timestamps::of_rank(offset), record, store, topic, number, epoch));
            Step { statement: &self.save_last_read, values, weight: 1 }
        };
        db.write_all("last_reads", &Vec::from_iter(records.iter().map(step))).await
    }
}
