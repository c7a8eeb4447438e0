//! Dead letters: the messages that were refused.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::{Map, Value, json};

use super::lists::{self, Pages};
use super::widgets::{
    Tone, badge, capitalized, date, empty, for_an_engineer, form, heading, later, name, player_link, signed, table,
    time, url,
};
use super::{LETTERS, PLAYERS};
use crate::config::Role;
use crate::ops::dead_letters::{
    Closing, LetterFilter, LetterList, ListedLetter, RefusedCursor, RefusedPage, RefusedQuery, Resolution,
};
use crate::ops::words::{count, thousands};
use crate::primitives::PlayerId;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::{Reason, search, v1};

pub const LIST: &str = "/console/parts/dead-letters";
pub const OF_PLAYER: &str = "/console/parts/refused";
const CHARACTERS_SHOWN: usize = 4000;
const PLAYERS_SHOWN: usize = 4;

fn cause(reason: Reason) -> &'static str {
    match reason {
        Reason::Empty => "Empty message",
        Reason::Undecodable => "Unreadable message",
        Reason::BadId => "Missing or bad id",
        Reason::BadTime => "Missing or bad time",
        Reason::TimeAhead => "Time in the future",
        Reason::NegativeXp => "Negative XP",
        Reason::XpTooHigh => "Too much XP",
        Reason::XpMissing => "No amount of XP",
        Reason::TooManyAwards => "Too many awards",
        Reason::TooManyMinis => "Too many minis",
        Reason::TooManyEntries => "Too much play in a day",
        Reason::MatchAndGrant => "Both a match and a grant",
        Reason::RecordsLost => "Messages were lost",
    }
}

fn cause_of(code: &str) -> &str {
    Reason::ALL.into_iter().find(|reason| reason.code() == code).map_or(code, |reason| cause(reason))
}

/// By the names that the routes know. What is not set is empty.
fn fields(
    LetterFilter { source, reason, id, player, event, since, until }: &LetterFilter,
) -> [(&'static str, String); 7] {
    let [since, until] = [since, until].map(|time| time.map(|time| time.to_string()));
    let all = [
        ("source", source),
        ("reason", reason),
        ("id", id),
        ("player", player),
        ("match", event),
        ("since", &since),
        ("until", &until),
    ];
    all.map(|(name, value)| (name, value.clone().unwrap_or_default()))
}

fn address(path: &str, filter: &LetterFilter, page: usize) -> String {
    let page = ("page", if page == 0 { String::new() } else { page.to_string() });
    let all = Vec::from_iter(fields(filter).into_iter().chain([page]));
    url(path, &Vec::from_iter(all.iter().map(|(name, value)| (*name, value.as_str()))))
}

pub fn page(filter: &LetterFilter, page: usize, sources: &[&str]) -> Markup {
    html! {
        (heading("Dead letters", "Messages that were refused. Their XP is not counted until a retry succeeds. Times are in UTC.", html! {}))
        form.card.filters action=(LETTERS.path) {
            label { "Cause" select name="reason" {
                option value="" { "Any" }
                @for reason in Reason::ALL { option value=(reason.code()) selected[filter.reason.as_deref() == Some(reason.code())] { (cause(reason)) } }
            } }
            label { "From" select name="source" {
                option value="" { "Anywhere" }
                @for source in sources { option selected[filter.source.as_deref() == Some(source)] { (source) } }
            } }
            label { "Player" input name="player" value=[&filter.player]; }
            label { "Match" input name="match" value=[&filter.event]; }
            label { "Since" input type="date" name="since" value=[date(filter.since)]; }
            button { "Filter" }
        }
        (later(&address(LIST, filter, page), "Reading the dead letters", None))
    }
}

pub fn list(
    LetterList { open, by_reason, dead_letters, .. }: &LetterList,
    filter: &LetterFilter,
    page: usize,
    role: Role,
) -> Markup {
    let given = fields(filter).into_iter().filter(|(_, value)| !value.is_empty());
    let given: Map<String, Value> = given.map(|(name, value)| (name.to_owned(), value.into())).collect();
    if *open == 0 {
        let advice = if given.is_empty() {
            "Nothing that was refused is waiting for anyone."
        } else {
            "None matches this filter."
        };
        return html! { div.card { (empty("No open dead letters", advice)) } };
    }
    let fields = fields(filter);
    let pages =
        Pages::numbered(LETTERS.path, &fields.each_ref().map(|(name, value)| (*name, value.as_str())), page, *open);
    let rows = html! { @for listed in dead_letters { (row(listed, role)) } };
    html! {
        div.card {
            div.split { h2 { (count(thousands(*open), "open dead letter")) } (buttons(&given.into(), " all…", role)) }
            div.chips {
                @for (reason, letters) in by_reason {
                    @let narrowed = LetterFilter { reason: Some(reason.clone()), ..filter.clone() };
                    a href=(address(LETTERS.path, &narrowed, 0)) { (cause_of(reason)) " " strong { (thousands(*letters)) } }
                }
            }
            (lists::list("dead-letters", &pages, table(&["Refused", "From", "Match", "Players", "Cause", ""], rows)))
        }
    }
}

fn buttons(filter: &Value, suffix: &str, role: Role) -> Markup {
    let body = json!({ "filter": filter });
    html! {
        @if role.covers(Role::Support) {
            div.actions {
                (form("/v1/dead-letters/retry", "Retry?", &body, html! { button { "Retry" (suffix) } }))
                (form("/v1/dead-letters/dismiss", "Dismiss?", &body, html! { button.bad { "Dismiss" (suffix) } }))
            }
        }
    }
}

fn row(listed: &ListedLetter, role: Role) -> Markup {
    let letter = &listed.letter;
    let (event, awards) = search::content(&letter.value).unwrap_or_default();
    let players = xp_by_player(awards.iter());
    html! {
        tr {
            td { @if let Some(at) = letter.refused_at { (time(at)) } }
            td { (name(&letter.source)) }
            td { (name(event)) }
            td {
                @for (player, xp) in players.iter().take(PLAYERS_SHOWN) { div { (player_link(player)) " " span.soft { (signed(*xp)) } " " } }
                @if players.len() > PLAYERS_SHOWN { span.soft { "and " (thousands(players.len() - PLAYERS_SHOWN)) " more" } }
            }
            td.wide {
                (cause_of(&letter.reason))
                (for_an_engineer(html! {
                    p { (capitalized(&letter.message)) }
                    pre tabindex="0" aria-label="The message" { (message(listed).chars().take(CHARACTERS_SHOWN).collect::<String>()) }
                }))
            }
            td.small { (buttons(&json!({ "id": letter.id }), "…", role)) }
        }
    }
}

/// An award that names no player is left out.
pub fn xp_by_player<'a>(awards: impl Iterator<Item = &'a v1::Award>) -> BTreeMap<&'a str, i64> {
    let mut players = BTreeMap::new();
    for award in awards.filter(|award| !award.player_id.trim().is_empty()) {
        *players.entry(award.player_id.as_str()).or_default() += i64::from(award.xp);
    }
    players
}

