//! The commands on dead letters, as a person would run them.

use xpledger::ops::Author;
use xpledger::ops::dead_letters::retry::Retried;
use xpledger::ops::dead_letters::{self, LetterFilter, dismiss, retry};
use xpledger::ports::Result;

use super::operator::{as_fault, author};
use super::world::Process;

pub fn support() -> Author {
    Author { name: "support".into(), ..author() }
}

impl Process {
    /// Unless the letters change meanwhile, it demands that the index gives the count that the topics give.
    pub async fn count_letters(&self, filter: &LetterFilter) -> Result<usize> {
        let count = |store| dead_letters::count(&self.home, store, filter);
        let before = count(None).await?;
        let indexed = count(Some(&self.store)).await?;
        assert!(indexed == before || count(None).await? != before, "the index has {indexed:?}, the topics {before:?}");
        Ok(indexed.letters)
    }

    pub async fn dismiss_letters(&self, filter: LetterFilter) -> Result<usize> {
        let deployment = self.deployment();
        let plan = dismiss::plan(&deployment, filter, None).await.map_err(as_fault)?;
        dismiss::execute(&deployment, plan, &support()).await.map_err(as_fault)
    }

    pub async fn retry_letters(&self, filter: LetterFilter) -> Result<Retried> {
        let deployment = self.deployment();
        let plan = retry::plan(&deployment, filter, None).await.map_err(as_fault)?;
        retry::execute(&deployment, plan, &support()).await.map_err(as_fault)
    }
}
