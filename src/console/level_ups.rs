//! Level-ups: the latest, and pausing, resuming and revoking them.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::LEVEL_UPS;
use super::lists::{self, Pages};
use super::widgets::{
    Tone, capitalized, card, confirm, done, empty, field, form, heading, later, name, notice, only_for, pending,
    player_link, table, tiles, time, unfinished, url,
};
use crate::config::Role;
use crate::ops::level_ups::LevelUps;
use crate::ops::level_ups::pause::Paused;
use crate::ops::level_ups::resume::Resumed;
use crate::ops::level_ups::revoke::RevokeReport;
use crate::ops::words::{count, thousands};
use crate::wire::journal::Pause;
use crate::wire::level_up::Json;

pub const LATEST: &str = "/console/parts/level-ups";
pub const LIST: &str = "/console/parts/level-up-list";

pub fn page(pauses: &[Pause], role: Role, search: &str, cursor: &str) -> Markup {
    let pause = html! {
        p.soft { "XP goes on counting, and no reward is paid. After the pause, only the levels that are still held are announced." }
        (field("Reason", "reason", "shown to whoever sees the pause", true))
        div.actions { button.primary { "Pause…" } }
    };
    let resume = html! { div.actions { button.primary { "Resume…" } } };
    let switch = || {
        if pauses.is_empty() {
            form("/v1/level-ups/pause", "Pause the level-ups?", &json!({}), pause)
        } else {
            form("/v1/level-ups/resume", "Resume the level-ups?", &json!({}), resume)
        }
    };
    let scope = html! {
        p.soft { "Correct the XP or the curve first. Then choose one of these." }
        div.fields.three { (field("After the grant", "grant", "its name", false)) (field("Of the player", "player", "their id", false)) (field("Of the mini", "mini", "its id", false)) }
        label.check { input type="checkbox" name="all"; "Of every player" }
        (field("Name", "id", "such as bad-build-412", true))
    };
    html! {
        (heading("Level-ups", "Stop rewards while XP is put right, and take back those that were not earned. Times are in UTC.", html! {}))
        div.columns {
            (card(if pauses.is_empty() { "Pause" } else { "Paused" }, html! { (describe(pauses)) (only_for(Role::Support, role, "This", switch)) }))
            (card("Revoke", revocation(&json!({}), scope, role)))
        }
        (card("Level-ups so far", html! {
            (lists::search(LEVEL_UPS.path, &[], "Player id", "Only this player's", search))
            (later(&url(LIST, &[("search", search), ("cursor", cursor)]), "Reading the level-ups", None))
        }))
    }
}

/// `body` and `fields` together give the revocation's scope and its id.
pub fn revocation(body: &Value, fields: Markup, role: Role) -> Markup {
    let fields = html! {
        (fields)
        (field("Why they are revoked", "reason", "sent to the reward service", true))
        div.actions { button { "See what would be revoked" } }
    };
    only_for(Role::Support, role, "Revoking levels", || {
        form("/v1/level-ups/revoke", "Revoke these levels?", body, fields)
    })
}

fn describe(pauses: &[Pause]) -> Markup {
    html! {
        @for Pause { at, author, reason, .. } in pauses {
            (notice(Tone::Warn, html! { "Paused since " (time(*at)) ", by " (author) ": " (reason) }))
        }
    }
}

pub fn ask_to_pause() -> Markup {
    html! { p { "No player gets a reward until somebody resumes the level-ups." } (confirm("Pause them", Tone::Bad, &json!({}))) }
}

pub fn paused(Paused { partitions_unconfirmed }: &Paused) -> Markup {
    match partitions_unconfirmed {
        0 => done(html! { "Level-ups are paused, and XP goes on counting." }),
        _ => unfinished(
            html! { "The pause is recorded. Not every instance has confirmed it, and each obeys it as soon as it runs." },
        ),
    }
}

pub fn ask_to_resume(pauses: &[Pause]) -> Markup {
    if pauses.is_empty() {
        return resumed(&Resumed::default());
    }
    html! {
        (describe(pauses))
        @if pauses.iter().any(|pause| pause.is_cutover) {
            (notice(Tone::Bad, html! { "If opening balances are still to be imported, levels that were paid before will be paid again." }))
        }
        p { "Corrections that have been sent are applied first. Then every level that is held is announced, and its reward is paid." }
        (confirm("Resume them", Tone::Plain, &json!({})))
    }
}

