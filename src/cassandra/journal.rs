//! The `journal` table: a copy of the journal topic.

use std::collections::BTreeSet;

use scylla::statement::prepared::PreparedStatement;

use super::connection::{Connection, Step, convert};
use crate::ports::Result;
use crate::wire::journal::Fact;

pub struct JournalCopy {
    facts: PreparedStatement,
    save_fact: PreparedStatement,
}

impl JournalCopy {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let save_fact = "INSERT INTO {keyspace}.journal (singleton, id, record) VALUES (0, ?, ?)";
        Ok(Self {
            facts: db.prepare("read the journal", "SELECT record FROM {keyspace}.journal WHERE singleton = 0").await?,
            save_fact: db.prepare("save a fact", save_fact).await?,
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
}
