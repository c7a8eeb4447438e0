//! Grants: making one, adjusting matches, and listing and undoing past ones.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::widgets::{
    Tone, badge, card, confirm, done, empty, field, form, heading, later, notice, only_for, pending, player_link,
    sheet_field, signed, table, tiles, time, time_field, url, warnings,
};
use super::{GRANTS, level_ups};
use crate::config::Role;
use crate::ops::grant::Purpose;
use crate::ops::grant::catalog::{PastGrant, PastGrantWithRows};
use crate::ops::grant::correction::CorrectionReport;
use crate::ops::grant::effect::GrantEffect;
use crate::ops::grant::past::PastGrants;
use crate::ops::grant::summary::GrantSummary;
use crate::ops::read::PlayerView;
use crate::ops::words::{count, thousands};

pub const ONE: &str = "/console/grant";
pub const LIST: &str = "/console/parts/grants";
pub const LISTED: usize = 100;

pub fn link(id: &str) -> Markup {
    html! { a href=(url(ONE, &[("id", id)])) { bdi { (id) } } }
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

/// `search` narrows the list.
pub fn page(role: Role, search: &str) -> Markup {
    let name = |hint: &str| html! { div.fields { (field("Name", "id", hint, true)) (reason()) } };
    let sheet = html! {
        p.soft { "A sheet has the columns player, mini and xp. A name is paid once, however often it is sent." }
        (sheet_field("sheet", "player\tmini\txp"))
        (name("such as outage-0302"))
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
        (name("such as double-xp-0307"))
        div.actions { button.primary { "See the effect" } }
    };
    html! {
        (heading("Grants", "XP that people give or take back. To grant to one player, find that player. Times are in UTC.", html! {}))
        (only_for(Role::Support, role, "Granting XP", || html! {
            div.columns {
                (card("Grant from a sheet", form("/v1/grant-sheets", "Send this grant?", &json!({}), sheet)))
                (card("Adjust matches", form("/v1/adjustments", "Send this adjustment?", &json!({}), adjustment)))
            }
        }))
        (card("Past grants", html! {
            form.row action=(GRANTS.path) { input name="search" value=(search) aria-label="Search past grants" placeholder="Name, author or reason"; button { "Search" } }
            (later(&url(LIST, &[("search", search)]), "Reading past grants", None))
        }))
    }
}

/// `search` is what the page was narrowed by.
pub fn list(PastGrants { grants, next_cursor }: &PastGrants, search: &str) -> Markup {
    let rows = html! {
        @for grant in grants.iter().rev() {
            tr {
                td { (time(grant.granted_at)) }
                td { @if grant.is_all_erased() { bdi { (grant.id) } } @else { (link(grant.id.as_str())) } " " (kind(grant)) }
                td { (grant.author) }
                td.n { (thousands(grant.players)) }
                td.n { (thousands(grant.xp_added)) }
                td.n { (thousands(grant.xp_taken_back)) }
                td.wide { (grant.reason) }
            }
        }
    };
    html! {
        @if grants.is_empty() {
            (empty("No grants", if search.is_empty() { "Grants, imports and adjustments will be listed here." } else { "None matches this search." }))
        } @else {
            (table(&["When", "Name", "By", ">Players", ">XP added", ">Taken back", "Reason"], rows))
        }
        @if next_cursor.is_some() {
            p.soft { @if grants.len() == LISTED { "These are the latest " (LISTED) ". Search to find others." } @else { "The oldest grants were not searched." } }
        }
    }
}

fn kind(PastGrant { purpose, undone_by, erased_players, .. }: &PastGrant) -> Markup {
    html! {
        @if purpose.kind() != "grant" { (badge(Tone::Plain, purpose.kind())) " " }
        @if undone_by.is_some() { (badge(Tone::Warn, "undone")) " " }
        @if *erased_players > 0 { (badge(Tone::Plain, &count(thousands(*erased_players), "erased player"))) }
    }
}

pub fn one(PastGrantWithRows { grant, minis, awards }: &PastGrantWithRows, role: Role) -> Markup {
    let fields = html! {
        p.soft { "Takes back exactly what it gave. Rewards that were paid stay paid, unless you then revoke their levels." }
        (reason())
        div.actions { button.primary { "See the effect" } }
    };
    let undo = || form("/v1/undos", "Undo this grant?", &json!({ "grant_id": grant.id }), fields);
    let rows = html! { @for row in awards { tr { td { (player_link(row.player_id.as_str())) } td { (row.mini_id) } td.n { (signed(row.xp)) } } } };
    html! {
        (heading(&grant.id, &grant.reason, kind(grant)))
        p {
            "Sent by " (grant.author) " on " (time(grant.granted_at)) " UTC."
            @if let Purpose::Adjustment { terms, .. } = &grant.purpose {
                " It makes matches count " (terms.factor) " times"
                @if let Some((since, until)) = terms.filter.since.zip(terms.filter.until) { ", from " (time(since)) " until " (time(until)) } "."
            }
            @if let Some(undo) = &grant.undone_by { " It was undone by " (link(undo.as_str())) "." }
        }
        (tiles([("players", thousands(grant.players)), ("XP added", thousands(grant.xp_added)), ("XP taken back", thousands(grant.xp_taken_back))]))
        @if !grant.is_all_erased() { (card("Undo", only_for(Role::Support, role, "An undo", undo))) }
        @if grant.xp_taken_back > 0 {
            @let about = html! { p.soft { "Takes back the rewards of the levels that these minis no longer hold." } };
            (card("Revoke levels", level_ups::revocation(&json!({ "grant": grant.id, "id": grant.id }), about, role)))
        }
        (card("Rows", html! {
            (table(&["Player", "Mini", ">XP"], rows))
            @if grant.erased_players > 0 { p.soft { "The rows of erased players are left out, of the figures too." } }
            @if *minis > awards.len() { p.soft { "These are the first " (thousands(awards.len())) " of " (thousands(*minis)) "." } }
        }))
    }
}

/// Of a dry run or of the real thing. `remarks` are about the sheet.
pub fn outcome(summary: &GrantSummary, remarks: &[String]) -> Markup {
    report(summary, remarks, &json!({}))
}

/// Its Send button names the plan, so that what is sent is what this shows.
pub fn correction(correction: &CorrectionReport) -> Markup {
    let CorrectionReport { summary, plan, levels_to_revoke, .. } = correction;
    let where_to_revoke = html! { @if summary.sent { "That is done on the page of " (link(summary.id.as_str())) "." } };
    html! {
        (level_ups::something_to_revoke(*levels_to_revoke, where_to_revoke))
        (report(summary, &[], &json!({ "plan": plan })))
    }
}

/// The Send button adds `confirmed_with` to the request.
fn report(summary: &GrantSummary, remarks: &[String], confirmed_with: &Value) -> Markup {
    let GrantSummary { id, sent, sent_before, players, xp_added, xp_taken_back, same_rows_as, .. } = summary;
    let what_was_sent = || {
        html! {
            "Sent " (link(id.as_str())) ": " (thousands(*xp_added)) " XP added and " (thousands(*xp_taken_back))
            " taken back, for " (count(thousands(*players), "player")) "."
        }
    };
    html! {
        @if summary.erased_players > 0 {
            (notice(Tone::Warn, html! {
                "This names " (count(thousands(summary.erased_players), "erased player"))
                ", whose rows are dropped: they get no XP and no reward."
            }))
        }
        @if summary.pending {
            (pending(what_was_sent()))
        } @else if *sent {
            (done(html! { (what_was_sent()) " It has been applied." }))
        } @else if *sent_before {
            (done(html! { (link(id.as_str())) " has been sent already, so nothing is sent now." }))
        } @else if let Some(its) = summary.effect.as_ref().filter(|_| *players > 0) {
            (warnings(remarks))
            @for earlier in same_rows_as {
                (notice(Tone::Warn, html! { "The same rows were sent as " (link(earlier.as_str())) ", and would be paid again." }))
            }
            (effect(summary, its))
            (confirm("Send it", Tone::Plain, confirmed_with))
        } @else {
            (notice(Tone::Plain, html! { "This changes no XP, so there is nothing to send." }))
        }
    }
}

fn effect(summary: &GrantSummary, effect: &GrantEffect) -> Markup {
    let rows = html! {
        @for change in &effect.largest {
            tr {
                td { (player_link(change.player_id.as_str())) } td { (change.mini_id) } td.n { (signed(change.xp)) }
                td.n { (change.level_before) " → " (change.level_after) }
            }
        }
    };
    let unknown: Vec<&str> = effect.unknown_minis.iter().map(|mini| mini.as_str()).collect();
    html! {
        @if effect.new_players > 0 {
            (notice(Tone::Warn, html! { "No XP is known for " (count(thousands(effect.new_players), "player")) ". Check for mistyped ids." }))
        } @else if !unknown.is_empty() {
            (notice(Tone::Warn, html! { "None of these players has ever had " strong { (unknown.join(", ")) } ". Check the spelling." }))
        }
        (tiles([
            ("players", thousands(summary.players)),
            ("XP added", thousands(summary.xp_added)),
            ("XP taken back", thousands(summary.xp_taken_back)),
            ("level-ups to announce", thousands(effect.level_ups)),
            ("levels lost", thousands(effect.levels_lost)),
        ]))
        @if effect.level_ups > 0 { p { "The rewards of these level-ups will be paid, and an undo takes none of them back." } }
        @if summary.minis > effect.largest.len() { h3 { "The largest changes" } }
        (table(&["Player", "Mini", ">XP", ">Level"], rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Erased;

    #[test]
    fn the_send_button_of_a_correction_names_the_plan_that_it_shows() {
        let player = "ana".parse().unwrap();
        let figures =
            GrantSummary::of_amounts(&"double".parse().unwrap(), [(&player, 4)].into_iter(), &Erased::default());
        let summary = GrantSummary { effect: Some(GrantEffect::default()), ..figures };
        let report = CorrectionReport {
            summary,
            entries: 1,
            overlaps: Default::default(),
            plan: "1-a".into(),
            levels_to_revoke: 0,
        };
        let html = correction(&report).into_string();
        assert!(html.contains(r#"data-confirm="{&quot;plan&quot;:&quot;1-a&quot;}""#), "{html}");
    }
}
