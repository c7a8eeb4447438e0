//! Pausing, resuming and revoking level-ups.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, bad, check_length};
use crate::console::level_ups as page;
use crate::http::error::Failure;
use crate::http::staff_api::{Call, Mode};
use crate::ops::level_ups::pause::{self, Paused};
use crate::ops::level_ups::resume::{self, Resumed};
use crate::ops::level_ups::revoke::{self, RevokeReport, RevokeScope};
use crate::ports::{Log, Store};
use crate::primitives::{EventId, MiniId, PlayerId};
use crate::wire::input::MAX_REASON_BYTES;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPause {
    /// Why, for whoever sees the pause.
    reason: String,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct PauseReply {
    /// Not so after a dry run.
    paused: bool,
    #[serde(flatten)]
    outcome: Option<Paused>,
}

pub async fn pause<L: Log, S: Store>(call: &Call<L, S>, asked: NewPause) -> Result<Answer<PauseReply>, Failure> {
    check_length("reason", &asked.reason, MAX_REASON_BYTES)?;
    let deployment = call.begin_change(Mode::of(asked.dry_run)).await?;
    if asked.dry_run {
        return Ok(Answer::new(page::ask_to_pause(), PauseReply { paused: false, outcome: None }));
    }
    let paused = pause::execute(&deployment, &asked.reason, &call.author()).await?;
    Ok(Answer::new(page::paused(&paused), PauseReply { paused: true, outcome: Some(paused) }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resumption {
    #[serde(default)]
    dry_run: bool,
}

pub async fn resume<L: Log, S: Store>(call: &Call<L, S>, asked: Resumption) -> Result<Answer<Resumed>, Failure> {
    let deployment = call.begin_change(Mode::of(asked.dry_run)).await?;
    let plan = resume::plan(&deployment).await?;
    if asked.dry_run {
        return Ok(Answer::new(page::ask_to_resume(&plan.pauses), Resumed::default()));
    }
    let resumed = resume::execute(&deployment, &plan, &call.author(), &call.progress()).await?;
    Ok(Answer::new(page::resumed(&resumed), resumed))
}

/// Give one of `grant`, `player`, `mini` and `all`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRevocation {
    /// Names this revocation for subscribers.
    id: EventId,
    reason: String,
    /// A grant, an adjustment or an undo, which chooses the minis that it has changed.
    grant: Option<EventId>,
    player: Option<PlayerId>,
    mini: Option<MiniId>,
    #[serde(default)]
    all: bool,
    #[serde(default)]
    dry_run: bool,
}

pub async fn revoke<L: Log, S: Store>(
    call: &Call<L, S>,
    asked: NewRevocation,
) -> Result<Answer<RevokeReport>, Failure> {
    let NewRevocation { id, reason, grant, player, mini, all, dry_run } = asked;
    check_length("reason", &reason, MAX_REASON_BYTES)?;
    let scope = match (grant, player, mini, all) {
        (Some(grant), None, None, false) => RevokeScope::Grant(grant),
        (None, Some(player), None, false) => RevokeScope::Player(player),
        (None, None, Some(mini), false) => RevokeScope::Mini(mini),
        (None, None, None, true) => RevokeScope::All,
        _ => return Err(bad("choose exactly one of a grant, a player, a mini and all")),
    };
    let deployment = call.begin_change(Mode::of(dry_run)).await?;
    let progress = &call.progress();
    let plan = revoke::plan(&deployment, &scope, id, &reason, progress).await?;
    if dry_run {
        let report = plan.report();
        return Ok(Answer::new(page::ask_to_revoke(&report), report));
    }
    let report = revoke::execute(&deployment, &plan, &call.author(), progress).await?;
    Ok(Answer::new(page::revoked(&report), report))
}
