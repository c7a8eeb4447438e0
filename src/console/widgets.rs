//! The pieces that every page is made of. The `data-` attributes are explained in `scripts/main.js`.

use std::fmt::Display;

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{ACTIVITY, PLAYERS};
use crate::config::Role;
use crate::ops::words::thousands;
use crate::primitives::Time;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Warn,
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

pub fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

/// Leaves out the parameters that are empty.
pub fn url(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = given.map(|(name, value)| format!("{name}={}", encoded(value))).collect::<Vec<_>>().join("&");
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub fn player_link(id: &str) -> Markup {
    html! { a href=(url(PLAYERS.path, &[("id", id)])) { (name(id)) } }
}

/// Users' text in a table. A long one is cut short, so that it pushes no column out of view.
pub fn name(text: impl Display) -> Markup {
    let text = text.to_string();
    html! { bdi.name title=(text) { (text) } }
}

/// What a server or a parser said, in its own words.
pub fn for_an_engineer(content: Markup) -> Markup {
    html! { details { summary { "Details for an engineer" } (content) } }
}

pub fn heading(title: impl Display, about: &str, actions: Markup) -> Markup {
    html! { header.heading { div { h1 { bdi { (title.to_string()) } } p.soft { (about) } } div.actions { (actions) } } }
}

pub fn card(title: &str, content: Markup) -> Markup {
    html! { section.card aria-label=(title) { h2 { (title) } (content) } }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (text) } }
}

pub fn notice(tone: Tone, content: Markup) -> Markup {
    html! { div class={ "notice " (tone.class()) } { (content) } }
}

/// A message starts in lower case, as on the command line. One that starts with an id keeps the id's letter case.
pub fn capitalized(message: &str) -> String {
    let starts_with_a_word =
        message.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    match message.split_at_checked(1).filter(|_| starts_with_a_word) {
        Some((first, rest)) => first.to_uppercase() + rest,
        None => message.to_owned(),
    }
}

pub fn warnings(all: &[String]) -> Markup {
    html! { @for warning in all { (notice(Tone::Warn, html! { (capitalized(warning)) "." })) } }
}

pub fn empty(title: &str, advice: &str) -> Markup {
    html! { div.empty { strong { (title) } p { (advice) } } }
}

/// A message's later lines are a list, such as a sheet's bad rows.
pub fn failure(message: &str, may_pass: bool) -> Markup {
    let message = capitalized(message);
    let mut lines = message.lines();
    html! {
        div.notice.bad role="alert" {
            p { (lines.next().unwrap_or_default()) @if !message.contains('\n') { "." } }
            ul { @for line in lines { li { (line.trim()) } } }
            @if may_pass { button data-again { "Try again" } }
        }
    }
}

/// A part that is fetched after the page, because Kafka may take a while over it. `seconds` keeps it fresh.
pub fn later(url: &str, what: &str, seconds: Option<u32>) -> Markup {
    html! { div data-load=(url) data-every=[seconds] { p.waiting role="status" { (what) "…" } } }
}

pub fn tiles<'a>(figures: impl IntoIterator<Item = (&'a str, String)>) -> Markup {
    html! { dl.tiles { @for (what, figure) in figures { div { dt { (what) } dd { (figure) } } } } }
}

/// A header that starts with `>` is for a column of numbers, whose cells have the class `n`.
pub fn table(headers: &[impl AsRef<str>], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr { @for header in headers.iter().map(AsRef::as_ref) {
                    th.n[header.starts_with('>')] scope="col" { (header.trim_start_matches('>')) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

/// To the minute, in UTC, as the ledger's days are.
pub fn time(time: Time) -> Markup {
    let exact = time.to_string();
    html! { time datetime=(exact) title=(exact) { (exact.get(..16).unwrap_or_default().replace('T', " ")) } }
}

/// As a field of the type `date` holds it.
pub fn date(time: Option<Time>) -> Option<String> {
    time.map(|time| time.day().period().to_string())
}

pub fn signed(xp: i64) -> String {
    format!("{}{}", if xp > 0 { "+" } else { "" }, thousands(xp))
}

/// A form that posts `body`, with its fields added, to a route. A dialog with this title shows the effect, and asks.
pub fn form(route: &str, title: &str, body: &Value, fields: Markup) -> Markup {
    html! { form method="dialog" autocomplete="off" data-route=(route) data-title=(title) data-body=(body.to_string()) { (fields) } }
}

pub fn field(label: &str, name: &str, hint: &str, is_required: bool) -> Markup {
    html! { label { (label) input name=(name) placeholder=(hint) required[is_required] autocomplete="off"; } }
}

pub fn time_field(label: &str, name: &str, is_required: bool) -> Markup {
    html! { label { (label) " (UTC)" input type="datetime-local" name=(name) required[is_required]; } }
}

/// A file, or cells that were copied from a spreadsheet.
pub fn sheet_field(name: &str, example: &str) -> Markup {
    html! {
        div.fields {
            label { "Upload a sheet" input type="file" name={ (name) ".base64" } accept=".xlsx,.csv,.tsv,.txt"; }
            (field("Tab", &format!("{name}.tab"), "if the workbook has several", false))
        }
        label { "Or paste its cells, with the header" textarea name={ (name) ".text" } rows="4" placeholder=(example) {} }
    }
}

/// The end of a dry run's report. `more` is added to the request that is then made for real.
pub fn confirm(label: &str, tone: Tone, more: &Value) -> Markup {
    html! {
        footer.actions {
            button data-close { "Go back" }
            button class={ "primary " (tone.class()) } data-confirm=(more.to_string()) { (label) }
        }
    }
}

pub fn done(content: Markup) -> Markup {
    closing(notice(Tone::Good, content))
}

/// For a change that is in Kafka, and that no instance has applied yet.
pub fn pending(content: Markup) -> Markup {
    closing(notice(
        Tone::Warn,
        html! {
            p { (content) }
            p {
                strong { "It is pending" } ", and takes effect when an instance applies it. There is no need to send it again: "
                a href=(ACTIVITY.path) { "Activity" } " shows when it is done."
            }
        },
    ))
}

/// For a change that did less than was asked.
pub fn unfinished(content: Markup) -> Markup {
    closing(notice(Tone::Warn, content))
}

fn closing(outcome: Markup) -> Markup {
    html! { (outcome) footer.actions { button.primary data-close data-done { "Done" } } }
}

/// Those who may not use something are told who may.
pub fn only_for(needed: Role, role: Role, what: &str, content: impl FnOnce() -> Markup) -> Markup {
    if role.covers(needed) {
        content()
    } else {
        html! { p.soft { (what) " needs the " (needed.name()) " role." } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_gets_a_capital_unless_it_starts_with_an_id() {
        assert_eq!(["it is due", "p-1 is", ""].map(capitalized), ["It is due", "p-1 is", ""]);
    }
}
