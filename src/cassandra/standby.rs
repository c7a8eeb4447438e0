//! The columns of the `store` table that tell how the standby datacenters are doing.

use scylla::statement::Consistency;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, convert};
use crate::ledger::Time;
use crate::pipeline::ports::{Contact, Outcome};

pub struct Standby {
    write_everywhere: PreparedStatement,
    read_everywhere: PreparedStatement,
    read: PreparedStatement,
    save: PreparedStatement,
}

impl Standby {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        let select = |columns: &str| format!("SELECT {columns} FROM {{keyspace}}.store WHERE singleton = 0");
        let update = |columns: &str| format!("UPDATE {{keyspace}}.store SET {columns} WHERE singleton = 0");
        let mut write_everywhere = db.prepare("probe the standbys", &update("standby_probe = true")).await?;
        let mut read_everywhere =
            db.prepare("ask the standbys", &select("home_datacenter, partitions, store_id")).await?;
        write_everywhere.set_consistency(Consistency::EachQuorum);
        read_everywhere.set_consistency(Consistency::EachQuorum);
        let read = db.prepare("read the standbys' contact", &select("standby_reached_at, standby_missed")).await?;
        let save = update("standby_reached_at = ?, standby_missed = ?");
        Ok(Self {
            write_everywhere,
            read_everywhere,
            read,
            save: db.prepare("save the standbys' contact", &save).await?,
        })
    }

    /// The read repairs the replicas that it finds behind, so later reads here see a take-over elsewhere.
    pub async fn reach(&self, db: &Connection) -> Outcome<()> {
        let write = Box::pin(db.session.execute_unpaged(&self.write_everywhere, ())).await;
        write.map_err(|error| db.failed(error))?;
        db.page("standby", &self.read_everywhere, (), None).await.map(drop)
    }

    pub async fn contact(&self, db: &Connection) -> Outcome<Contact> {
        let time = |at: CqlTimestamp| Time::from_millis(at.0);
        let contact = |(reached_at, missed): (Option<CqlTimestamp>, Option<(CqlTimestamp, CqlTimestamp)>)| {
            Ok(Contact { reached_at: reached_at.map(time), missed: missed.map(|(from, to)| (time(from), time(to))) })
        };
        Ok(convert(&db.pages("standby", &self.read, ()).await?, contact)?.pop().unwrap_or_default())
    }

    pub async fn save(&self, db: &Connection, Contact { reached_at, missed }: Contact) -> Outcome<()> {
        let stamp = |time: Time| CqlTimestamp(time.millis());
        let values = (reached_at.map(stamp), missed.map(|(from, to)| (stamp(from), stamp(to))));
        db.write("standby", &self.save, values).await
    }
}
