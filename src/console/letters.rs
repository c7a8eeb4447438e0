//! Dead letters: the messages that were refused.

use maud::{Markup, html};
use serde_json::{Map, Value, json};

use super::LETTERS;
use super::widgets::{
    Tone, badge, capitalized, confirm, done, empty, form, heading, later, notice, pending, table, time, url,
};
use crate::config::Role;
use crate::ops::dead_letters::retry::Retried;
use crate::ops::dead_letters::{AsOf, LetterFilter, LetterList, ListedLetter};
use crate::ops::words::{count, thousands};
use crate::primitives::Time;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::input::Source;
use crate::wire::{Reason, search};

pub const LIST: &str = "/console/parts/dead-letters";
pub const OF_PLAYER: &str = "/console/parts/refused";
const CHARACTERS_SHOWN: usize = 4000;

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

pub fn page(filter: &LetterFilter, sources: &[&str]) -> Markup {
    let fields = fields(filter);
    let date = |time: Option<Time>| time.map(|time| time.day().period().to_string());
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
        (later(&url(LIST, &fields.each_ref().map(|(name, value)| (*name, value.as_str()))), "Reading the dead letters", None))
    }
}

pub fn list(LetterList { open, dead_letters, .. }: &LetterList, filter: &LetterFilter, role: Role) -> Markup {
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
    html! {
        div.split {
            p { strong { (count(thousands(*open), "open dead letter")) } @if *open > dead_letters.len() { ", of which these are the oldest " (dead_letters.len()) } }
            (buttons(&given.into(), " all…", role))
        }
        @for listed in dead_letters { (letter(listed, role)) }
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

fn letter(listed: &ListedLetter, role: Role) -> Markup {
    let letter = &listed.letter;
    html! {
        article.card.columns {
            div.stack {
                h2 { (cause_of(&letter.reason)) }
                p { (capitalized(&letter.message)) }
                @if let Some(meaning) = meaning_of_limit(letter) { p.soft { (meaning) } }
                p.soft { (badge(Tone::Plain, &letter.source)) " " @if let Some(at) = letter.refused_at { (time(at)) } }
                (buttons(&json!({ "id": letter.id }), "…", role))
            }
            pre tabindex="0" aria-label="The message" { (message(listed).chars().take(CHARACTERS_SHOWN).collect::<String>()) }
        }
    }
}

/// The message of such a letter names a setting, which only an engineer knows.
fn meaning_of_limit(letter: &DeadLetter) -> Option<&'static str> {
    if letter.reason != Reason::XpTooHigh.code() {
        None
    } else if letter.source == Source::GRANTS {
        Some("That limit is the most that one grant may give.")
    } else {
        Some("That limit is the most that one match may give.")
    }
}

/// Text as it was sent, and protobuf as the awards that it holds.
fn message(listed: &ListedLetter) -> String {
    let is_text = |text: &&String| !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace());
    let awards = search::content(&listed.letter.value).map(|(id, awards)| {
        awards.iter().fold(id, |text, award| format!("{text}\n{}  {}  {} XP", award.player_id, award.mini_id, award.xp))
    });
    listed.value_text.as_ref().filter(is_text).cloned().or(awards).unwrap_or_else(|| listed.value.clone())
}

pub fn of_player(LetterList { open, dead_letters, .. }: &LetterList, player: &str) -> Markup {
    let rows = html! {
        @for ListedLetter { letter, .. } in dead_letters {
            tr {
                td { @if let Some(at) = letter.refused_at { (time(at)) } }
                td { (search::content(&letter.value).map(|(id, _)| id).unwrap_or_default()) }
                td { (cause_of(&letter.reason)) }
                td.wide { (capitalized(&letter.message)) }
            }
        }
    };
    html! {
        @if *open == 0 {
            p.soft { "No refused match of this player is waiting." }
        } @else {
            (table(&["Refused", "Match", "Cause", "Detail"], rows))
            a.button href=(url(LETTERS.path, &[("player", player)])) { "Retry or dismiss them" }
        }
    }
}

/// `as_of` holds the real request to the letters that were counted.
pub fn ask_to_dismiss(open: usize, as_of: AsOf) -> Markup {
    unless_none_is_open(
        open,
        html! {
            (notice(Tone::Bad, html! { "This closes " strong { (count(thousands(open), "dead letter")) } ". Their XP will not be counted." }))
            (confirm("Dismiss", Tone::Bad, &json!({ "as_of": as_of })))
        },
    )
}

pub fn ask_to_retry(open: usize, as_of: AsOf) -> Markup {
    unless_none_is_open(
        open,
        html! {
            p { "This reads " strong { (count(thousands(open), "dead letter")) } " again. Those that now pass are counted and closed, and the others stay open." }
            (confirm("Retry", Tone::Plain, &json!({ "as_of": as_of })))
        },
    )
}

fn unless_none_is_open(open: usize, question: Markup) -> Markup {
    if open == 0 { done(html! { "None of these is open any more." }) } else { question }
}

pub fn retried(Retried { accepted, still_open, first_problem, pending: is_pending }: &Retried) -> Markup {
    let letters = count(thousands(*accepted), "dead letter");
    html! {
        @if let Some(problem) = first_problem {
            (notice(Tone::Warn, html! { p { strong { (thousands(*still_open)) " still refused." } } p { (capitalized(problem)) } }))
        }
        @if *is_pending {
            (pending(html! { (letters) " accepted and closed." }))
        } @else {
            (done(html! { (letters) " counted and closed." }))
        }
    }
}

pub fn dismissed(letters: usize) -> Markup {
    done(html! { "Dismissed " (count(thousands(letters), "dead letter")) "." })
}
