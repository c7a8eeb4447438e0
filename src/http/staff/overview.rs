//! Status, traffic, the latest level-ups, and the activity log.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Nothing;
use crate::http::error::Failure;
use crate::http::input::optional;
use crate::http::staff_api::Call;
use crate::ops::activity::search::{ActivityPage, ActivityQuery, ActivitySearch};
use crate::ops::level_ups::{LevelUpQuery, LevelUps};
use crate::ops::status::Status;
use crate::ops::traffic::RecentTraffic;
use crate::ops::{level_ups, status, traffic};
use crate::ports::{Log, Store};
use crate::primitives::PlayerId;

const LEVEL_UPS_LISTED: usize = 50;
const ACTIVITY_LISTED: usize = 100;

pub async fn status<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Status, Failure> {
    Ok(status::status(call.home(), call.store().cloned(), &call.deployment().feeds()).await)
}

pub async fn traffic<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<RecentTraffic, Failure> {
    Ok(traffic::read(call.store()?, call.home().now()).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichLevelUps {
    /// Only this player's.
    pub player: Option<PlayerId>,
    /// The next_cursor of the page before.
    pub cursor: Option<String>,
}

pub async fn level_ups<L: Log, S: Store>(call: &Call<L, S>, asked: WhichLevelUps) -> Result<LevelUps, Failure> {
    let query =
        LevelUpQuery { player: asked.player, cursor: optional("cursor", asked.cursor)?, limit: LEVEL_UPS_LISTED };
    Ok(level_ups::latest(call.home(), call.store()?, &query).await?)
}

pub async fn activity<L: Log, S: Store>(call: &Call<L, S>, query: ActivityQuery) -> Result<ActivityPage, Failure> {
    let search = ActivitySearch { home: call.home(), store: call.store()?, grants: &call.api.servers.grants };
    Ok(search.page(&query, call.erased(), ACTIVITY_LISTED).await?)
}
