//! The `notices` table: instances that have yielded, and why.

use scylla::statement::prepared::PreparedStatement;

use super::connection::{Connection, convert};
use crate::ports::{Notice, Result};

pub struct Notices {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl Notices {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = "SELECT instance, problem FROM {keyspace}.notices WHERE singleton = 0";
        let save = "INSERT INTO {keyspace}.notices (singleton, instance, problem) VALUES (0, ?, ?) USING TTL ?";
        Ok(Self { read: db.prepare("read notices", read).await?, save: db.prepare("save a notice", save).await? })
    }

    pub async fn read(&self, db: &Connection) -> Result<Vec<Notice>> {
        let pages = db.pages("notices", &self.read, ()).await?;
        let notices = convert(&pages, |(instance, problem)| Ok(Notice { instance, problem }))?;
        Ok(notices.into_iter().filter(|notice| !notice.problem.is_empty()).collect())
    }

    pub async fn save(&self, db: &Connection, Notice { instance, problem }: &Notice) -> Result<()> {
        db.write("notices", &self.save, (instance, problem, Notice::LASTS.as_secs() as i32)).await
    }
}
