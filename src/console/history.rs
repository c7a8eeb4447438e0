//! A player's history, newest first.

use maud::{Markup, html};

use super::lists::{self, Pages};
use super::widgets::{Tone, badge, capitalized, date, empty, name, signed, table, time, url};
use super::{PLAYERS, grants};
use crate::ledger::Kind;
use crate::ops::history::{Bookmark, History, HistoryQuery, Line};
use crate::ops::words::span;
use crate::ports::Order;

/// A query for the oldest first is that of the link to newer entries. Its page is shown newest first too.
pub fn page(History { player_id, entries, next_cursor }: &History, query: &HistoryQuery) -> Markup {
    let mini = query.mini.as_ref().map_or("", |mini| mini.as_str());
    let event = query.event.as_ref().map_or("", |event| event.as_str());
    let filter = [("id", player_id.as_str()), ("mini", mini), ("match", event)];
    let link = |side: &str, cursor: &str| url(PLAYERS.path, &[&filter[..], &[(side, cursor)]].concat()) + "#history";
    let first = url(PLAYERS.path, &filter);

    let way_back = entries.first().map(|line| Bookmark::at(line).to_string());
    let mut lines = Vec::from_iter(entries);
    let (newer, older) = match query.order {
        Order::NewestFirst => {
            (way_back.filter(|_| query.after.is_some() || query.until.is_some()), next_cursor.clone())
        }
        Order::OldestFirst => {
            lines.reverse();
            (next_cursor.clone(), way_back)
        }
    };
    let pages = Pages {
        first: first.clone(),
        back: newer.map(|cursor| ("Newer entries", link("newer", &cursor))),
        on: older.map(|cursor| ("Older entries", link("cursor", &cursor))),
    };
    let rows = html! { @for line in lines { (entry(line)) } };
    html! {
        form.row action={ (PLAYERS.path) "#history" } {
            @for (name, value) in &filter[..2] { input type="hidden" name=(name) value=(value); }
            label { "Go to the day" input type="date" name="day" value=[date(query.until.map(|until| until.day().plus(-1).start()))]; }
            label { "Only the match or grant" input name="match" value=(event) autocomplete="off"; }
            button { "Go" }
            @if query.after.is_some() || query.until.is_some() || query.event.is_some() {
                a.button href={ (url(PLAYERS.path, &filter[..2])) "#history" } { "Latest entries" }
            }
        }
        (lists::list("history", &pages, html! {
            @if entries.is_empty() {
                (empty("No entries here", if next_cursor.is_some() { "The search has not reached the end of the history." } else { "Nothing in the history fits. Look among the refused matches too." }))
            } @else {
                (table(&["When", "What", "Mini", ">XP", "Notes"], rows))
            }
        }))
    }
}

fn entry(line: &Line) -> Markup {
    let Line { event_time, source_id, mini_id, xp, counted, conflict, late, arrived_at, .. } = line;
    let details = if line.kind == Kind::Match {
        [&line.mode, &line.datacenter, &line.build]
    } else {
        [&line.reason, &line.author, &line.build]
    };
    let details =
        details.into_iter().filter(|text| !text.is_empty()).map(|text| text.as_str()).collect::<Vec<_>>().join(" · ");
    html! {
        tr.void[!counted] {
            td { (time(*event_time)) }
            td { @if line.kind == Kind::Match { "Match " (name(source_id)) } @else { "Grant " (grants::link(source_id.as_str())) } }
            td { (name(mini_id)) }
            td.n { (signed(*xp)) }
            td.wide {
                span.soft { (details) }
                @if let Some(level) = line.paid_level { p { "Rewards up to level " (level) " were paid before." } }
                @if *late {
                    p { (badge(Tone::Plain, "late")) " It arrived " (span(arrived_at.since(*event_time).as_secs_f64())) " after it happened, which costs no XP." }
                }
                @if line.out_of_season { p { (badge(Tone::Warn, "not counted")) " " (capitalized(&line.reason)) "." } }
                @if *conflict {
                    p {
                        (badge(Tone::Warn, if *counted { "counted once" } else { "not counted" }))
                        " It was sent again with another time or amount, and only the lowest copy counts."
                    }
                }
            }
        }
    }
}
