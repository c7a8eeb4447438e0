//! Grants: making one, adjusting matches, and listing and undoing past ones.

use maud::{Markup, html};
use serde_json::json;

use super::lists::{self, Pages};
use super::widgets::{
    Tone, badge, card, empty, field, form, heading, later, name, notice, only_for, player_link, sheet_field, signed,
    table, tiles, time, time_field, url,
};
use super::{GRANTS, level_ups};
use crate::config::Role;
use crate::ops::grant::catalog::{PastGrant, PastGrantWithRows};
use crate::ops::grant::past::PastGrants;
use crate::ops::grant::{Purpose, Terms};
use crate::ops::read::PlayerView;
use crate::ops::scan::EntryFilter;
use crate::ops::words::{count, thousands};

pub const ONE: &str = "/console/grant";
pub const LIST: &str = "/console/parts/grants";

pub fn link(id: &str) -> Markup {
    html! { a href=(url(ONE, &[("id", id)])) { (name(id)) } }
}

/// Its id is made with the page, so a form that is sent twice pays once.
pub fn for_player(player: &PlayerView, role: Role, id: &str) -> Markup {
    let fields = html! {
        div.fields {
            label { "Mini" input name="awards.0.mini_id" list="minis" required autocomplete="off"; }
            label { "XP" input name="awards.0.xp" type="number" placeholder="negative takes XP back" required; }
        }
        datalist #minis { @for mini in &player.minis { option value=(mini.mini_id); } }
        (reason())
        div.actions { button.primary { "See the effect" } }
    };
    let body = json!({ "id": id, "awards": [{ "player_id": player.player_id }] });
    only_for(Role::Support, role, "Granting XP", || form("/v1/grants", "Send this grant?", &body, fields))
}

fn reason() -> Markup {
    field("Reason", "reason", "shown in the player's history", true)
}

/// `search` narrows the list, and `cursor` chooses its page.
pub fn page(role: Role, search: &str, cursor: &str) -> Markup {
    let named = |hint: &str| html! { div.fields { (field("Name", "id", hint, true)) (reason()) } };
    let sheet = html! {
        p.soft { "A sheet has the columns player, mini and xp. A name is paid once, however often it is sent." }
        (sheet_field("sheet", "player\tmini\txp"))
        (named("such as outage-0302"))
        div.actions { button.primary { "See the effect" } }
    };
    let adjustment = html! {
        p.soft { "Makes past matches count more or less: 2 doubles their XP, 0.1 leaves a tenth, and 0 takes it all back." }
        div.fields { (time_field("Matches from", "since", true)) (time_field("Until", "until", true)) }
        div.fields {
            (field("Times to count", "factor", "such as 2", true))
            label { "Only these minis" input name="minis" data-list placeholder="such as account, unit.*"; }
        }
        div.fields.three { (field("Only datacenter", "datacenter", "any", false)) (field("Only mode", "mode", "any", false)) (field("Only build", "build", "any", false)) }
        (field("Only player", "player", "any", false))
        (named("such as double-xp-0307"))
        div.actions { button.primary { "See the effect" } }
    };
    html! {
        (heading("Grants", "XP that people give or take back. To grant to one player, find that player. Times are in UTC.", html! {}))
        (only_for(Role::Support, role, "Granting XP", || html! {
            div.columns hidden[!search.is_empty() || !cursor.is_empty()] {
                (card("Grant from a sheet", form("/v1/grant-sheets", "Send this grant?", &json!({}), sheet)))
                (card("Adjust matches", form("/v1/adjustments", "Send this adjustment?", &json!({}), adjustment)))
            }
        }))
        (card("Past grants", html! {
            (lists::search(GRANTS.path, &[], "Search past grants", "Name, author or reason", search))
            (later(&url(LIST, &[("search", search), ("cursor", cursor)]), "Reading past grants", None))
        }))
    }
}

/// `search` and `cursor` are those of the page.
pub fn list(PastGrants { grants, next_cursor }: &PastGrants, search: &str, cursor: &str) -> Markup {
    let rows = html! {
        @for grant in grants.iter().rev() {
            tr {
                td { (time(grant.granted_at)) }
                td { @if grant.is_all_erased() { (name(&grant.id)) } @else { (link(grant.id.as_str())) } " " (kind(grant)) }
                td { (name(&grant.author)) }
                td.n { (thousands(grant.players)) }
                td.n { (thousands(grant.xp_added)) }
                td.n { (thousands(grant.xp_taken_back)) }
                td.wide { (grant.reason) }
            }
        }
    };
    let pages = Pages::by_cursor(GRANTS.path, &[("search", search)], cursor.is_empty(), next_cursor.as_deref());
    html! {
        @if grants.is_empty() && next_cursor.is_none() {
            (empty("No grants", if search.is_empty() { "Grants, imports and adjustments will be listed here." } else { "None matches this search." }))
        } @else {
            (lists::list("grants", &pages, table(&["When", "Name", "By", ">Players", ">XP added", ">Taken back", "Reason"], rows)))
        }
    }
}

