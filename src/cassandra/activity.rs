//! The `activity` table.

use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, convert};
use crate::ledger::Period;
use crate::pipeline::ports::Outcome;
use crate::wire::activity::{Activity, month_of};

pub struct ActivityLog {
    read: PreparedStatement,
    save: PreparedStatement,
}

impl ActivityLog {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        let read = "SELECT record FROM {keyspace}.activity WHERE month = ? AND id < ? LIMIT ?";
        let save = "INSERT INTO {keyspace}.activity (month, id, record) VALUES (?, ?, ?)";
        Ok(Self { read: db.prepare("read activity", read).await?, save: db.prepare("save activity", save).await? })
    }

    pub async fn read(&self, db: &Connection, month: Period, before: Uuid, limit: usize) -> Outcome<Vec<Activity>> {
        let pages = db.pages("activity", &self.read, (month.0, before.to_string(), limit as i32)).await?;
        Ok(convert(&pages, |(record,): (&str,)| Ok(Activity::decode(record)))?.into_iter().flatten().collect())
    }

    pub async fn save(&self, db: &Connection, activity: &Activity) -> Outcome<()> {
        db.write("activity", &self.save, (month_of(activity.id).0, activity.id.to_string(), activity.encode())).await
    }
}
