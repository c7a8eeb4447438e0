//! Erasing a player, and what remains of one.

use maud::{Markup, html};
use serde_json::json;

use super::activity;
use super::widgets::{Tone, capitalized, confirm, done, empty, form, heading, notice, pending, table, time};
use crate::config::Role;
use crate::ops::privacy::erase::{ErasePlan, Erasing};
use crate::ops::privacy::remains::{Remains, YOURS_TO_DO};
use crate::ops::words::{count, thousands};
use crate::primitives::PlayerId;

pub fn erase_button(player: &PlayerId, role: Role) -> Markup {
    let button = html! { button.bad { "Erase…" } };
    html! { @if role.covers(Role::Admin) { (form("/v1/erasures", "Erase this player?", &json!({ "players": [player] }), button)) } }
}

pub fn erased_player(player: &PlayerId, role: Role) -> Markup {
    let check = html! { button data-at-once { "See what remains" } };
    html! {
        (heading(player, "", html! {}))
        div.card {
            (empty("This player is erased", "Their XP is gone, and the id never counts again."))
            div.actions {
                (activity::of_player(player))
                @if role.covers(Role::Admin) { (form("/v1/erasures/check", "What remains", &json!({ "player": player }), check)) }
            }
        }
    }
}

pub fn plan(ErasePlan { players, erased_before, unknown, ids_stay_in_kafka, .. }: &ErasePlan) -> Markup {
    let who = if let [player] = &players[..] { player.to_string() } else { count(thousands(players.len()), "player") };
    html! {
        (notice(Tone::Bad, html! {
            p { "Every entry, total and level of " strong { bdi { (who) } } " will be deleted." }
            p { "This cannot be undone, and an erased id never counts again. A player who comes back needs a new one." }
        }))
        @if let Some(first) = unknown.first() {
            (notice(Tone::Warn, html! { "Nothing is stored for “" (first) "”. Check the spelling: the id is retired all the same." }))
        }
        @if *ids_stay_in_kafka {
            (notice(Tone::Warn, html! { "The id stays in Kafka, whose topics are set to be kept for ever." }))
        }
        @if *erased_before > 0 { p { (count(erased_before, "player")) " of these had been erased already." } }
        (confirm("Erase for good", Tone::Bad, &json!({})))
    }
}

pub fn erased(players: usize, erasing: &Erasing) -> Markup {
    let players = count(thousands(players), "player");
    match erasing {
        Erasing::Done => done(html! { p { "Erased " (players) ". The rest is yours to do:" } (duties()) }),
        Erasing::Pending { why, .. } => {
            pending(html! { "The erasure of " (players) " was sent. " (capitalized(why)) "." })
        }
    }
}

fn duties() -> Markup {
    html! { ul { @for duty in YOURS_TO_DO { li { (duty) } } } }
}

pub fn remains(remains: &Remains) -> Markup {
    let rows = html! {
        tr {
            td { "Cassandra" }
            td.wide { @if remains.in_cassandra { "the player's data" } @else if remains.erased { "in its files, the id and perhaps the deleted entries" } @else { "nothing" } }
            td { @if remains.in_cassandra { "kept for ever" } @else if remains.erased { "see below" } }
        }
        @for topic in &remains.topics {
            tr {
                td { (topic.topic) }
                td { (count(thousands(topic.records), "record")) }
                td { @if topic.kept_for_ever { "kept for ever" } @else if let Some(gone_by) = topic.gone_by { (time(gone_by)) } }
            }
        }
    };
    html! {
        (table(&["Where", "What remains", "Gone by"], rows))
        @for problem in &remains.unchecked { (notice(Tone::Warn, html! { "Not checked: " (problem) })) }
        @if let Some(until) = remains.tombstones_until {
            p { "Cassandra may keep deleted entries in its files for years. After " (time(until)) " UTC, have an engineer run this on every node, with the id for PLAYER:" }
            pre tabindex="0" { (remains.removal.join("\n")) }
        }
        p { "The rest is yours to do:" }
        (duties())
    }
}
