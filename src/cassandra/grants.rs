//! The `grant_parts` table: the index of the grants topic.

use std::collections::BTreeSet;

use scylla::statement::prepared::PreparedStatement;
use uuid::Uuid;

use super::connection::{Connection, Step, convert};
use crate::ports::{GrantPart, Result};
use crate::primitives::EventId;

pub struct GrantIndex {
    parts: PreparedStatement,
    save_part: PreparedStatement,
}

impl GrantIndex {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        let parts = "SELECT amounts, paid_levels FROM {keyspace}.grant_parts WHERE grant_id = ?";
        let save_part = "INSERT INTO {keyspace}.grant_parts (grant_id, amounts, paid_levels) VALUES (?, ?, ?)";
        Ok(Self {
            parts: db.prepare("read a grant's parts", parts).await?,
            save_part: db.prepare("save a grant's part", save_part).await?,
        })
    }

    pub async fn parts(&self, db: &Connection, id: &EventId) -> Result<BTreeSet<GrantPart>> {
        let part =
            |(amounts, paid): (Uuid, Uuid)| Ok(GrantPart { amounts: amounts.as_u128(), paid_levels: paid.as_u128() });
        Ok(convert(&db.pages("grants", &self.parts, (id.as_str(),)).await?, part)?.into_iter().collect())
    }

    pub async fn save_parts(&self, db: &Connection, parts: &[(EventId, GrantPart)]) -> Result<()> {
        let step = |(id, part): &(EventId, GrantPart)| {
            Step::new(
                &self.save_part,
                (id.to_string(), Uuid::from_u128(part.amounts), Uuid::from_u128(part.paid_levels)),
            )
        };
        let steps: Vec<Step<'_>> = parts.iter().map(step).collect();
        db.write_all("grants", &steps).await
    }
}
