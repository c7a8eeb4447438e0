//! The `sources` table.

use std::collections::BTreeMap;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert};
use crate::ledger::Time;
use crate::pipeline::ports::{LastEvent, Outcome};

pub struct Sources {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl Sources {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        let read = "SELECT source, arrived_at, event_time FROM {keyspace}.sources WHERE singleton = 0";
        let save = "INSERT INTO {keyspace}.sources (singleton, source, arrived_at, event_time) VALUES (0, ?, ?, ?) USING TIMESTAMP ?";
        Ok(Self { read: db.prepare("read sources", read).await?, save: db.prepare("save a source", save).await? })
    }

    pub async fn read(&self, db: &Connection) -> Outcome<BTreeMap<String, LastEvent>> {
        let heard = |(source, arrived_at, event_time): (String, CqlTimestamp, CqlTimestamp)| {
            Ok((
                source,
                LastEvent { arrived_at: Time::from_millis(arrived_at.0), event_time: Time::from_millis(event_time.0) },
            ))
        };
        Ok(convert(&db.pages("sources", &self.read, ()).await?, heard)?.into_iter().collect())
    }

    pub async fn save(&self, db: &Connection, source: &str, heard: LastEvent) -> Outcome<()> {
        let arrived_at = heard.arrived_at.millis();
        db.write(
            "sources",
            &self.save,
            (source, CqlTimestamp(arrived_at), CqlTimestamp(heard.event_time.millis()), arrived_at * 1000),
        )
        .await
    }
}
