//! The pause of a cutover from another system. Until a player's opening balance is in, their first matches would win
//! levels that the other system has paid. So the deployment starts paused, and the last import ends that.

use schemars::JsonSchema;
use serde::Serialize;

use super::resume::{self, ResumeError};
use crate::control::journal::Journal;
use crate::control::{Home, journal};
use crate::ops::{Author, Deployment};
use crate::ports::{Log, Result, Store};
use crate::route::Feed;
use crate::wire::journal::{Fact, Pause};

/// What an import has done to the pause of a cutover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CutoverPause {
    /// More sheets are to follow.
    Stays,
    /// A running instance ends it once the import is applied.
    EndsOnceApplied,
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sheets {
    MoreFollow,
    ThisIsTheLast,
}

/// For `init`, before the first store has its id. A repeat adds nothing.
pub async fn begin<L: Log, S: Store>(home: &Home<L>, store: &S, author: &Author) -> Result<()> {
    // The first release kept no journal, so only its records show that the deployment is not new.
    let has_run = home.extents(&home.names.by_player).await?.values().any(|extent| extent.end > 0);
    if has_run || Journal::on_topic(home).await?.pauses().any(|pause| pause.is_cutover) {
        return Ok(());
    }
    let reason = "a cutover waits for its opening balances".to_owned();
    let pause = Pause { at: home.now(), author: author.name.clone(), reason, is_cutover: true };
    journal::record(home, store, &[Fact::Paused(pause)]).await
}

/// Call it once an import is on the grants topic. `None` if no cutover is under way.
pub async fn after_import<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    sheets: Sheets,
    author: &Author,
) -> Result<Option<CutoverPause>> {
    let home = &deployment.home;
    let journal = Journal::on_topic(home).await?;
    let cutovers = journal.open_pauses().into_iter().filter(|pause| pause.is_cutover);
    let imported: Vec<Fact> = cutovers.map(|pause| Fact::Imported { pause: pause.id() }).collect();
    if imported.is_empty() || sheets == Sheets::MoreFollow {
        return Ok((!imported.is_empty()).then_some(CutoverPause::Stays));
    }
    journal::publish(home, &imported).await?;
    let has_ended = match deployment.store() {
        Ok(store) if !author.is_pending(deployment).await => finish(home, store, &deployment.grants).await.is_ok(),
        _ => false,
    };
    Ok(Some(if has_ended { CutoverPause::Ended } else { CutoverPause::EndsOnceApplied }))
}

/// Ends the pause of a cutover whose last sheet has been sent, once that is applied.
pub async fn finish<L: Log, S: Store>(home: &Home<L>, store: &S, grants: &Feed<L>) -> Result<(), ResumeError> {
    let pauses = Journal::on_topic(home).await?.imported_pauses();
    if !pauses.is_empty() {
        resume::end(home, store, grants, pauses, &|_, _| ()).await?;
    }
    Ok(())
}
