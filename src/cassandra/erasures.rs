//! The `erasures` table, and the deletion of a player from the two tables that are keyed by one.

use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, Step, convert};
use crate::ledger::Erasure;
use crate::ports::{Cursor, Page, Result};
use crate::primitives::{PlayerId, Time};

/// Greater than the timestamp of any write, so that a tombstone hides one that lands after it too.
const LAST_TIMESTAMP: i64 = 1 << 62;

pub struct ErasureCopy {
    all: PreparedStatement,
    save: PreparedStatement,
    saved_at: PreparedStatement,
    delete_rows: PreparedStatement,
    delete_sums: PreparedStatement,
    grace: PreparedStatement,
}

impl ErasureCopy {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let delete =
            |table: &str| format!("DELETE FROM {{keyspace}}.{table} USING TIMESTAMP {LAST_TIMESTAMP} WHERE player = ?");
        let saved_at = "SELECT writetime(salt) FROM {keyspace}.erasures WHERE digest = ?";
        let grace = "SELECT gc_grace_seconds FROM system_schema.tables WHERE keyspace_name = ? AND table_name IN ('ledger', 'sums')";
        Ok(Self {
            all: db.prepare("read erasures", "SELECT salt, digest FROM {keyspace}.erasures").await?,
            save: db.prepare("save an erasure", "INSERT INTO {keyspace}.erasures (salt, digest) VALUES (?, ?)").await?,
            saved_at: db.prepare("read an erasure", saved_at).await?,
            delete_rows: db.prepare("delete ledger rows", &delete("ledger")).await?,
            delete_sums: db.prepare("delete sums", &delete("sums")).await?,
            grace: db.prepare("read gc_grace_seconds", grace).await?,
        })
    }

    pub async fn all(&self, db: &Connection, from: Option<&Cursor>) -> Result<Page<Erasure>> {
        let (page, next) = db.page("erasures", &self.all, (), from).await?;
        Ok(Page { items: convert(&[page], |(salt, digest): (Uuid, Uuid)| Ok(Erasure { salt, digest }))?, next })
    }

    pub async fn save(&self, db: &Connection, erasures: &[Erasure]) -> Result<()> {
        let steps: Vec<Step<'_>> = erasures.iter().map(|erasure| self.save_one(erasure)).collect();
        db.write_all("erasures", &steps).await
    }

    fn save_one(&self, erasure: &Erasure) -> Step<'_> {
        Step::new(&self.save, (erasure.salt, erasure.digest))
    }

    pub async fn erase(&self, db: &Connection, players: &[(PlayerId, Erasure)]) -> Result<()> {
        let mut steps = Vec::new();
        for (player, erasure) in players {
            steps.push(self.save_one(erasure));
            steps.extend([&self.delete_rows, &self.delete_sums].map(|delete| Step::new(delete, (player.as_str(),))));
        }
        db.write_all("erasures", &steps).await
    }

    pub async fn tombstones_last_until(&self, db: &Connection, erasure: Erasure) -> Result<Option<Time>> {
        let saved = db.pages("erasures", &self.saved_at, (erasure.digest,)).await?;
        let graces = db.pages("erasures", &self.grace, (&db.keyspace,)).await?;
        let grace =
            convert(&graces, |(seconds,): (i32,)| Ok(i64::from(seconds) * 1000))?.into_iter().max().unwrap_or(0);
        Ok(convert(&saved, |(micros,): (i64,)| Ok(Time::from_millis(micros / 1000 + grace)))?.pop())
    }
}
