//! Who did what, and when.

use maud::{Markup, html};

use super::widgets::{Tone, badge, empty, heading, table, time, url};
use super::{ACTIVITY, grants};
use crate::ops::activity::ActivityPage;
use crate::wire::activity::{Activity, State, Via};

pub fn page(ActivityPage { activity, next_cursor }: &ActivityPage) -> Markup {
    html! {
        (heading("Activity", "Every change of the last 400 days, from here or from a terminal. Times are in UTC.", html! {}))
        div.card {
            @if activity.is_empty() {
                (empty("Nothing to list", "Grants, changes of curves, retries and erasures will appear here."))
            } @else {
                (table(&["When", "Who", "What", "Through", "Outcome"], html! { @for record in activity { (row(record)) } }))
            }
            @if let Some(cursor) = next_cursor { a.button href=(url(ACTIVITY.path, &[("cursor", &cursor.to_string())])) { "Older" } }
        }
    }
}

fn row(Activity { at, author, via, summary, grant_id, state, .. }: &Activity) -> Markup {
    html! {
        tr {
            td { (time(*at)) }
            td { (author) }
            td.wide { (summary) @if let Some(id) = grant_id { " (" (grants::link(id)) ")" } }
            td.soft { @match via { Via::Command => "a terminal", Via::Console => "the console", Via::Route => "a tool", } }
            td {
                @match state {
                    State::Done | State::Unchanged => (badge(Tone::Good, "done")),
                    State::Failed => (badge(Tone::Bad, "failed")),
                    State::Started => { (badge(Tone::Warn, "not finished")) p.soft { "It is running, or was cut short. It is safe to start again." } }
                }
            }
        }
    }
}
