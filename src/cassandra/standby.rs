//! The columns of the `store` table that tell how the standby datacenters are doing.

use scylla::statement::Consistency;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert};
use crate::ports::{Contact, Result};
use crate::primitives::Time;

type Stretch = Option<(CqlTimestamp, CqlTimestamp)>;

pub struct Standby {
    write_everywhere: PreparedStatement,
    read_everywhere: PreparedStatement,
    read_whole_ring: PreparedStatement,
    read: PreparedStatement,
    save: PreparedStatement,
    save_repair: PreparedStatement,
}

impl Standby {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let select = |columns: &str| format!("SELECT {columns} FROM {{keyspace}}.store WHERE singleton = 0");
        let update = |columns: &str| format!("UPDATE {{keyspace}}.store SET {columns} WHERE singleton = 0");
        let mut write_everywhere = db.prepare("probe the standbys", &update("standby_probe = true")).await?;
        let mut read_everywhere =
            db.prepare("ask the standbys", &select("home_datacenter, partitions, store_id")).await?;
        let mut read_whole_ring = db.prepare("ask every token range", "SELECT singleton FROM {keyspace}.store").await?;
        read_whole_ring.set_consistency(Consistency::EachQuorum);
        write_everywhere.set_consistency(Consistency::EachQuorum);
        read_everywhere.set_consistency(Consistency::EachQuorum);
        let read = db
            .prepare(
                "read the standbys' contact",
                &select("standby_reached_at, standby_missed, standby_outage, standby_repaired_at"),
            )
            .await?;
        let save = update("standby_reached_at = ?, standby_missed = ?, standby_outage = ?");
        Ok(Self {
            write_everywhere,
            read_everywhere,
            read_whole_ring,
            read,
            save_repair: db.prepare("save a repair", &update("standby_repaired_at = ?")).await?,
            save: db.prepare("save the standbys' contact", &save).await?,
        })
    }

    /// The read repairs the replicas that it finds behind, so later reads here see a take-over elsewhere.
    /// Both test the replicas of one row. The scan has no key, so it needs a quorum of every other token range too.
    pub async fn reach(&self, db: &Connection) -> Result<()> {
        let write = Box::pin(db.session.execute_unpaged(&self.write_everywhere, ())).await;
        write.map_err(|error| db.failed(error))?;
        db.page("standby", &self.read_everywhere, (), None).await?;
        db.pages("standby", &self.read_whole_ring, ()).await.map(drop)
    }

    pub async fn contact(&self, db: &Connection) -> Result<Contact> {
        let time = |at: CqlTimestamp| Time::from_millis(at.0);
        let stretch = |stretch: Stretch| stretch.map(|(from, to)| (time(from), time(to)));
        let contact = |(reached_at, missed, outage, repaired_at): (Option<_>, Stretch, Stretch, Option<_>)| {
            Ok(Contact {
                reached_at: reached_at.map(time),
                missed: stretch(missed),
                outage: stretch(outage),
                repaired_at: repaired_at.map(time),
            })
        };
        Ok(convert(&db.pages("standby", &self.read, ()).await?, contact)?.pop().unwrap_or_default())
    }

    pub async fn save(&self, db: &Connection, contact: Contact) -> Result<()> {
        let stamp = |time: Time| CqlTimestamp(time.millis());
        let stretch = |stretch: Option<(Time, Time)>| stretch.map(|(from, to)| (stamp(from), stamp(to)));
        let values = (contact.reached_at.map(stamp), stretch(contact.missed), stretch(contact.outage));
        db.write("standby", &self.save, values).await
    }

    pub async fn save_repair(&self, db: &Connection, at: Time) -> Result<()> {
        db.write("standby", &self.save_repair, (CqlTimestamp(at.millis()),)).await
    }
}
