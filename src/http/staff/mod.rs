//! The routes for a studio's staff: which there are, and which role each needs. Each calls the same code in
//! `ops` as its command. After a change here, write `schemas/openapi.json` anew as `docs/contributing.md` says.

mod answer;
mod curves;
mod grants;
pub mod letters;
mod level_ups;
mod new_curves;
pub mod overview;
mod players;
mod request;

use std::sync::Arc;

pub use answer::Answer;
use answer::{change, look};
pub use request::{Nothing, Sheet, bad, check_length};

use super::endpoint::Endpoint;
use super::staff_api::Size::{Job, Quick};
use super::staff_api::StaffApi;
use crate::config::Role::{Admin, Designer, Support};
use crate::ops::grant::correction::CorrectionReport;
use crate::ports::{Log, Store};

pub fn endpoints<L: Log, S: Store>(api: &Arc<StaffApi<L, S>>) -> Vec<Endpoint> {
    const SENT: &str = "It was sent now.";
    vec![
        look(api, "/v1/status", Quick, overview::status, "Whether all is well and, if not, what to do."),
        look(api, "/v1/traffic", Quick, overview::traffic, "What has arrived from each source in the last day."),
        look(api, "/v1/level-ups", Quick, overview::level_ups, "The latest level-ups."),
        look(api, "/v1/activity", Quick, overview::activity, "Who did what, and when, newest first."),
        look(api, "/v1/players/{id}/timeline", Quick, players::timeline, "A player's XP over time."),
        look(api, "/v1/players/{id}/export", Job, players::export, "All that is held on a player."),
        look(
            api,
            "/v1/player-export",
            Job,
            players::export_by_parameter,
            "The same, for an id that a path cannot hold, such as `..`.",
        ),
        look(api, "/v1/curves/versions", Quick, curves::versions, "The versions of the curves, oldest first."),
        look(api, "/v1/curves/versions/{id}", Quick, curves::version, "Every curve and rule of one version.")
            .fails(&[404]),
        look(
            api,
            "/v1/grants",
            Quick,
            grants::list,
            "The latest grants, imports, adjustments and undos, oldest first.",
        ),
        look(api, "/v1/grants/{id}", Quick, grants::one, "One of them, with its first 1,000 rows.").fails(&[404]),
        look(api, "/v1/dead-letters", Quick, letters::list, "The oldest 100 open dead letters."),
        change(api, "/v1/grants", (Support, Quick), grants::give, "Adds or takes back XP, once for each id.")
            .reply::<grants::Granted>(201, SENT),
        change(api, "/v1/grant-sheets", (Support, Job), grants::give_sheet, "The same, from a sheet.")
            .reply::<grants::Granted>(201, SENT),
        change(api, "/v1/undos", (Support, Job), grants::undo, "Takes back exactly what a grant gave, once.")
            .reply::<CorrectionReport>(201, SENT),
        change(
            api,
            "/v1/adjustments",
            (Support, Job),
            grants::adjust,
            "Makes the matches of a period count more or less.",
        )
        .reply::<CorrectionReport>(201, SENT),
        change(api, "/v1/dead-letters/retry", (Support, Job), letters::retry, "Counts and closes those that now pass."),
        change(api, "/v1/dead-letters/dismiss", (Support, Job), letters::dismiss, "Closes them without counting them."),
        change(
            api,
            "/v1/level-ups/pause",
            (Support, Quick),
            level_ups::pause,
            "Announces nothing, while XP goes on counting.",
        ),
        change(
            api,
            "/v1/level-ups/resume",
            (Support, Job),
            level_ups::resume,
            "Announces each level that is still held.",
        ),
        change(
            api,
            "/v1/level-ups/revoke",
            (Support, Job),
            level_ups::revoke,
            "Takes back levels that are no longer held.",
        ),
        change(api, "/v1/curves", (Designer, Job), curves::apply, "Previews, applies or schedules a change of curves."),
        change(
            api,
            "/v1/curve-sheets",
            (Designer, Quick),
            curves::read_sheet,
            "Reads a curve from a sheet, and changes nothing.",
        ),
        change(api, "/v1/curves/rollback", (Designer, Job), curves::roll_back, "Brings an earlier version back."),
        change(api, "/v1/curves/cancel", (Designer, Quick), curves::cancel, "Withdraws a scheduled change."),
        change(api, "/v1/erasures", (Admin, Job), players::erase, "Erases players for good.")
            .reply::<players::EraseReply>(202, "It is pending, and happens when an instance applies it."),
        change(
            api,
            "/v1/erasures/check",
            (Admin, Job),
            players::check,
            "Says what remains of a player, and until when.",
        ),
    ]
}
