//! Who did what, and when.

use maud::{Markup, html};

use super::curves::VERSIONS;
use super::lists::{self, Pages};
use super::widgets::{Tone, badge, date, empty, heading, name, signed, table, time, url, warnings};
use super::{ACTIVITY, grants};
use crate::ops::activity::Action;
use crate::ops::activity::search::{ActivityPage, ActivityQuery, ListedActivity};
use crate::primitives::PlayerId;
use crate::wire::activity::{State, time_of};

pub fn of_player(player: &PlayerId) -> Markup {
    html! { a.button href=(url(ACTIVITY.path, &[("player", player.as_str())])) { "Who did what" } }
}

pub fn page(query: &ActivityQuery, ActivityPage { activity, next_cursor, warnings: remarks }: &ActivityPage) -> Markup {
    let filters = filters(query);
    let is_narrowed = query.cursor.is_some() || filters.iter().any(|(_, value)| !value.is_empty());
    let kept = filters.each_ref().map(|(name, value)| (*name, value.as_str()));
    let cursor = next_cursor.map(|cursor| cursor.to_string());
    let pages = Pages::by_cursor(ACTIVITY.path, &kept, query.cursor.is_none(), cursor.as_deref());
    html! {
        (heading("Activity", "Every change and export of the last 400 days. Times are in UTC.", html! {}))
        (form(query))
        (warnings(remarks))
        div.card { (lists::list("activity", &pages, html! {
            @if !activity.is_empty() {
                (table(&["When", "Who", "What", "Through", "Outcome"], html! { @for entry in activity { (row(entry)) } }))
            } @else if let Some(cursor) = next_cursor {
                p { "The search has gone back to " (time(time_of(*cursor))) " with no match, and older records wait." }
            } @else if is_narrowed {
                (empty("Nothing matches", "A person's name and a player's id must be given in full."))
            } @else {
                (empty("Nothing to list", "Grants, changes of curves, retries, exports and erasures will appear here."))
            }
        })) }
    }
}

/// By the names that the route knows. What is not set is empty.
fn filters(ActivityQuery { author, action, since, until, player, .. }: &ActivityQuery) -> [(&'static str, String); 5] {
    let all = [
        ("author", author.clone()),
        ("action", action.clone()),
        ("since", since.map(|time| time.to_string())),
        ("until", until.map(|time| time.to_string())),
        ("player", player.as_ref().map(|player| player.to_string())),
    ];
    all.map(|(name, value)| (name, value.unwrap_or_default()))
}

fn form(query: &ActivityQuery) -> Markup {
    html! {
        form.card.filters action=(ACTIVITY.path) {
            label { "Person" input name="author" value=[&query.author]; }
            label { "Kind" select name="action" {
                option value="" { "Any" }
                @for action in Action::ALL {
                    option value=(action.code()) selected[query.action.as_deref() == Some(action.code())] { (action.label()) }
                }
            } }
            label { "Player" input name="player" value=[&query.player] autocomplete="off"; }
            label { "Since" input type="date" name="since" value=[date(query.since)]; }
            label { "Before" input type="date" name="until" value=[date(query.until)]; }
            button { "Filter" }
        }
    }
}

fn row(
    ListedActivity { at, author, via, action, summary, grant_id, reason, player_xp, state, .. }: &ListedActivity,
) -> Markup {
    let (tone, advice) = match state {
        State::Done | State::Unchanged => (Tone::Good, None),
        State::Failed => (Tone::Bad, None),
        State::Pending => (Tone::Warn, Some("It takes effect when an instance applies it.")),
        State::Started => (Tone::Warn, Some("It is running, or was cut short. It is safe to start again.")),
    };
    html! {
        tr {
            td { (time(*at)) }
            td { (name(author)) }
            td.wide {
                (summary)
                @if let Some(id) = grant_id { " · " (grants::link(id)) }
                @if action.starts_with("curve_") { " · " a href=(VERSIONS) { "versions" } }
                @if let Some(xp) = player_xp { p { (signed(*xp)) " XP to this player" } }
                @if let Some(reason) = reason.as_ref().filter(|reason| !reason.is_empty()) { p.soft { "Reason: " bdi { (reason) } } }
                @if let Some(advice) = advice { p.soft { (advice) } }
            }
            td.soft { (via.describe()) }
            td { (badge(tone, state.describe())) }
        }
    }
}
