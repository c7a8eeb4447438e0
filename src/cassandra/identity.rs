//! The columns of the `store` table that say what a keyspace is: its id, its home and its partition count.

use scylla::statement::SerialConsistency;
use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, convert};
use crate::ports::{Fault, Result};
use crate::primitives::StoreId;

pub struct StoreIdentity {
    pub id: StoreId,
    pub home_datacenter: String,
    pub partitions: u32,
}

pub struct Identity {
    read: PreparedStatement,
    give: PreparedStatement,
}

impl Identity {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let read = "SELECT store_id, home_datacenter, partitions FROM {keyspace}.store WHERE singleton = 0";
        let give = "UPDATE {keyspace}.store SET store_id = ?, home_datacenter = ?, partitions = ? WHERE singleton = 0 IF store_id = ?";
        let mut give = db.prepare("give the store id", give).await?;
        give.set_serial_consistency(Some(SerialConsistency::LocalSerial));
        Ok(Self { read: db.prepare("read the store id", read).await?, give })
    }

    /// `None` until `init` has given the id.
    pub async fn read(&self, db: &Connection) -> Result<Option<StoreIdentity>> {
        let pages = db.pages("store_id", &self.read, ()).await?;
        let identity = |(id, home, partitions): (Option<Uuid>, Option<String>, Option<i32>)| {
            Some(StoreIdentity { id: id?, home_datacenter: home?, partitions: partitions?.cast_unsigned() })
        };
        Ok(convert(&pages, |row| Ok(identity(row)))?.pop().flatten())
    }

    /// If the condition fails, another `init` has just done the same.
    pub async fn give(&self, db: &Connection, id: StoreId, old: Option<StoreId>, partitions: u32) -> Result<()> {
        db.page("store_id", &self.give, (id, &db.datacenter, partitions as i32, old), None).await.map(drop)
    }

    /// Fails unless this is the home datacenter. Returns the partition count.
    pub async fn check(&self, db: &Connection) -> Result<u32> {
        match self.read(db).await? {
            None => Err(Fault::Fatal("the keyspace has no store id: run init".into())),
            Some(StoreIdentity { home_datacenter: home, .. }) if home != db.datacenter => Err(Fault::Fatal(format!(
                "the home datacenter is {home}, and Apply may not write through {}: set cassandra.datacenter or, to \
                 move the home here, run `init --take-over`",
                db.datacenter
            ))),
            Some(identity) => Ok(identity.partitions),
        }
    }
}
