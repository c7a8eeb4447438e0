//! Dead letters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::console::letters;
use crate::control::Home;
use crate::http::error::Failure;
use crate::http::staff_api::Call;
use crate::ops::activity::{AuditEntry, Ending};
use crate::ops::dead_letters;
use crate::ops::dead_letters::{Filter, List, Retried};
use crate::ports::{Log, Result, Store};
use crate::primitives::Time;

const LISTED: usize = 100;
const MAX_WHOLE_VALUE_BYTES: usize = 2 << 20;

pub async fn list<L: Log, S: Store>(call: &Call<L, S>, filter: Filter) -> Result<List, Failure> {
    Ok(dead_letters::list(call.home(), &*call.erased().await?, &filter, LISTED, MAX_WHOLE_VALUE_BYTES).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Which {
    /// An empty one is every open letter.
    filter: Filter,
    /// Only count them.
    #[serde(default)]
    dry_run: bool,
}

impl Which {
    /// Ends the filter at the present, so that what is counted is what is closed. Returns that end, and the count.
    async fn count<L: Log>(&mut self, home: &Home<L>) -> Result<(Time, usize)> {
        let until = *self.filter.until.get_or_insert(home.now());
        Ok((until, dead_letters::count(home, &self.filter).await?))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RetriedLetters {
    /// How many the filter admitted.
    open: usize,
    #[serde(flatten)]
    retried: Retried,
}

pub async fn retry<L: Log, S: Store>(call: &Call<L, S>, mut which: Which) -> Result<Answer<RetriedLetters>, Failure> {
    let (home, _) = call.begin(which.dry_run).await?;
    let (until, open) = which.count(&home).await?;
    if which.dry_run {
        return Ok(Answer::new(letters::ask(open, until, false), RetriedLetters { open, retried: Retried::default() }));
    }
    let erased = call.erased().await?;
    let retry = async {
        let retried =
            dead_letters::retry(&home, &call.deployment().feeds(), &which.filter).await?.without_erased(&erased);
        Result::<_>::Ok(Retried { pending: retried.accepted > 0 && call.is_pending().await?, ..retried })
    };
    let retried = call.record(AuditEntry::retry(open), retry, |retried| Ending::from(retried)).await?;
    Ok(Answer::new(letters::retried(&retried), RetriedLetters { open, retried }))
}

#[derive(Serialize, JsonSchema)]
pub struct Dismissed {
    /// How many the filter admitted.
    open: usize,
    dismissed: usize,
}

pub async fn dismiss<L: Log, S: Store>(call: &Call<L, S>, mut which: Which) -> Result<Answer<Dismissed>, Failure> {
    let (home, _) = call.begin(which.dry_run).await?;
    let (until, open) = which.count(&home).await?;
    if which.dry_run {
        return Ok(Answer::new(letters::ask(open, until, true), Dismissed { open, dismissed: 0 }));
    }
    let dismissed =
        call.record(AuditEntry::dismissal(open), dead_letters::dismiss(&home, &which.filter), |all| *all > 0).await?;
    Ok(Answer::new(letters::dismissed(dismissed), Dismissed { open, dismissed }))
}
