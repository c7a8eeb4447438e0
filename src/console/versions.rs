//! The versions of the curves: listing, comparing and rolling back.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use serde_json::json;

use super::chart::Along;
use super::widgets::{Tone, badge, card, empty, field, form, only_for, table, time, url};
use super::{chart, preview};
use crate::config::Role;
use crate::curves::{Curve, CurveSet, CurveVersion, Level};
use crate::ops::curve::view::PastVersion;
use crate::ops::words::thousands;

pub const PATH: &str = "/console/curves/versions";
pub const COMPARE: &str = "/console/curves/compare";

/// `versions` are oldest first.
pub fn list(versions: &[PastVersion]) -> Markup {
    let current = versions.len() as u32;
    let compare = |from: u32, to: u32| url(COMPARE, &[("from", &from.to_string()), ("to", &to.to_string())]);
    let rows = html! {
        @for PastVersion { version, edit } in versions.iter().rev() {
            @let number = version.version;
            tr {
                th scope="row" { (number) " " @if number == current { (badge(Tone::Good, "in force")) } }
                td { (time(version.applied_at)) }
                td { (version.author) }
                td.wide { @if number > 1 { a href=(compare(number - 1, number)) { (edit.describe()) } } @else { (edit.describe()) } }
                td.wide { (version.note) }
                td { @if number < current { a href=(compare(current, number)) { "Roll back to " (number) "…" } } }
            }
        }
    };
    card(
        "Versions",
        html! { (table(&["Version", "From", "By", "Changed", "Note", ""], rows)) (chooser(current.max(2) - 1, current, current)) },
    )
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

pub fn compare([from, to]: [&CurveVersion; 2], current: u32, role: Role) -> Markup {
    let fields = html! {
        p.soft { "Every curve and assignment of that version comes back, as a new version. No XP and no reward is taken back." }
        (field("Note", "note", "why, for the list of versions", false))
        (keep_levels())
        div.actions { button.primary { "See the effect" } }
    };
    let rollback = || {
        form("/v1/curves/rollback", "The effect on players", &json!({ "based_on": current, "to": to.version }), fields)
    };
    html! {
        (card(&format!("From version {} to version {}", from.version, to.version), html! {
            (chooser(from.version, to.version, current)) (differences(&from.set, &to.set))
        }))
        @if to.version < current {
            (card(&format!("Roll back to version {}", to.version), only_for(Role::Designer, role, "A rollback", rollback)))
        }
    }
}

pub fn differences(old: &CurveSet, new: &CurveSet) -> Markup {
    let edit = old.edit_to(new);
    let rules = [old, new].map(|set| BTreeMap::from_iter(set.rules().iter()));
    let moved = BTreeSet::from_iter(
        rules.iter().flat_map(BTreeMap::keys).filter(|minis| rules[0].get(minis) != rules[1].get(minis)),
    );
    html! {
        @if old == new { (empty("No difference", "Both have the same curves, rewards and minis.")) }
        @for name in edit.curves.keys() {
            @let pair = [old, new].map(|set| set.curves().get(name).map(|curve| &**curve));
            h3 { "Curve " (name) @if pair[0].is_none() { " is new" } @if pair[1].is_none() { " is removed" } }
            div.columns {
                (chart::lines("Total XP to reach each level", Along::Levels, &preview::before_and_after(pair.map(preview::totals))))
                div.tall { (levels(pair)) }
            }
        }
        @if !moved.is_empty() {
            h3 { "Minis" }
            (table(&["Mini", "Curve"], html! { @for minis in moved {
                tr { td { (minis) } td { (change([0, 1].map(|side| rules[side].get(minis).map(|rule| rule.describe()).unwrap_or_default()))) } }
            } }))
        }
    }
}

/// Those whose step or reward differs.
fn levels(pair: [Option<&Curve>; 2]) -> Markup {
    let step = |curve: &Curve, level: Level| {
        (level < curve.top_level()).then(|| thousands(curve.start_of(level + 1) - curve.start_of(level)))
    };
    let rows = html! {
        @for level in 1..=pair.iter().flatten().map(|curve| curve.top_level()).max().unwrap_or(0) {
            @let steps = pair.map(|curve| curve.and_then(|curve| step(curve, level)).unwrap_or_default());
            @let rewards = pair.map(|curve| curve.map_or("", |curve| curve.reward(level)).to_owned());
            @if steps[0] != steps[1] || rewards[0] != rewards[1] { tr { td.n { (level) } td.n { (change(steps)) } td { (change(rewards)) } } }
        }
    };
    table(&[">Level", ">XP to next", "Reward"], rows)
}

fn change([before, after]: [String; 2]) -> Markup {
    html! { @if before == after { (after) } @else { @if !before.is_empty() { del { (before) } " " } @if !after.is_empty() { ins { (after) } } } }
}

pub fn keep_levels() -> Markup {
    html! { label.check { input type="checkbox" name="keep_levels"; "Keep levels: give whoever would lose one the XP to keep it" } }
}
