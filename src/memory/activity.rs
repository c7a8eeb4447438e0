//! The audit log and ended console sessions.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::tables::Memory;
use crate::ports::{ActivityStore, Result, SessionStore};
use crate::primitives::Period;
use crate::wire::activity::{Activity, month_of};

impl ActivityStore for Memory {
    async fn activity(&self, month: Period, before: Uuid, limit: usize) -> Result<Vec<Activity>> {
        let tables = self.tables();
        let found = tables.activity.range(..before).rev().filter(|(id, _)| month_of(**id) == month);
        Ok(found.take(limit).map(|(_, activity)| activity.clone()).collect())
    }

    async fn save_activity(&self, activity: &Activity) -> Result<()> {
        self.tables().activity.insert(activity.id, activity.clone());
        Ok(())
    }

    async fn activity_record(&self, id: Uuid) -> Result<Option<Activity>> {
        Ok(self.tables().activity.get(&id).cloned())
    }

    async fn activity_about(&self, subject: Uuid, before: Uuid, limit: usize) -> Result<Vec<Uuid>> {
        let tables = self.tables();
        let found = tables.activity_by_subject.range((subject, Uuid::nil())..(subject, before));
        Ok(found.rev().take(limit).map(|(_, id)| *id).collect())
    }

    async fn index_activity(&self, id: Uuid, subjects: &[Uuid]) -> Result<()> {
        self.tables().activity_by_subject.extend(subjects.iter().map(|subject| (*subject, id)));
        Ok(())
    }

    async fn activity_salts(&self) -> Result<BTreeSet<Uuid>> {
        Ok(self.tables().activity_salts.clone())
    }

    async fn save_activity_salt(&self, salt: Uuid) -> Result<()> {
        self.tables().activity_salts.insert(salt);
        Ok(())
    }
}

impl SessionStore for Memory {
    async fn has_session_ended(&self, session: Uuid) -> Result<bool> {
        Ok(self.tables().ended_sessions.contains(&session))
    }

    async fn end_session(&self, session: Uuid) -> Result<()> {
        self.tables().ended_sessions.insert(session);
        Ok(())
    }
}
