//! Stopping the level-ups, while XP goes on counting. A pause is a fact in the journal, so it outlives every process.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::control::{Home, journal};
use crate::ops::activity::{Action, AuditEntry};
use crate::ops::{Author, Deployment, loader};
use crate::ports::{Log, Result, StateName, Store};
use crate::wire::journal::{Fact, Pause};

/// An owner hears of a pause within a second, and then saves a checkpoint that says so.
const CONFIRMED_WITHIN: Duration = Duration::from_secs(4);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, JsonSchema)]
pub struct Paused {
    /// The partitions whose owners have not said that they have stopped. An owner that starts later announces nothing.
    pub partitions_unconfirmed: usize,
}

/// It has no plan, since there is nothing to check or to show. It needs only Kafka.
///
/// It adds a pause even if there is one, because somebody may be ending that one at this moment.
pub async fn execute<L: Log, S: Store>(deployment: &Deployment<L, S>, reason: &str, author: &Author) -> Result<Paused> {
    let home = &deployment.home;
    let pause = Pause { at: home.now(), author: author.name.clone(), reason: reason.to_owned(), is_cutover: false };
    let facts = [Fact::Paused(pause)];
    let change = async {
        journal::publish(home, &facts).await?;
        let mut partitions_unconfirmed = home.partitions as usize;
        // The pause stands even if Cassandra fails here, and the owners copy it.
        if let Ok(store) = deployment.store()
            && store.save_facts(&facts).await.is_ok()
        {
            let deadline = Instant::now() + CONFIRMED_WITHIN;
            while partitions_unconfirmed > 0 && Instant::now() < deadline {
                sleep(LOOK_EVERY).await;
                partitions_unconfirmed = unconfirmed(home, store).await.unwrap_or(partitions_unconfirmed);
            }
        }
        Ok(Paused { partitions_unconfirmed })
    };
    author.record(deployment, AuditEntry::new(Action::Pause, "Paused the level-ups"), change, |_| true).await
}

async fn unconfirmed<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<usize> {
    let checkpoints = store.checkpoints(loader(store).store_id().await?).await?;
    let has_stopped = |number: &i32| checkpoints.get(number).is_some_and(|its| its.state() == Some(StateName::Paused));
    Ok((0..home.partitions as i32).filter(|number| !has_stopped(number)).count())
}

pub fn describe(Pause { at, author, reason, .. }: &Pause) -> String {
    format!("level-ups are paused since {at}, by {author} ({reason})")
}

pub fn way_out(pause: &Pause) -> &'static str {
    if pause.is_cutover {
        "XP is counted meanwhile. Run `xpledger import` or, if there are no balances, `xpledger level-ups resume`"
    } else {
        "XP is counted meanwhile. Once it is right, run `xpledger level-ups resume`"
    }
}
