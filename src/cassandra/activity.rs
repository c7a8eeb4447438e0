//! The activity log: the `activity` table, its index `activity_by_subject`, and the index's `activity_salts`.

use std::collections::BTreeSet;

use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, Step, convert, damaged};
use crate::ports::Result;
use crate::primitives::Period;
use crate::wire::activity::{Activity, month_of};

pub struct ActivityLog {
    read: PreparedStatement,
    read_one: PreparedStatement,
    save: PreparedStatement,
    about: PreparedStatement,
    index: PreparedStatement,
    salts: PreparedStatement,
    save_salt: PreparedStatement,
}

impl ActivityLog {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = "SELECT record FROM {keyspace}.activity WHERE month = ? AND id < ? LIMIT ?";
        let read_one = "SELECT record FROM {keyspace}.activity WHERE month = ? AND id = ?";
        let save = "INSERT INTO {keyspace}.activity (month, id, record) VALUES (?, ?, ?)";
        let about = "SELECT id FROM {keyspace}.activity_by_subject WHERE subject = ? AND id < ? LIMIT ?";
        let index = "INSERT INTO {keyspace}.activity_by_subject (subject, id) VALUES (?, ?)";
        let save_salt = "INSERT INTO {keyspace}.activity_salts (salt) VALUES (?)";
        Ok(Self {
            read: db.prepare("read activity", read).await?,
            read_one: db.prepare("read a record of activity", read_one).await?,
            save: db.prepare("save activity", save).await?,
            about: db.prepare("search activity", about).await?,
            index: db.prepare("index activity", index).await?,
            salts: db.prepare("read the salts of activity", "SELECT salt FROM {keyspace}.activity_salts").await?,
            save_salt: db.prepare("save a salt of activity", save_salt).await?,
        })
    }

    pub async fn read(&self, db: &Connection, month: Period, before: Uuid, limit: usize) -> Result<Vec<Activity>> {
        let pages = db.pages("activity", &self.read, (month.0, before.to_string(), limit as i32)).await?;
        Ok(convert(&pages, |(record,): (&str,)| Ok(Activity::decode(record)))?.into_iter().flatten().collect())
    }

    pub async fn read_one(&self, db: &Connection, id: Uuid) -> Result<Option<Activity>> {
        let pages = db.pages("activity", &self.read_one, (month_of(id).0, id.to_string())).await?;
        Ok(convert(&pages, |(record,): (&str,)| Ok(Activity::decode(record)))?.pop().flatten())
    }

    pub async fn save(&self, db: &Connection, activity: &Activity) -> Result<()> {
        db.write("activity", &self.save, (month_of(activity.id).0, activity.id.to_string(), activity.encode())).await
    }

    pub async fn about(&self, db: &Connection, subject: Uuid, before: Uuid, limit: usize) -> Result<Vec<Uuid>> {
        let pages = db.pages("activity", &self.about, (subject, before.to_string(), limit as i32)).await?;
        convert(&pages, |(id,): (&str,)| id.parse().map_err(damaged))
    }

    pub async fn index(&self, db: &Connection, id: Uuid, subjects: &[Uuid]) -> Result<()> {
        let step = |subject: &Uuid| Step::new(&self.index, (*subject, id.to_string()));
        let steps: Vec<Step<'_>> = subjects.iter().map(step).collect();
        db.write_all("activity", &steps).await
    }

    pub async fn salts(&self, db: &Connection) -> Result<BTreeSet<Uuid>> {
        let pages = db.pages("activity", &self.salts, ()).await?;
        Ok(convert(&pages, |(salt,): (Uuid,)| Ok(salt))?.into_iter().collect())
    }

    pub async fn save_salt(&self, db: &Connection, salt: Uuid) -> Result<()> {
        db.write("activity", &self.save_salt, (salt,)).await
    }
}
