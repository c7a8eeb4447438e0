//! The commands on dead letters, as a person would run them.

use xpledger::ops::dead_letters::retry::Retried;
use xpledger::ops::dead_letters::{self, LetterFilter, LettersError, dismiss, retry};
use xpledger::ops::{Author, Deployment, IfUnrecorded};
use xpledger::ports::{Fault, Interruption, Result};
use xpledger::wire::activity::Via;

use super::log::TwinLog;
use super::store::TwinStore;
use super::world::Process;

pub fn support() -> Author {
    Author { name: "support".into(), via: Via::Command, if_unrecorded: IfUnrecorded::Refuse }
}

/// A person whose plan is outdated runs the command again.
fn as_fault(error: LettersError) -> Fault {
    match error {
        LettersError::PlanOutdated => Fault::Interrupted(Interruption::ServerRestarted),
        LettersError::Fault(fault) => fault,
    }
}

impl Process {
    pub fn deployment_for_letters(&self) -> Deployment<TwinLog, TwinStore> {
        Deployment {
            home: self.home.clone(),
            store: Ok(self.store.clone()),
            grants: self.feeds[0].clone(),
            sources: self.feeds[1..].to_vec(),
            erased_cache: Default::default(),
        }
    }

    /// Unless the letters change meanwhile, it demands that the index gives the count that the topics give.
    pub async fn count_letters(&self, filter: &LetterFilter) -> Result<usize> {
        let count = |store| dead_letters::count(&self.home, store, filter);
        let before = count(None).await?;
        let indexed = count(Some(&self.store)).await?;
        assert!(indexed == before || count(None).await? != before, "the index has {indexed:?}, the topics {before:?}");
        Ok(indexed.letters)
    }

    pub async fn dismiss_letters(&self, filter: LetterFilter) -> Result<usize> {
        let deployment = self.deployment_for_letters();
        let plan = dismiss::plan(&deployment, filter, None).await.map_err(as_fault)?;
        dismiss::execute(&deployment, plan, &support()).await.map_err(as_fault)
    }

    pub async fn retry_letters(&self, filter: LetterFilter) -> Result<Retried> {
        let deployment = self.deployment_for_letters();
        let plan = retry::plan(&deployment, filter, None).await.map_err(as_fault)?;
        retry::execute(&deployment, plan, &support()).await.map_err(as_fault)
    }
}
