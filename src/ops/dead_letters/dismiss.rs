//! Closing dead letters without counting them, now or in any replay.

use super::closed::close;
use super::filter::LetterFilter;
use super::open::note_closed;
use super::selection::{AsOf, LettersError, Selection};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::author::Author;
use crate::ops::deployment::Deployment;
use crate::ops::words::{count, thousands};
use crate::ports::{Log, Store};
use crate::wire::closed_letter::{Closing, Resolution};

#[derive(Debug)]
pub struct DismissPlan(Selection);

impl DismissPlan {
    pub fn letters(&self) -> usize {
        self.0.letters
    }

    pub fn as_of(&self) -> AsOf {
        self.0.as_of
    }
}

/// `as_of` is that of a plan which an earlier request has shown.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    filter: LetterFilter,
    as_of: Option<AsOf>,
) -> Result<DismissPlan, LettersError> {
    Selection::make(deployment, filter, as_of).await.map(DismissPlan)
}

/// Returns how many it closed, which is fewer than planned if somebody has closed some meanwhile.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: DismissPlan,
    author: &Author,
) -> Result<usize, LettersError> {
    let home = &deployment.home;
    let resolution = Resolution::new(Closing::Dismissed, &author.name);
    let dismiss = async {
        let mut open = plan.0.open(deployment).await?;
        let mut dismissed = 0;
        while let Some(letters) = open.next_without_values().await? {
            let ids = Vec::from_iter(letters.iter().map(|letter| letter.id));
            close(home, &ids, &resolution).await?;
            dismissed += ids.len();
        }
        drop(open);
        note_closed(home, deployment.store().ok()).await?;
        Ok(dismissed)
    };
    let summary = format!("Dismissed {}", count(thousands(plan.letters()), "dead letter"));
    author
        .record(deployment, AuditEntry::new(Action::DeadLettersDismiss, summary), dismiss, |dismissed| *dismissed > 0)
        .await
}
