//! The versions of the curves: listing, comparing and rolling back.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use serde_json::json;

use super::{VERSIONS, link_to_change};
use crate::config::Role;
use crate::console::chart::{self, Along};
use crate::console::lists::{self, PAGE_SIZE, Pages};
use crate::console::preview;
use crate::console::widgets::{Tone, badge, card, empty, field, form, name, only_for, table, time, url};
use crate::curves::{Curve, CurveSet, CurveVersion, Curves, Level, Rule};
use crate::ops::curve::view::{EditView, ScheduledView};
use crate::ops::words::thousands;
use crate::primitives::MiniPattern;

pub const COMPARE: &str = "/console/curves/compare";
const CANCELLED_LISTED: usize = 10;

fn comparison(from: u32, to: u32) -> String {
    url(COMPARE, &[("from", &from.to_string()), ("to", &to.to_string())])
}

/// `search` is looked for in each version's author, note and changed curves.
pub fn list(curves: &Curves, search: &str, page: usize) -> Markup {
    let current = curves.versions().len() as u32;
    let described = curves.versions().iter().rev().map(|version| (version, EditView::of(curves, version).describe()));
    let found = Vec::from_iter(described.filter(|(version, changed)| {
        [&version.author, &version.note, changed]
            .iter()
            .any(|text| text.to_lowercase().contains(&search.to_lowercase()))
    }));
    let rows = html! {
        @for (version, changed) in found.iter().skip(lists::places(page).start).take(PAGE_SIZE) {
            @let number = version.version;
            tr {
                th scope="row" { (number) " " @if number == current { (badge(Tone::Good, "in force")) } }
                td { (time(version.applied_at)) }
                td { (name(&version.author)) }
                td.wide { @if number > 1 { a href=(comparison(number - 1, number)) { (changed) } } @else { (changed) } }
                td.wide { (version.note) }
                td { @if number < current { a href=(comparison(current, number)) { "Roll back to " (number) "…" } } }
            }
        }
    };
    let pages = Pages::numbered(VERSIONS, &[("search", search)], page, found.len());
    html! {
        (card("Versions", html! {
            div.split { (lists::search(VERSIONS, &[], "Search the versions", "Curve, author or note", search)) (chooser(current.max(2) - 1, current, current)) }
            (lists::list("versions", &pages, table(&["Version", "From", "By", "Changed", "Note", ""], rows)))
        }))
        (cancelled(curves))
    }
}

fn cancelled(curves: &Curves) -> Markup {
    let latest = Vec::from_iter(curves.cancelled().into_iter().rev().take(CANCELLED_LISTED).map(ScheduledView::of));
    let rows = html! {
        @for change in &latest {
            tr {
                td { (time(change.at)) }
                td { (name(&change.author)) }
                td.wide { (change.edit.describe()) }
                td.wide { (change.note) }
                td { a href=(link_to_change(change)) { "Open as a draft" } }
            }
        }
    };
    html! { @if !latest.is_empty() { (card("The latest cancelled changes", table(&["Was due", "By", "Changed", "Note", ""], rows))) } }
}

fn chooser(from: u32, to: u32, current: u32) -> Markup {
    html! {
        form.row action=(COMPARE) {
            label { "From version" input type="number" name="from" min="1" max=(current) value=(from) required; }
            label { "To version" input type="number" name="to" min="1" max=(current) value=(to) required; }
            button { "Compare" }
        }
    }
}

