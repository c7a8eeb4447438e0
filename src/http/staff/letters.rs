//! Dead letters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::Answer;
use crate::console::letter_reports as reports;
use crate::http::error::Failure;
use crate::http::staff_api::{Call, Mode};
use crate::ops::dead_letters::retry::Retried;
use crate::ops::dead_letters::{self, AsOf, LetterFilter, LetterList, dismiss, retry};
use crate::ports::{Log, Store};

const LISTED: usize = 100;
/// The dry run of a dismissal names the players of this many letters.
const NAMED: usize = 1000;
pub const MAX_WHOLE_VALUE_BYTES: usize = 2 << 20;

pub async fn list<L: Log, S: Store>(call: &Call<L, S>, filter: LetterFilter) -> Result<LetterList, Failure> {
    Ok(dead_letters::list(&call.deployment(), &filter, 0..LISTED, MAX_WHOLE_VALUE_BYTES).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Which")]
pub struct LettersRequest {
    /// An empty one is every open letter.
    filter: LetterFilter,
    /// Only count them.
    #[serde(default)]
    dry_run: bool,
    /// From the answer to a dry run with the same filter.
    as_of: Option<AsOf>,
}

#[derive(Serialize, JsonSchema)]
pub struct RetriedLetters {
    /// How many the filter admitted.
    open: usize,
    as_of: AsOf,
    #[serde(flatten)]
    retried: Retried,
}

pub async fn retry<L: Log, S: Store>(
    call: &Call<L, S>,
    request: LettersRequest,
) -> Result<Answer<RetriedLetters>, Failure> {
    let deployment = call.begin_change(Mode::of(request.dry_run)).await?;
    let plan = retry::plan(&deployment, request.filter, request.as_of).await?;
    let open = plan.letters();
    let as_of = plan.as_of();
    if request.dry_run {
        let retried = Retried::default();
        return Ok(Answer::new(reports::ask_to_retry(open, as_of), RetriedLetters { open, as_of, retried }));
    }
    let retried = retry::execute(&deployment, plan, &call.author()).await?;
    Ok(Answer::new(reports::retried(&retried), RetriedLetters { open, as_of, retried }))
}

#[derive(Serialize, JsonSchema)]
pub struct Dismissed {
    /// How many the filter admitted.
    open: usize,
    as_of: AsOf,
    dismissed: usize,
}

pub async fn dismiss<L: Log, S: Store>(
    call: &Call<L, S>,
    request: LettersRequest,
) -> Result<Answer<Dismissed>, Failure> {
    let deployment = call.begin_change(Mode::of(request.dry_run)).await?;
    let plan = dismiss::plan(&deployment, request.filter.clone(), request.as_of).await?;
    let open = plan.letters();
    let as_of = plan.as_of();
    if request.dry_run {
        let first = dead_letters::list(&deployment, &request.filter, 0..open.min(NAMED), MAX_WHOLE_VALUE_BYTES).await?;
        return Ok(Answer::new(
            reports::ask_to_dismiss(open, &first.dead_letters, as_of),
            Dismissed { open, as_of, dismissed: 0 },
        ));
    }
    let dismissed = dismiss::execute(&deployment, plan, &call.author()).await?;
    Ok(Answer::new(reports::dismissed(dismissed), Dismissed { open, as_of, dismissed }))
}
