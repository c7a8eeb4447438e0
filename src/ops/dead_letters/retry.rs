//! Reading dead letters again under today's configuration. One that is still bad is left as it is.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::closed::close;
use super::filter::LetterFilter;
use super::open::note_closed;
use super::original::{holds_nothing, original};
use super::selection::{AsOf, LettersError, Selection};
use crate::control::{Home, curves};
use crate::ops::activity::{Action, AuditEntry, Ending};
use crate::ops::author::Author;
use crate::ops::deployment::Deployment;
use crate::ops::privacy::erased::is_erased;
use crate::ops::words::{count, thousands};
use crate::ports::{Log, Result, Store};
use crate::route::Feed;
use crate::route::pack::pack;
use crate::wire::closed_letter::{Closing, Resolution};
use crate::wire::dead_letter::DeadLetter;
use crate::wire::redact;

#[derive(Debug)]
pub struct RetryPlan(Selection);

impl RetryPlan {
    pub fn letters(&self) -> usize {
        self.0.letters
    }

    pub fn as_of(&self) -> AsOf {
        self.0.as_of
    }
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Retried {
    pub accepted: usize,
    pub still_open: usize,
    /// Why the first of those stays open.
    pub first_problem: Option<String>,
    /// No instance is known to have applied those that were accepted yet. A tool's request does not wait for that.
    pub pending: bool,
}

impl Retried {
    fn leave_open(&mut self, problem: String) {
        self.still_open += 1;
        self.first_problem.get_or_insert(problem);
    }

    fn ending(&self) -> Ending {
        if self.pending { Ending::Pending(None) } else { (self.accepted > 0).into() }
    }
}

/// `as_of` is that of a plan which an earlier request has shown.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    filter: LetterFilter,
    as_of: Option<AsOf>,
) -> Result<RetryPlan, LettersError> {
    Selection::make(deployment, filter, as_of).await.map(RetryPlan)
}

pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: RetryPlan,
    author: &Author,
) -> Result<Retried, LettersError> {
    let home = &deployment.home;
    let feeds = deployment.feeds();
    let erased = deployment.erased().await?;
    let resolution = Resolution::new(Closing::Retried, &author.name);
    let retry = async {
        let mut open = plan.0.open(deployment).await?;
        let mut retried = Retried::default();
        while let Some(letters) = open.next_letters(usize::MAX).await? {
            for letters in letters.chunk_by(|letter, next| letter.source == next.source) {
                let accepted = send_again(home, &feeds, letters, &mut retried).await?;
                // Only after the XP is in Kafka. A crash between the two leaves a letter whose retry is a duplicate.
                close(home, &accepted, &resolution).await?;
                retried.accepted += accepted.len();
            }
        }
        drop(open);
        note_closed(home, deployment.store().ok()).await?;
        // The problem may quote a message.
        retried.first_problem = retried.first_problem.map(|text| redact::text(&text, &|id| is_erased(&erased, id)));
        retried.pending = retried.accepted > 0 && author.is_pending(deployment).await;
        Ok(retried)
    };
    let summary = format!("Retried {}", count(thousands(plan.letters()), "dead letter"));
    author.record(deployment, AuditEntry::new(Action::DeadLettersRetry, summary), retry, Retried::ending).await
}

/// Routes letters of one source, and returns the ids of those that were accepted. The others are noted in `retried`.
async fn send_again<L: Log>(
    home: &Home<L>,
    feeds: &[Feed<L>],
    letters: &[DeadLetter],
    retried: &mut Retried,
) -> Result<Vec<Uuid>> {
    let Some(feed) = feeds.iter().find(|feed| feed.source.name == letters[0].source) else {
        for letter in letters {
            let unknown = || format!("source {} is not in the configuration", letter.source);
            retried.leave_open(holds_nothing(letter).unwrap_or_else(unknown));
        }
        return Ok(Vec::new());
    };
    let mut records = Vec::new();
    for letter in letters {
        match original(feed, letter).await? {
            Ok(record) => records.push(record),
            Err(problem) => retried.leave_open(problem),
        }
    }
    let packed = pack(home, &feed.source, curves::in_force(home).await?.rules(), &records, true);
    home.log.send(&packed.parcels).await?;

    let mut refused = HashSet::new();
    for (record, why) in packed.refused {
        refused.insert(&record.key);
        retried.leave_open(why.message);
    }
    let accepted = records.iter().filter(|record| !refused.contains(&record.key));
    Ok(accepted.filter_map(|record| Uuid::try_parse_ascii(&record.key).ok()).collect())
}