/// Text as it was sent, and protobuf as the awards that it holds.
fn message(listed: &ListedLetter) -> String {
    let is_text = |text: &&String| !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace());
    let awards = search::content(&listed.letter.value).map(|(id, awards)| {
        awards.iter().fold(id, |text, award| format!("{text}\n{}  {}  {} XP", award.player_id, award.mini_id, award.xp))
    });
    listed.value_text.as_ref().filter(is_text).cloned().or(awards).unwrap_or_else(|| listed.value.clone())
}

pub fn of_player(RefusedPage { letters, next }: &RefusedPage, query: &RefusedQuery) -> Markup {
    let player = query.player.as_str();
    let event = query.event.as_deref().unwrap_or_default();
    let is_first = query.cursor == RefusedCursor::default();
    if letters.is_empty() && next.is_none() && is_first && event.is_empty() {
        return html! { p.soft { "No refused match of this player is on record." } };
    }
    let page = |cursor: &str| url(PLAYERS.path, &[("id", player), ("match", event), ("refused", cursor)]) + "#refused";
    let pages = Pages {
        first: page(""),
        back: (!is_first).then(|| ("First refused matches", page(""))),
        on: next.map(|cursor| ("More refused matches", page(&cursor.to_string()))),
    };
    let rows =
        html! { @for (letter, resolution) in letters { (players_row(letter, resolution.as_ref(), &query.player)) } };
    html! {
        div.split {
            (lists::search_by("match", &format!("{}#refused", PLAYERS.path), &[("id", player)], "Refused match", "A match's id", event))
            @if letters.iter().any(|(_, resolution)| resolution.is_none()) {
                a.button href=(url(LETTERS.path, &[("player", player), ("match", event)])) { "Retry or dismiss them" }
            }
        }
        (lists::list("refused-matches", &pages, html! {
            @if letters.is_empty() {
                (empty("No refused matches here", if next.is_some() { "The search has not reached the oldest." } else { "The search has reached the oldest that is kept." }))
            } @else {
                div.tall { (table(&["Ended", "Match", "Their XP", "Cause", "What became of it"], rows)) }
            }
        }))
    }
}

fn players_row(letter: &DeadLetter, resolution: Option<&Resolution>, player: &PlayerId) -> Markup {
    let (event, awards) = search::content(&letter.value).unwrap_or_default();
    html! {
        tr {
            td { @if let Some(ended_at) = search::event_time(&letter.value) { (time(ended_at)) } @else { span.soft { "unknown" } } }
            td { (name(event)) }
            td { @for award in awards.iter().filter(|award| award.player_id == player.as_str()) { div { (signed(award.xp.into())) " " (name(&award.mini_id)) } } }
            td { (cause_of(&letter.reason)) }
            td.wide {
                @if let Some(Resolution { closing, by }) = resolution {
                    @let is_dismissed = *closing == Closing::Dismissed;
                    @if is_dismissed { (badge(Tone::Bad, "dismissed")) } @else { (badge(Tone::Good, "retried")) }
                    @if !by.is_empty() { " by " bdi { (by) } }
                    @if is_dismissed { ", so its XP does not count." } @else { ", so it is in the history." }
                } @else {
                    (badge(Tone::Warn, "open")) " Its XP does not count until it is retried."
                }
            }
        }
    }
}
