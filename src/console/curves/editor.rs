//! The pages on which a change of curves is drafted.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::{ASSIGNMENT, CurvePages, UPLOAD, versions};
use crate::config::Role;
use crate::console::chart::{self, Along, Series};
use crate::console::widgets::{self, card, field, form, only_for, sheet_field};
use crate::console::{CURVES, preview};
use crate::curves::{Curve, CurveSet};
use crate::ops::curve::view::RuleView;
use crate::ops::words::{count, thousands};
use crate::primitives::CurveName;

const ROUTE: &str = "/v1/curves";
const TITLE: &str = "What this changes";

/// `scripts/grid.js` writes `DEPLOYMENT version N` into a sheet that is downloaded, so that its upload can keep what
/// others have changed since. `None` for a sheet of another deployment.
pub fn version_in(origin: &str, deployment: &str) -> Option<u32> {
    origin.strip_prefix(deployment)?.strip_prefix(" version ")?.parse().ok()
}

impl CurvePages<'_> {
    /// The curves in force, or as the change that is being edited would leave them.
    fn shown(&self) -> CurveSet {
        let Some(opened) = self.change else { return (*self.current.set).clone() };
        let before =
            self.curves.as_scheduled_for(&self.current.set, Some(opened.change.applied_at), Some(opened.number));
        before.edited(&opened.change.edit).unwrap_or(before)
    }

    /// A curve with its rewards and its rules. A name that no curve has starts a new one.
    pub fn levels(&self, name: Option<&CurveName>) -> Markup {
        let set = self.shown();
        let default = CurveName::DEFAULT;
        let name = name.or(set.curves().keys().next()).unwrap_or(&default);
        let name = set.spelling_of(name).unwrap_or(name);
        let saved = set.curves().get(name);
        let without_steps = Curve::without_steps();
        let curve = saved.map_or(&without_steps, |curve| curve);
        let fields = html! {
            div.columns.editor {
                (card("Levels and rewards", self.steps(name, curve)))
                div.stack {
                    (card(name.as_str(), html! {
                        @if saved.is_none() { p.soft { "A new curve, which is not saved yet." } }
                        div.stack data-shape { (shape(curve)) }
                    }))
                    (card("Minis on this curve", self.rules_of(name, &set)))
                }
            }
        };
        let content = html! {
            (self.chooser(&set, name))
            (self.draft(&format!("curve {name}"), json!({ "name": name }), fields))
            @if self.may_edit() && saved.is_some() && *name != default {
                (form(ROUTE, TITLE, &self.request(json!({ "remove": [name] })), html! {
                    @if let Some(at) = self.scheduled_for() { input type="hidden" name="at" value={ (at) "Z" }; }
                    button.quiet.bad { "Remove this curve…" }
                }))
            }
        };
        self.around(CURVES.path, content)
    }

    fn chooser(&self, set: &CurveSet, shown: &CurveName) -> Markup {
        html! {
            div.split {
                div.chips {
                    @for name in set.curves().keys() {
                        a href=(self.link(CURVES.path, name.as_str())) aria-current=[(name == shown).then_some("true")] { (widgets::name(name)) }
                    }
                }
                @if self.may_edit() {
                    form.row action=(CURVES.path) {
                        @if let Some(change) = self.change { input type="hidden" name="change" value=(change.number); }
                        input name="name" aria-label="Name of a new curve" placeholder="New curve" required;
                        button { "Add" }
                    }
                }
            }
        }
    }

    fn steps(&self, name: &CurveName, curve: &Curve) -> Markup {
        let steps = curve.steps();
        let is_fixed = !self.may_edit();
        html! {
            p.soft { "A reward is for reaching the level of its row. The last level has no step."
                @if !is_fixed { " You can paste cells or a whole sheet." } }
            div.scroll.tall { table.grid data-sheet="curves" data-columns="xp_to_next,reward" data-curve=(name) {
                thead { tr { th.n { "Level" } th.n { "XP to next" } th { "Reward" } th.n { "Starts at" } } }
                tbody { @for level in 1..=curve.last_listed_level() { tr {
                    th.n data-level scope="row" { (level) }
                    td.step { input.n data-step inputmode="numeric" aria-label="XP to next" readonly[is_fixed] value=[steps.get(level as usize - 1)]; }
                    td { textarea rows="1" aria-label="Reward" readonly[is_fixed] { (curve.rewards().get(&level).map_or("", |reward| reward)) } }
                    td.n.soft data-total { (thousands(curve.start_of(level))) }
                } } }
            } }
            p.soft role="status" data-pasted {}
            label.check { input type="checkbox" data-repeats checked[curve.repeats()] disabled[is_fixed]; "The last step and its reward repeat" }
            div.actions {
                @if !is_fixed {
                    button type="button" data-add-row { "Add a level" }
                    button type="button" data-remove-row { "Remove the last level" }
                }
                button type="button" data-download={ (name) ".csv" } data-deployment=(self.deployment) { "Download as a sheet" }
            }
        }
    }

    fn rules_of(&self, name: &CurveName, set: &CurveSet) -> Markup {
        let is_fixed = !self.may_edit();
        let mut rules = RuleView::rows(set.rules());
        rules.retain(|[_, curve, ..]| curve == name.as_str());
        if rules.is_empty() {
            rules.push(Default::default());
        }
        html! {
            p.soft { "A * stands for any ending, as in unit.*. For a season, give the dates between which matches count." }
            div.scroll.tall { table.grid data-sheet="minis_of_curves" data-columns="mini,from,until" data-curve=(name) {
                thead { tr { th { "Mini" } th { "Matches count from" } th { "Until" } } }
                tbody { @for [minis, _, from, until] in rules { tr {
                    td { input aria-label="Mini" readonly[is_fixed] value=(minis); }
                    (season(&from, &until, is_fixed))
                } } }
            } }
            p role="status" data-pasted {}
            @if !is_fixed { div.actions { button type="button" data-add-row { "Add a row" } } }
        }
    }

    pub fn assignment(&self) -> Markup {
        let set = self.shown();
        let is_fixed = !self.may_edit();
        let grid = html! {
            p.soft { "A row names one mini, or with a * all whose ids start so. The closest match wins. Clear a row to remove it." }
            input type="search" data-find-rows aria-label="Search the rules" placeholder="Search the rules";
            div.scroll.tall { table.grid data-sheet="minis" data-columns="mini,curve,from,until" {
                thead { tr { th { "Mini" } th { "Curve" } th { "Matches count from" } th { "Until" } } }
                tbody { @for [minis, curve, from, until] in RuleView::rows(set.rules()) { tr {
                    td { input aria-label="Mini" readonly[is_fixed] value=(minis); }
                    td { input aria-label="Curve" list="curve-names" readonly[is_fixed] value=(curve); }
                    (season(&from, &until, is_fixed))
                } } }
            } }
            p role="status" data-pasted {}
            datalist #curve-names { @for name in set.curves().keys() { option value=(name); } }
            div.actions {
                @if !is_fixed { button type="button" data-add-row { "Add a row" } }
                button type="button" data-download="minis.csv" data-deployment=(self.deployment) { "Download as a sheet" }
            }
        };
        self.around(ASSIGNMENT, self.draft("minis", json!({}), card("Which mini is on which curve", grid)))
    }

    pub fn upload(&self) -> Markup {
        let fields = html! {
            p.soft { "A sheet has the columns level and xp_to_next or total_xp, and may have curve, reward and repeat. It changes only the curves that it names." }
            (sheet_field("curves", "curve\tlevel\txp_to_next\treward"))
            div.fields {
                (field("Curve", "name", "if the sheet names none", false))
                label { "Also replace which mini is on which curve" input type="file" name="minis.base64" accept=".xlsx,.csv,.tsv,.txt"; }
            }
        };
        let draft = || self.draft("upload", json!({}), card("Curves from a spreadsheet", fields));
        self.around(UPLOAD, only_for(Role::Designer, self.role, "Changing curves", draft))
    }

    /// As a field of the type `datetime-local` holds it. `None` unless a change that still waits is being edited.
    fn scheduled_for(&self) -> Option<String> {
        let waiting = self.change.filter(|change| self.curves.is_scheduled(change.number))?;
        Some(waiting.change.applied_at.with_millis().trim_end_matches('Z').to_owned())
    }

    fn request(&self, mut body: Value) -> Value {
        body["based_on"] = self.current.version.into();
        body["merge"] = true.into();
        body["starts_from"] = self.change.map(|change| change.number).into();
        body["replaces"] = self.change.map(|change| change.number).filter(|id| self.curves.is_scheduled(*id)).into();
        body
    }

    /// The browser keeps what is typed into it, under `name`, until it is sent or discarded.
    fn draft(&self, name: &str, body: Value, fields: Markup) -> Markup {
        let opened = self.change.map(|change| &change.change);
        let at = self.scheduled_for();
        let options = || {
            html! {
                div.card.saving {
                    label { "Note" input name="note" placeholder="why, for the list of versions" value=[opened.map(|change| &change.note)]; }
                    label { "Schedule for (UTC)" input type="datetime-local" name="at" value=[&at] required[at.is_some()]; }
                    (versions::keep_levels(opened.is_some_and(|change| change.keep_levels)))
                    button.primary { "See the effect" }
                }
            }
        };
        let name = format!("{name} {}", self.change.map_or(0, |change| change.number));
        let fields = html! {
            @if self.may_edit() {
                div.notice.plain.split data-draft=(name) hidden { p {} button type="button" data-discard { "Discard them" } }
            }
            (fields)
            (only_for(Role::Designer, self.role, "Changing curves", options))
        };
        form(ROUTE, TITLE, &self.request(body), fields)
    }
}

fn season(from: &str, until: &str, is_fixed: bool) -> Markup {
    html! {
        td { input aria-label="From" placeholder="always" readonly[is_fixed] value=(from); }
        td { input aria-label="Until" placeholder="for ever" readonly[is_fixed] value=(until); }
    }
}

/// The editor asks for it again as the cells are typed.
pub fn shape(curve: &Curve) -> Markup {
    let series = |values: Vec<i64>| [Series { class: "after", name: "XP", values }];
    html! {
        p.soft { (count(thousands(curve.top_level()), "level")) ", and " (thousands(curve.start_of(curve.top_level()))) " XP to the top." }
        (chart::steps("XP to the next level", Along::Levels, &series(curve.steps())))
        (chart::lines("Total XP to reach each level", Along::Levels, &series(preview::totals(Some(curve)))))
    }
}