fn kind(PastGrant { purpose, undone, erased_players, .. }: &PastGrant) -> Markup {
    html! {
        @if purpose.kind() != "grant" { (badge(Tone::Plain, purpose.kind())) " " }
        @if *undone { (badge(Tone::Warn, "undone")) " " }
        @if *erased_players > 0 { (badge(Tone::Plain, &count(thousands(*erased_players), "erased player"))) }
    }
}

/// `search` and `page` chose the rows.
pub fn one(
    PastGrantWithRows { grant, minis, awards }: &PastGrantWithRows,
    search: &str,
    page: usize,
    role: Role,
) -> Markup {
    let rows = html! { @for row in awards { tr { td { (player_link(row.player_id.as_str())) } td { (name(&row.mini_id)) } td.n { (signed(row.xp)) } } } };
    let pages = Pages::numbered(ONE, &[("id", grant.id.as_str()), ("search", search)], page, *minis);
    html! {
        (heading(&grant.id, &grant.reason, kind(grant)))
        p {
            "Sent by " (grant.author) " on " (time(grant.granted_at)) " UTC."
            @if let Purpose::Undo { undoes, .. } = &grant.purpose { " It undoes " (link(undoes)) "." }
            @if let Purpose::Adjustment { terms, .. } = &grant.purpose { " " (describe(terms)) }
        }
        @if let Some(undo) = &grant.undone_by {
            (notice(Tone::Warn, html! {
                "It was undone by " (link(undo.as_str())) "." @if !grant.undone { " That undo has been undone, so this counts again." }
            }))
        }
        (tiles([("players", thousands(grant.players)), ("XP added", thousands(grant.xp_added)), ("XP taken back", thousands(grant.xp_taken_back))]))
        @if grant.undone_by.is_none() && !grant.is_all_erased() { div.columns { (actions(grant, role)) } }
        (card("Rows", html! {
            (lists::search(ONE, &[("id", grant.id.as_str())], "Search the rows", "Player or mini", search))
            (lists::list("rows", &pages, table(&["Player", "Mini", ">XP"], rows)))
            @if grant.erased_players > 0 { p.soft { "The rows of erased players are left out, of the figures too." } }
        }))
    }
}

fn describe(Terms { factor, filter }: &Terms) -> Markup {
    let EntryFilter { since, until, datacenter, mode, build, minis, player, .. } = filter;
    let minis = Some(Vec::from_iter(minis.iter().map(ToString::to_string)).join(", ")).filter(|all| !all.is_empty());
    let player = player.as_ref().map(ToString::to_string);
    let limits = [("datacenter", datacenter), ("mode", mode), ("build", build), ("minis", &minis), ("player", &player)];
    html! {
        "It makes matches count " (factor) " times"
        @if let Some(since) = since { ", from " (time(*since)) }
        @if let Some(until) = until { " until " (time(*until)) }
        @for (what, only) in limits { @if let Some(only) = only { ", only for the " (what) " " strong { bdi { (only) } } } }
        ". The figures are of all its rounds."
    }
}

fn actions(grant: &PastGrant, role: Role) -> Markup {
    let undo = html! {
        p.soft { "Takes back exactly what it gave. Rewards that were paid stay paid, unless you then revoke their levels." }
        (reason())
        div.actions { button.primary { "See the effect" } }
    };
    let undo = || form("/v1/undos", "Undo this grant?", &json!({ "grant_id": grant.id }), undo);
    html! {
        @if let Purpose::Adjustment { terms, .. } = &grant.purpose {
            (card("Late matches", only_for(Role::Support, role, "An adjustment", || again(grant, terms))))
        }
        (card("Undo", only_for(Role::Support, role, "An undo", undo)))
        @if grant.xp_taken_back > 0 {
            @let about = html! { p.soft { "Takes back the rewards of the levels that these minis no longer hold." } };
            (card("Revoke levels", level_ups::revocation(&json!({ "grant": grant.id, "id": grant.id }), about, role)))
        }
    }
}

fn again(grant: &PastGrant, Terms { factor, filter }: &Terms) -> Markup {
    let EntryFilter { since, until, datacenter, mode, build, minis, player, .. } = filter;
    let body = json!({
        "id": grant.id, "reason": grant.reason, "factor": factor, "since": since, "until": until,
        "datacenter": datacenter, "mode": mode, "build": build, "minis": minis, "player": player,
    });
    let fields = html! {
        p.soft { "Matches of this period may have arrived since. Another round adjusts only those." }
        div.actions { button { "Run it again…" } }
    };
    form("/v1/adjustments", "Adjust the late matches?", &body, fields)
}
