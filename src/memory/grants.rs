//! The index of the grants topic.

use std::collections::BTreeSet;

use super::tables::Memory;
use crate::ports::{GrantPart, GrantStore, Result};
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
}
