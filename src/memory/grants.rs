//! The indexes of the grants topic.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::tables::Memory;
use crate::ports::{GrantPart, GrantRun, GrantStore, Result};
use crate::primitives::EventId;

impl GrantStore for Memory {
    async fn grant_parts(&self, id: &EventId) -> Result<BTreeSet<GrantPart>> {
        Ok(self.tables().grant_parts.get(id).cloned().unwrap_or_default())
    }

    async fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> Result<()> {
        let mut tables = self.tables();
        parts.iter().for_each(|(id, part)| tables.grant_parts.entry(id.clone()).or_default().extend([*part]));
        Ok(())
    }

    async fn grant_runs(&self, key: Uuid, limit: usize) -> Result<Vec<GrantRun>> {
        Ok(self.tables().grant_locations.get(&key).into_iter().flatten().rev().take(limit).copied().collect())
    }

    async fn save_grant_runs(&self, runs: &[(Uuid, GrantRun)]) -> Result<()> {
        let mut tables = self.tables();
        for (key, run) in runs {
            tables.grant_locations.entry(*key).or_default().insert(*run);
        }
        Ok(())
    }
}
