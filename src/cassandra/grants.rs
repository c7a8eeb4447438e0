//! The `grant_parts` and `grants_indexed` tables: the index of the grants topic.

use std::collections::BTreeSet;

use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, Step, convert};
use crate::ledger::{EventId, StoreId};
use crate::pipeline::ports::{GrantPart, Offset, Outcome};
use crate::wire::journal::TopicId;

pub struct GrantIndex {
    parts: PreparedStatement,
    save_part: PreparedStatement,
    indexed: PreparedStatement,
    save_indexed: PreparedStatement,
}

impl GrantIndex {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        const KEY: &str = "WHERE store_id = ? AND topic_id = ?";
        let parts = "SELECT amounts, paid_levels FROM {keyspace}.grant_parts WHERE grant_id = ?";
        let save_part = "INSERT INTO {keyspace}.grant_parts (grant_id, amounts, paid_levels) VALUES (?, ?, ?)";
        let indexed = format!("SELECT next_offset FROM {{keyspace}}.grants_indexed {KEY}");
        let save_indexed = format!("UPDATE {{keyspace}}.grants_indexed USING TIMESTAMP ? SET next_offset = ? {KEY}");
        Ok(Self {
            parts: db.prepare("read a grant's parts", parts).await?,
            save_part: db.prepare("save a grant's part", save_part).await?,
            indexed: db.prepare("read how far grants are indexed", &indexed).await?,
            save_indexed: db.prepare("save how far grants are indexed", &save_indexed).await?,
        })
    }

    pub async fn parts(&self, db: &Connection, id: &EventId) -> Outcome<BTreeSet<GrantPart>> {
        let part =
            |(amounts, paid): (Uuid, Uuid)| Ok(GrantPart { amounts: amounts.as_u128(), paid_levels: paid.as_u128() });
        Ok(convert(&db.pages("grants", &self.parts, (id.as_str(),)).await?, part)?.into_iter().collect())
    }

    pub async fn save_parts(&self, db: &Connection, parts: &[(EventId, GrantPart)]) -> Outcome<()> {
        let step = |(id, part): &(EventId, GrantPart)| {
            Step::new(
                &self.save_part,
                (id.to_string(), Uuid::from_u128(part.amounts), Uuid::from_u128(part.paid_levels)),
            )
        };
        let steps: Vec<Step<'_>> = parts.iter().map(step).collect();
        db.write_all("grants", &steps).await
    }

    pub async fn indexed(&self, db: &Connection, store: StoreId, topic: TopicId) -> Outcome<Offset> {
        let pages = db.pages("grants", &self.indexed, (store, topic)).await?;
        Ok(convert(&pages, |(offset,): (Offset,)| Ok(offset))?.pop().unwrap_or(0))
    }

    pub async fn save_indexed(&self, db: &Connection, store: StoreId, topic: TopicId, offset: Offset) -> Outcome<()> {
        db.write("grants", &self.save_indexed, (offset, offset, store, topic)).await
    }
}
