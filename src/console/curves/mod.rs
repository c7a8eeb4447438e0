//! The curves in force, and the ways to change them.

pub mod editor;
pub mod reports;
pub mod versions;

use maud::{Markup, html};
use serde_json::json;

use super::CURVES;
use super::widgets::{Tone, form, heading, notice, time, url};
use crate::config::Role;
use crate::curves::{CurveVersion, Curves, Scheduled};
use crate::ops::curve::view::ScheduledView;

pub const ASSIGNMENT: &str = "/console/curves/minis";
pub const UPLOAD: &str = "/console/curves/upload";
pub const VERSIONS: &str = "/console/curves/versions";

pub struct CurvePages<'a> {
    pub deployment: &'a str,
    pub curves: &'a Curves,
    pub current: &'a CurveVersion,
    /// A scheduled or cancelled change that is being edited, in place of the curves in force.
    pub change: Option<&'a Scheduled>,
    pub role: Role,
}

impl CurvePages<'_> {
    /// What the pages of this section share. `path` is the one that is shown.
    pub fn around(&self, path: &str, content: Markup) -> Markup {
        let CurveVersion { version, author, .. } = self.current;
        let tabs = [(CURVES.path, "Levels"), (ASSIGNMENT, "Minis"), (UPLOAD, "Upload"), (VERSIONS, "Versions")];
        html! {
            (heading("Curves", &format!("Version {version} is in force, by {author}. Times are in UTC."), html! {}))
            @match self.change {
                Some(change) => (self.being_edited(change)),
                None => @for change in ScheduledView::all(self.curves) { (scheduled(&change, self.actions(&change))) },
            }
            nav.tabs aria-label="Curves" {
                @for (its, title) in tabs { a href=(self.link(its, "")) aria-current=[(its == path).then_some("page")] { (title) } }
            }
            (content)
        }
    }

    fn may_edit(&self) -> bool {
        self.role.covers(Role::Designer)
    }

    /// It stays within the change that is being edited.
    fn link(&self, path: &str, curve: &str) -> String {
        let change = self.change.filter(|_| path != VERSIONS).map(|change| change.number.to_string());
        url(path, &[("name", curve), ("change", &change.unwrap_or_default())])
    }

    fn actions(&self, change: &ScheduledView) -> Markup {
        let cancel = html! { button { "Cancel it…" } };
        html! {
            div.actions {
                a.button href=(link_to_change(change)) { "Open it" }
                @if self.may_edit() { (form("/v1/curves/cancel", "Cancel the scheduled change?", &json!({ "id": change.id }), cancel)) }
            }
        }
    }

    fn being_edited(&self, change: &Scheduled) -> Markup {
        let text = html! {
            "These are the curves with the change that " (change.change.author) " scheduled for "
            strong { (time(change.change.applied_at)) } " UTC. "
            @if self.curves.is_scheduled(change.number) { "Saving replaces that change." } @else { "It is no longer scheduled." }
        };
        notice(
            Tone::Warn,
            html! { div.split { p { (text) } a.button href=(CURVES.path) { "Show the curves in force" } } },
        )
    }
}

pub fn scheduled(ScheduledView { at, author, note, keep_levels, edit, .. }: &ScheduledView, action: Markup) -> Markup {
    let text = html! {
        "A change of " strong { (edit.describe()) } " is scheduled for " strong { (time(*at)) } " UTC, by " (author)
        @if *keep_levels { ", keeping levels" } "." @if !note.is_empty() { " “" (note) "”" }
    };
    notice(Tone::Plain, html! { div.split { p { (text) } (action) } })
}

/// To the first thing that it changes.
pub fn link_to_change(change: &ScheduledView) -> String {
    let curve = change.edit.changed_curves.first().map_or("", |name| name.as_str());
    url(if curve.is_empty() { ASSIGNMENT } else { CURVES.path }, &[("name", curve), ("change", &change.id.to_string())])
}
