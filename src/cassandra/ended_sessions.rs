//! The `ended_sessions` table.

use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, convert};
use crate::ports::Result;

pub struct EndedSessions {
    find: PreparedStatement,
    save: PreparedStatement,
}

impl EndedSessions {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        Ok(Self {
            find: db.prepare("find an ended session", "SELECT id FROM {keyspace}.ended_sessions WHERE id = ?").await?,
            save: db.prepare("end a session", "INSERT INTO {keyspace}.ended_sessions (id) VALUES (?)").await?,
        })
    }

    pub async fn contains(&self, db: &Connection, session: Uuid) -> Result<bool> {
        let pages = db.pages("sessions", &self.find, (session,)).await?;
        Ok(!convert(&pages, |(id,): (Uuid,)| Ok(id))?.is_empty())
    }

    pub async fn save(&self, db: &Connection, session: Uuid) -> Result<()> {
        db.write("sessions", &self.save, (session,)).await
    }
}
