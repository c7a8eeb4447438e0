//! Reading the log: a page of the records that a query admits, with what the grants topic adds to them.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use uuid::Uuid;

use super::latest::latest;
use super::subjects::{Salts, Subject};
use super::{Action, KEPT_FOR, grants, settle};
use crate::control::Home;
use crate::ledger::Erased;
use crate::ops::privacy::erased::erased_among;
use crate::ports::{Log, Result, Store};
use crate::primitives::{PlayerId, Time};
use crate::route::Feed;
use crate::store::load::run_concurrently;
use crate::wire::activity::{Activity, State, Via, first_id_at, time_of};

const RECORDS_AT_ONCE: usize = 1000;
/// A page that has searched this many ends there, and its cursor leads on.
const MAX_SEARCHED: usize = 200_000;
/// The log is in Cassandra, so a page is shown even if Kafka is slow or down.
const KAFKA_ANSWERS_WITHIN: Duration = Duration::from_secs(12);

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActivityQuery {
    /// Only this person's or tool's, in any letter case.
    #[serde(alias = "person")]
    pub author: Option<String>,
    /// Only this kind, such as grant, curve_change, export or erasure.
    #[serde(alias = "kind")]
    pub action: Option<String>,
    /// From this time on.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
    /// Only the grants, exports and erasures of this player. Of an erased player, no grants.
    pub player: Option<PlayerId>,
    /// The next_cursor of the page before.
    pub cursor: Option<Uuid>,
}

#[derive(Serialize, JsonSchema)]
pub struct ActivityPage {
    /// Newest first, without repeats that changed nothing.
    pub activity: Vec<ListedActivity>,
    /// There is one if an older record fits the query, or if 200,000 were searched and more wait.
    pub next_cursor: Option<Uuid>,
    /// What may be missing, because Kafka did not answer in time.
    pub warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Activity")]
pub struct ListedActivity {
    /// A version 7 UUID, so a later record has a greater id.
    pub id: Uuid,
    pub at: Time,
    pub author: String,
    pub via: Via,
    /// Such as `grant` or `curve_change`.
    pub action: String,
    pub summary: String,
    /// Of the grant, adjustment or undo. One that holds a player's id is known only while Kafka keeps the grant.
    pub grant_id: Option<String>,
    /// Of the grant, while Kafka keeps it.
    pub reason: Option<String>,
    /// What the grant gave to the player of the query, while Kafka keeps it.
    pub player_xp: Option<i64>,
    pub state: State,
}

pub struct ActivitySearch<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub grants: &'a Feed<L>,
}

impl<L: Log, S: Store> ActivitySearch<'_, L, S> {
    pub async fn page(
        &self,
        query: &ActivityQuery,
        erased: impl Future<Output = Result<Arc<Erased>>>,
        limit: usize,
    ) -> Result<ActivityPage> {
        let Self { home, store, grants } = *self;
        let mut warnings = Vec::new();
        if !matches!(timeout(KAFKA_ANSWERS_WITHIN, grants::catch_up(home, store)).await, Ok(Ok(()))) {
            warnings.push("the grants topic could not be read to its end, so the latest grants may be missing".into());
        }
        let (mut records, next_cursor) = find(store, home.now(), query, limit).await?;
        settle::settle(home, store, grants, &mut records).await?;

        let details = async { grants::details(home, store, &records, query.player.as_ref(), &*erased.await?).await };
        let mut details = timeout(KAFKA_ANSWERS_WITHIN, details).await.ok().and_then(Result::ok).unwrap_or_else(|| {
            warnings.push("the grants topic could not be read, so reasons and some grants' ids are missing".into());
            Default::default()
        });
        let entry = |Activity { id, at, author, via, action, summary, grant_id, state, .. }| {
            let mut entry =
                ListedActivity { id, at, author, via, action, summary, grant_id, reason: None, player_xp: None, state };
            if let Some(details) = details.remove(&id) {
                entry.grant_id = details.grant_id;
                entry.reason = Some(details.reason);
                entry.player_xp = details.player_xp;
                // A dead letter may have been written, or retried, since the state was stored.
                entry.state = match state {
                    State::Done if details.is_refused => State::Failed,
                    State::Failed if via == Via::Topic && !details.is_refused => State::Done,
                    state => state,
                };
            }
            entry
        };
        let activity = records.into_iter().map(entry).collect();
        Ok(ActivityPage { activity, next_cursor, warnings })
    }
}

/// The latest records that the query admits, and the cursor of the next page.
pub async fn find<S: Store>(
    store: &S,
    now: Time,
    query: &ActivityQuery,
    limit: usize,
) -> Result<(Vec<Activity>, Option<Uuid>)> {
    let since = now.before(KEPT_FOR).max(query.since.unwrap_or(Time::MIN));
    let mut before = query.cursor.unwrap_or(Uuid::max()).min(query.until.map_or(Uuid::max(), first_id_at));
    let is_of_erased_player = !erased_among(store, query.player.as_slice()).await?.is_empty();
    let author = query.author.as_deref().map(str::to_lowercase);
    let admits = |record: &Activity| {
        record.state != State::Unchanged
            && time_of(record.id) >= since
            && author.as_ref().is_none_or(|author| record.author.to_lowercase() == *author)
            && query.action.as_ref().is_none_or(|action| record.action == *action)
            && (!is_of_erased_player
                || [Action::Export.code(), Action::Erasure.code()].contains(&record.action.as_str()))
    };
    let mut found = Vec::new();
    for _ in 0..MAX_SEARCHED / RECORDS_AT_ONCE {
        let (records, last) = match &query.player {
            Some(player) => about(store, player, before).await?,
            None => {
                let records = latest(store, since..now, before, RECORDS_AT_ONCE).await?;
                let last = records.get(RECORDS_AT_ONCE - 1).map(|record| record.id);
                (records, last)
            }
        };
        found.extend(records.into_iter().filter(admits));
        if found.len() > limit {
            found.truncate(limit);
            let cursor = found.last().map(|record| record.id);
            return Ok((found, cursor));
        }
        match last {
            Some(last) if time_of(last) >= since => before = last,
            _ => return Ok((found, None)),
        }
    }
    Ok((found, Some(before)))
}

/// Some records that concern the player, newest first, and the last id that was read if there may be more.
async fn about<S: Store>(store: &S, player: &PlayerId, before: Uuid) -> Result<(Vec<Activity>, Option<Uuid>)> {
    let subjects = [Subject::Player(player.clone()), Subject::EveryPlayer];
    let ids = Salts::read(store).await?.find(store, &subjects, before, RECORDS_AT_ONCE).await?;
    let records = run_concurrently(ids.iter().map(|id| store.activity_record(*id)).collect()).await?;
    Ok((records.into_iter().flatten().collect(), ids.get(RECORDS_AT_ONCE - 1).copied()))
}
