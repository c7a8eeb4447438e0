//! The `sources` table: the last event that was applied from each source.

use std::collections::BTreeMap;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert};
use crate::ports::{LastEvent, Result};
use crate::primitives::Time;

pub struct LastEvents {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl LastEvents {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = "SELECT source, arrived_at, event_time FROM {keyspace}.sources WHERE singleton = 0";
        let save = "INSERT INTO {keyspace}.sources (singleton, source, arrived_at, event_time) VALUES (0, ?, ?, ?) USING TIMESTAMP ?";
        Ok(Self { read: db.prepare("read sources", read).await?, save: db.prepare("save a source", save).await? })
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