pub fn resumed(Resumed { resumed, waiting_for }: &Resumed) -> Markup {
    match (resumed, waiting_for) {
        (false, _) => done(html! { "Level-ups are not paused." }),
        (true, None) => done(html! { "Level-ups have resumed, and every level that is held has been announced." }),
        (true, Some(why)) => {
            unfinished(html! { "The pause has ended, and not every level is announced yet. " (capitalized(why)) "." })
        }
    }
}

pub fn ask_to_revoke(report: &RevokeReport) -> Markup {
    let rows = html! {
        @for mini in &report.largest {
            tr { td { (player_link(mini.player_id.as_str())) } td { (name(&mini.mini_id)) } td.n { (mini.announced_level) " → " (mini.level_kept) } }
        }
    };
    html! {
        @if report.unidentified > 0 {
            (notice(Tone::Warn, html! { (count(thousands(report.unidentified), "level")) " cannot be revoked, because their level-ups are no longer kept." }))
        }
        @if report.levels == 0 {
            (notice(Tone::Plain, html! { "There is nothing to revoke." }))
        } @else {
            (tiles([("levels to revoke", thousands(report.levels)), ("minis", thousands(report.minis)), ("players", thousands(report.players))]))
            p { "The reward service is told to take each reward back. A level that is won again is rewarded again." }
            @if report.minis > report.largest.len() { h3 { "The largest changes" } }
            (table(&["Player", "Mini", ">Rewarded up to"], rows))
            (confirm("Revoke them", Tone::Bad, &json!({})))
        }
    }
}

pub fn revoked(RevokeReport { levels, revoked, pending: is_pending, .. }: &RevokeReport) -> Markup {
    if *is_pending {
        pending(html! { "Asked to revoke " (count(thousands(*levels), "level")) "." })
    } else if revoked < levels {
        unfinished(
            html! { "Revoked " (thousands(*revoked)) " of " (count(thousands(*levels), "level")) ". The others changed meanwhile, so look again." },
        )
    } else {
        done(html! { "Revoked " (count(thousands(*revoked), "level")) "." })
    }
}

/// For the report of whatever has lowered levels.
pub fn something_to_revoke(levels: u64, action: Markup) -> Markup {
    html! {
        @if levels > 0 {
            (notice(Tone::Warn, html! { "This leaves " (count(thousands(levels), "rewarded level")) " no longer held. The rewards stay until somebody revokes them. " (action) }))
        }
    }
}

pub fn latest() -> Markup {
    card("Latest level-ups", later(LATEST, "Reading the latest level-ups", Some(5)))
}

pub fn at_a_glance(LevelUps { level_ups, next_cursor }: &LevelUps) -> Markup {
    html! {
        @if level_ups.is_empty() && next_cursor.is_none() {
            (empty("No level-ups yet", "They appear here within seconds of the match that wins them."))
        } @else {
            (rows(level_ups))
            div.actions { a.button href=(LEVEL_UPS.path) { "All level-ups" } }
        }
    }
}

pub fn list(LevelUps { level_ups, next_cursor }: &LevelUps, search: &str, is_first: bool) -> Markup {
    let pages = Pages::by_cursor(LEVEL_UPS.path, &[("search", search)], is_first, next_cursor.as_deref());
    let content = match (level_ups.as_slice(), next_cursor) {
        ([], Some(_)) => empty("No level-ups here", "The search has not reached the oldest level-up."),
        ([], None) => empty("No level-ups here", "The search has reached the oldest level-up that is kept."),
        (some, _) => rows(some),
    };
    lists::list("level-ups", &pages, content)
}

fn rows(all: &[Json]) -> Markup {
    let rows = html! {
        @for up in all {
            tr {
                td { @if let Ok(at) = up.announced_at.parse() { (time(at)) } }
                td { (player_link(&up.player_id)) }
                td { (name(&up.mini_id)) }
                td.n { (up.level) }
                td { (name(&up.reward)) }
                td.soft {
                    @match up.cause.as_str() {
                        "CAUSE_MATCH" => { "match " (name(&up.source_id)) }
                        "CAUSE_GRANT" => { "grant " (name(&up.source_id)) }
                        "CAUSE_CURVE_CHANGE" => { "curve version " (up.curve_version) }
                        _ => "earlier XP",
                    }
                }
            }
        }
    };
    table(&["When", "Player", "Mini", ">Level", "Reward", "Won by"], rows)
}
