//! Who makes a change, and how it gets into the activity log.

use std::sync::Arc;

use super::activity::{AuditEntry, Ending, pending};
use super::deployment::Deployment;
use crate::ports::{Fault, Log, Store};
use crate::wire::activity::Via;

#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub via: Via,
    pub if_unrecorded: IfUnrecorded,
}

/// What becomes of a change when Cassandra cannot take its audit entry.
#[derive(Clone)]
pub enum IfUnrecorded {
    /// For routes and the console.
    Refuse,
    /// For commands, since one may be what mends the outage. The function warns the person.
    GoAhead(Arc<dyn Fn(&Fault) + Send + Sync>),
}

impl Author {
    /// Runs `change` between two writes to the activity log. The first says that it has started, so a change whose
    /// process dies is listed too. The second says that it failed, or what `ending` makes of its result.
    pub async fn record<L: Log, S: Store, T, E: From<Fault>, End: Into<Ending>>(
        &self,
        deployment: &Deployment<L, S>,
        entry: AuditEntry,
        change: impl Future<Output = Result<T, E>>,
        ending: impl FnOnce(&T) -> End,
    ) -> Result<T, E> {
        let start = async { entry.start(deployment.store()?, &self.name, self.via, deployment.home.now()).await };
        let started = match (start.await, &self.if_unrecorded) {
            (Ok(started), _) => Some(started),
            (Err(fault), IfUnrecorded::Refuse) => return Err(fault.into()),
            (Err(fault), IfUnrecorded::GoAhead(warn)) => {
                warn(&fault);
                None
            }
        };
        let result = Box::pin(change).await;
        if let Some(started) = started {
            started.end(result.as_ref().ok().map(|done| ending(done).into())).await;
        }
        result
    }

    /// Whether what this author has just sent is still on its way to the players. A person gains from a short wait
    /// for it. A program that sends one change after another would only be slowed, so it is told yes at once.
    pub async fn is_pending<L: Log, S: Store>(&self, deployment: &Deployment<L, S>) -> bool {
        match deployment.store() {
            Ok(store) if self.via != Via::Route => {
                !pending::is_all_applied(&deployment.home, store, &deployment.grants).await
            }
            _ => true,
        }
    }
}
