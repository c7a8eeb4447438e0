//! Status, traffic, the latest level-ups, and the activity log.

use schemars::JsonSchema;
use serde::Serialize;

use super::Nothing;
use crate::http::error::Failure;
use crate::http::staff_api::Call;
use crate::ops::activity::search::{ActivityPage, ActivityQuery, ActivitySearch};
use crate::ops::status::Status;
use crate::ops::traffic::RecentTraffic;
use crate::ops::{level_ups, status, traffic};
use crate::ports::{Log, Store};
use crate::wire::level_up;

const LEVEL_UPS_LISTED: usize = 12;
const ACTIVITY_LISTED: usize = 100;

pub async fn status<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<Status, Failure> {
    Ok(status::status(call.home(), call.store().cloned(), &call.deployment().feeds()).await)
}

pub async fn traffic<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<RecentTraffic, Failure> {
    Ok(traffic::read(call.store()?, call.home().now()).await?)
}

#[derive(Serialize, JsonSchema)]
pub struct LevelUps {
    /// Newest first. To pay rewards, read the level-up topic.
    pub level_ups: Vec<level_up::Json>,
}

pub async fn level_ups<L: Log, S: Store>(call: &Call<L, S>, _: Nothing) -> Result<LevelUps, Failure> {
    Ok(LevelUps { level_ups: level_ups::latest(call.home(), call.store()?, LEVEL_UPS_LISTED).await? })
}

pub async fn activity<L: Log, S: Store>(call: &Call<L, S>, query: ActivityQuery) -> Result<ActivityPage, Failure> {
    let search = ActivitySearch { home: call.home(), store: call.store()?, grants: &call.api.servers.grants };
    Ok(search.page(&query, call.erased(), ACTIVITY_LISTED).await?)
}