/// The rollback is offered only under the comparison that it would carry out.
pub fn compare([from, to]: [&CurveVersion; 2], current: u32, role: Role) -> Markup {
    let fields = html! {
        p.soft { "This makes the changes above, as a new version. No XP and no reward is taken back." }
        (field("Note", "note", "why, for the list of versions", false))
        (keep_levels(false))
        div.actions { button.primary { "See the effect" } }
    };
    let rollback =
        || form("/v1/curves/rollback", "What this changes", &json!({ "based_on": current, "to": to.version }), fields);
    let earlier = from.version.min(to.version);
    html! {
        (card(&format!("From version {} to version {}", from.version, to.version), html! {
            (chooser(from.version, to.version, current)) (differences(&from.set, &to.set))
        }))
        @if from.version == current && to.version < current {
            (card(&format!("Roll back to version {}", to.version), only_for(Role::Designer, role, "A rollback", rollback)))
        } @else if earlier < current {
            p { a href=(comparison(current, earlier)) { "See what a rollback to version " (earlier) " would change" } }
        }
    }
}

pub fn differences(old: &CurveSet, new: &CurveSet) -> Markup {
    let edit = old.edit_to(new);
    let rules = changed_rules(old, new);
    html! {
        @if old == new { (empty("No difference", "Both have the same curves, rewards and minis.")) }
        @for curve in edit.curves.keys() {
            @let pair = [old, new].map(|set| set.curves().get(curve).map(|curve| &**curve));
            h3 { "Curve " (curve) @if pair[0].is_none() { " is new" } @if pair[1].is_none() { " is removed" } }
            div.columns {
                div.tall { (table(&[">Level", ">XP to next", "Reward"], html! { @for (level, steps, rewards) in changed_levels(pair) {
                    tr { td.n { (level) } td.n { (change(steps)) } td.wide { (change(rewards)) } }
                } })) }
                (chart::lines("Total XP to reach each level", Along::Levels, &preview::before_and_after(pair.map(preview::totals))))
            }
        }
        @if !rules.is_empty() {
            h3 { "Minis" }
            div.tall { (table(&["Mini", "Curve"], html! { @for (minis, sides) in rules { tr { td { (name(minis)) } td.wide { (change(sides)) } } } })) }
        }
    }
}

/// Before and after. An empty text is no value.
type Sides = [String; 2];

pub fn changed_rules(old: &CurveSet, new: &CurveSet) -> Vec<(MiniPattern, Sides)> {
    let rules = [old, new].map(|set| BTreeMap::from_iter(set.rules().iter()));
    let sides = |minis| rules.each_ref().map(|rules| rules.get(minis).copied().map(Rule::describe).unwrap_or_default());
    let all = BTreeSet::from_iter(rules.iter().flat_map(BTreeMap::keys));
    all.into_iter().map(|minis| (minis.clone(), sides(minis))).filter(|(_, [before, after])| before != after).collect()
}

/// Those whose step or reward differs. A step that repeats is given once.
pub fn changed_levels(pair: [Option<&Curve>; 2]) -> Vec<(Level, Sides, Sides)> {
    let step = |curve: &Curve, level: Level| {
        let xp = thousands(curve.start_of(level + 1) - curve.start_of(level));
        let repeats = if curve.repeats() && level + 1 == curve.last_listed_level() { ", repeating" } else { "" };
        (level < curve.top_level()).then(|| xp + repeats)
    };
    let row = |level: Level| {
        let steps = pair.map(|curve| curve.and_then(|curve| step(curve, level)).unwrap_or_default());
        (level, steps, pair.map(|curve| curve.map_or("", |curve| curve.reward(level)).to_owned()))
    };
    let last = pair.iter().flatten().map(|curve| curve.last_listed_level()).max().unwrap_or(0);
    (1..=last).map(row).filter(|(_, steps, rewards)| steps[0] != steps[1] || rewards[0] != rewards[1]).collect()
}

fn change([before, after]: Sides) -> Markup {
    html! { @if before == after { (after) } @else { @if !before.is_empty() { del { (before) } " " } @if !after.is_empty() { ins { (after) } } } }
}

pub fn keep_levels(is_checked: bool) -> Markup {
    html! {
        label.check title="Gives whoever would lose a level the XP to keep it" {
            input type="checkbox" name="keep_levels" checked[is_checked]; "Keep levels, with a grant"
        }
    }
}
