//! The curves in force, and the ways to change them.

use maud::{Markup, html};
use serde_json::json;

use super::chart::{Along, Series};
use super::widgets::{
    Tone, card, confirm, done, field, form, heading, notice, only_for, sheet_field, time, time_field, url, warnings,
};
use super::{CURVES, LEVEL_UPS, chart, grants, level_ups, preview, versions};
use crate::config::Role;
use crate::curves::{Curve, CurveVersion};
use crate::ops::curve::change::{ChangePlan, Changed};
use crate::ops::curve::view::{RuleView, ScheduledView};
use crate::ops::words::{count, thousands};
use crate::primitives::{CurveName, Time};

pub const ASSIGNMENT: &str = "/console/curves/minis";
pub const UPLOAD: &str = "/console/curves/upload";
const ROUTE: &str = "/v1/curves";

pub struct Pages<'a> {
    pub current: &'a CurveVersion,
    pub scheduled: Vec<ScheduledView>,
    pub role: Role,
}

impl Pages<'_> {
    /// What the pages of this section share. `path` is the one that is shown.
    pub fn around(&self, path: &str, content: Markup) -> Markup {
        let CurveVersion { version, author, .. } = self.current;
        let tabs = [(CURVES.path, "Levels"), (ASSIGNMENT, "Minis"), (UPLOAD, "Upload"), (versions::PATH, "Versions")];
        let cancel = |change: &ScheduledView| {
            let button = html! { button { "Cancel it…" } };
            html! { @if self.may_edit() { (form("/v1/curves/cancel", "Cancel the scheduled change?", &json!({ "id": change.id }), button)) } }
        };
        html! {
            (heading("Curves", &format!("Version {version} is in force, by {author}. Times are in UTC."), html! {}))
            @for change in &self.scheduled { (scheduled(change, cancel(change))) }
            nav.tabs aria-label="Curves" {
                @for (its, title) in tabs { a href=(its) aria-current=[(its == path).then_some("page")] { (title) } }
            }
            (content)
        }
    }

    fn may_edit(&self) -> bool {
        self.role.covers(Role::Designer)
    }

    /// A name that no curve has starts a new one.
    pub fn levels(&self, name: Option<&CurveName>) -> Markup {
        let set = &self.current.set;
        let starter = Curve::default();
        let is_wanted =
            |its: &&CurveName| name.is_none_or(|name| name.as_str().to_lowercase() == its.as_str().to_lowercase());
        let default = CurveName::DEFAULT;
        let found = set.curves().iter().find(|(its, _)| is_wanted(its));
        let (name, curve) = found.map_or((name.unwrap_or(&default), &starter), |(name, curve)| (name, &**curve));
        let series = |values: Vec<u64>| [Series { class: "after", name: "XP", values }];
        let minis: Vec<String> = set
            .rules()
            .iter()
            .filter(|(_, rule)| rule.curve == *name)
            .map(|(minis, _)| minis.to_string())
            .take(20)
            .collect();
        let content = html! {
            div.chips {
                @for its in set.curves().keys() {
                    a href=(url(CURVES.path, &[("name", its.as_str())])) aria-current=[(its == name).then_some("true")] { (its) }
                }
                @if self.may_edit() {
                    form.row action=(CURVES.path) { input name="name" aria-label="Name of a new curve" placeholder="New curve" required; button { "Add" } }
                }
            }
            (card(name.as_str(), html! {
                p.soft {
                    @if found.is_none() { "A new curve, which is not saved yet. " }
                    (count(curve.top_level(), "level")) ", and " (thousands(curve.start_of(curve.top_level()))) " XP to the top. "
                    @if *name == default { "Every mini is on it that is on no other." }
                    @else if minis.is_empty() { "No mini is on it yet." } @else { "Used by " (minis.join(", ")) "." }
                }
                div.columns {
                    (chart::lines("Total XP to reach each level", Along::Levels, &series(preview::totals(Some(curve)))))
                    (chart::steps("XP to the next level", Along::Levels, &series(curve.steps().into_iter().map(i64::unsigned_abs).collect())))
                }
            }))
            (card("Levels and rewards", self.change(json!({ "name": name }), self.steps(name, curve))))
        };
        self.around(CURVES.path, content)
    }

    fn steps(&self, name: &CurveName, curve: &Curve) -> Markup {
        let steps = curve.steps();
        let is_fixed = !self.may_edit();
        html! {
            p.soft { "A reward is for reaching the level of its row. The last level has no step."
                @if !is_fixed { " Paste cells from a spreadsheet into any cell." } }
            div.scroll.tall { table.grid data-sheet="curves" data-columns="level,xp_to_next,reward" {
                thead { tr { th.n { "Level" } th.n { "XP to next" } th { "Reward" } th.n { "Starts at" } } }
                tbody { @for level in 1..=curve.last_listed_level() { tr {
                    th.n data-level scope="row" { (level) }
                    td.step { input.n data-step inputmode="numeric" aria-label="XP to next" readonly[is_fixed] value=[steps.get(level as usize - 1)]; }
                    td { textarea rows="1" aria-label="Reward" readonly[is_fixed] { (curve.reward(level)) } }
                    td.n.soft data-total { (thousands(curve.start_of(level))) }
                } } }
            } }
            div.actions {
                @if !is_fixed {
                    button type="button" data-add-row { "Add a level" }
                    button type="button" data-remove-row { "Remove the last level" }
                }
                button type="button" data-download={ (name) ".csv" } { "Download as a sheet" }
            }
        }
    }

    pub fn assignment(&self) -> Markup {
        let set = &self.current.set;
        let is_fixed = !self.may_edit();
        let rules = RuleView::rows(set.rules());
        let grid = html! {
            p.soft { "A row names one mini, or with a * all whose ids start so. The closest match wins. Clear a row to remove it." }
            div.scroll.tall { table.grid data-sheet="minis" data-columns="mini,curve,from,until" {
                thead { tr { th { "Mini" } th { "Curve" } th { "Matches count from" } th { "Until" } } }
                tbody { @for [minis, curve, from, until] in rules { tr {
                    td { input aria-label="Mini" readonly[is_fixed] value=(minis); }
                    td { input aria-label="Curve" list="curve-names" readonly[is_fixed] value=(curve); }
                    td { input aria-label="From" readonly[is_fixed] value=(from); }
                    td { input aria-label="Until" readonly[is_fixed] value=(until); }
                } } }
            } }
            datalist #curve-names { @for name in set.curves().keys() { option value=(name); } }
            @if !is_fixed { div.actions { button type="button" data-add-row { "Add a row" } } }
        };
        self.around(ASSIGNMENT, card("Which mini is on which curve", self.change(json!({}), grid)))
    }

    pub fn upload(&self) -> Markup {
        let fields = html! {
            p.soft { "A sheet has the columns level and xp_to_next or total_xp, and may have curve and reward. It changes only the curves that it names." }
            (sheet_field("curves", "curve\tlevel\txp_to_next\treward"))
            div.fields {
                (field("Curve", "name", "if the sheet names none", false))
                label { "Also replace which mini is on which curve" input type="file" name="minis.base64" accept=".xlsx,.csv,.tsv,.txt"; }
            }
        };
        let content = only_for(Role::Designer, self.role, "Changing curves", || self.change(json!({}), fields));
        self.around(UPLOAD, card("Curves from a spreadsheet", content))
    }

    fn change(&self, mut body: serde_json::Value, fields: Markup) -> Markup {
        body["based_on"] = self.current.version.into();
        let options = || {
            html! {
                div.fields { (field("Note", "note", "why, for the list of versions", false)) (time_field("Schedule for", "at", false)) }
                (versions::keep_levels())
                div.actions { button.primary { "See the effect" } }
            }
        };
        form(
            ROUTE,
            "The effect on players",
            &body,
            html! { (fields) (only_for(Role::Designer, self.role, "Changing curves", options)) },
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

/// A dry run of a change. `remarks` are about its sheets.
pub fn proposal(plan: &ChangePlan, remarks: &[String]) -> Markup {
    let old = &plan.current.set;
    let label = if plan.at.is_some() { "Schedule this change" } else { "Apply now" };
    html! {
        (warnings(remarks))
        @if let Some(effect) = &plan.effect {
            @if effect.all.lose > 0 && !plan.keep_levels {
                (notice(Tone::Warn, html! { "Levels will fall. To spare players that, go back and choose to keep levels." }))
            }
            @if effect.all.level_ups > 0 {
                (notice(Tone::Warn, html! { "The rewards of these level-ups will be paid, and a rollback takes none of them back." }))
            }
            @for id in &plan.grants_that_stay {
                (notice(Tone::Warn, html! { "The XP of the grant " (grants::link(id.as_str())) " stays. To take it back, undo that grant first." }))
            }
            (preview::effect(effect, old, &plan.new))
            details { summary { "What changes" } (versions::differences(old, &plan.new)) }
            (confirm(label, Tone::Plain, &json!({})))
        } @else {
            (notice(Tone::Plain, html! { "These are the curves that are in force already." }))
            @if plan.keep_levels && plan.owes_a_grant() && plan.at.is_none() { (confirm("Send the grant that this version owes", Tone::Plain, &json!({}))) }
        }
    }
}

pub fn changed(changed: &Changed, at: Option<Time>, levels_to_revoke: u64) -> Markup {
    let where_to_revoke = html! { a href=(LEVEL_UPS.path) { "Open the level-ups" } };
    let outcome = done(html! {
        @if let Some(at) = at { "The change is scheduled for " (time(at)) " UTC." } @else { "Version " (changed.version) " is in force." }
        @if let Some(kept) = changed.kept_levels().filter(|kept| kept.sent) {
            " " (count(thousands(kept.minis), "mini")) " got " (thousands(kept.xp)) " XP to keep their levels."
        }
    });
    html! { @if at.is_none() { (level_ups::something_to_revoke(levels_to_revoke, where_to_revoke)) } (outcome) }
}

pub fn cancellation(change: Option<&ScheduledView>) -> Markup {
    match change {
        Some(change) => html! { (scheduled(change, html! {})) (confirm("Cancel the change", Tone::Bad, &json!({}))) },
        None => cancelled(false),
    }
}

pub fn cancelled(was_scheduled: bool) -> Markup {
    done(
        html! { @if was_scheduled { "The change is cancelled." } @else { "No change is scheduled any more. It has taken effect, or was cancelled." } },
    )
}
