//! The keyspace's id, its regions and the instances' notices.

use tokio::time::Instant;

use super::tables::Memory;
use crate::ports::{Contact, KeyspaceStore, Nodes, Notice, NoticeStore, RegionStore, Result};
use crate::primitives::{StoreId, Time};

impl KeyspaceStore for Memory {
    async fn id(&self) -> Result<Option<StoreId>> {
        Ok(self.tables().id)
    }

    async fn give_id(&self, id: StoreId, old: Option<StoreId>, _: u32) -> Result<()> {
        let stored = &mut self.tables().id;
        if *stored == old {
            *stored = Some(id);
        }
        Ok(())
    }

    /// It cannot restart without its process.
    async fn nodes(&self) -> Result<Nodes> {
        Ok(Nodes::default())
    }
}

impl RegionStore for Memory {
    fn datacenter(&self) -> &str {
        ""
    }

    async fn home_datacenter(&self) -> Result<Option<String>> {
        let tables = self.tables();
        Ok(tables.id.map(|_| tables.home_datacenter.clone()))
    }

    async fn standbys(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn reach_standbys(&self) -> Result<()> {
        Ok(())
    }

    async fn contact(&self) -> Result<Contact> {
        Ok(self.tables().contact)
    }

    async fn save_contact(&self, contact: Contact) -> Result<()> {
        let stored = &mut self.tables().contact;
        *stored = Contact { repaired_at: stored.repaired_at, ..contact };
        Ok(())
    }

    async fn save_repair(&self, at: Time) -> Result<()> {
        self.tables().contact.repaired_at = Some(at);
        Ok(())
    }
}

impl NoticeStore for Memory {
    async fn notices(&self) -> Result<Vec<Notice>> {
        let notices = &mut self.tables().notices;
        notices.retain(|_, (notice, saved_at)| !notice.problem.is_empty() && saved_at.elapsed() < Notice::LASTS);
        Ok(notices.values().map(|(notice, _)| notice.clone()).collect())
    }

    async fn save_notice(&self, notice: &Notice) -> Result<()> {
        self.tables().notices.insert(notice.instance.clone(), (notice.clone(), Instant::now()));
        Ok(())
    }
}
