//! The `journal` and `notices` tables: what has happened to the deployment, and what is wrong with it now.

use std::collections::BTreeSet;

use scylla::statement::prepared::PreparedStatement;

use super::connection::{Connection, Step, convert};
use crate::ports::{Notice, Result};
use crate::wire::journal::Fact;

pub struct JournalCopy {
    facts: PreparedStatement,
    save_fact: PreparedStatement,
    notices: PreparedStatement,
    save_notice: PreparedStatement,
}

impl JournalCopy {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let save_fact = "INSERT INTO {keyspace}.journal (singleton, id, record) VALUES (0, ?, ?)";
        let save_notice = "INSERT INTO {keyspace}.notices (singleton, instance, problem) VALUES (0, ?, ?) USING TTL ?";
        Ok(Self {
            facts: db.prepare("read the journal", "SELECT record FROM {keyspace}.journal WHERE singleton = 0").await?,
            save_fact: db.prepare("save a fact", save_fact).await?,
            notices: db
                .prepare("read notices", "SELECT instance, problem FROM {keyspace}.notices WHERE singleton = 0")
                .await?,
            save_notice: db.prepare("save a notice", save_notice).await?,
        })
    }

    /// A fact of a later version is left out here. It is on the topic too, where it stops the reader.
    pub async fn facts(&self, db: &Connection) -> Result<BTreeSet<Fact>> {
        let pages = db.pages("journal", &self.facts, ()).await?;
        Ok(convert(&pages, |(record,): (&[u8],)| Ok(Fact::decode(record).ok()))?.into_iter().flatten().collect())
    }

    pub async fn save_facts(&self, db: &Connection, facts: &[Fact]) -> Result<()> {
        let steps: Vec<_> = facts.iter().map(|fact| Step::new(&self.save_fact, (fact.id(), fact.encode()))).collect();
        db.write_all("journal", &steps).await
    }

    pub async fn notices(&self, db: &Connection) -> Result<Vec<Notice>> {
        let pages = db.pages("notices", &self.notices, ()).await?;
        let notices = convert(&pages, |(instance, problem)| Ok(Notice { instance, problem }))?;
        Ok(notices.into_iter().filter(|notice| !notice.problem.is_empty()).collect())
    }

    pub async fn save_notice(&self, db: &Connection, Notice { instance, problem }: &Notice) -> Result<()> {
        db.write("notices", &self.save_notice, (instance, problem, Notice::LASTS.as_secs() as i32)).await
    }
}
