//! What the dialog says of a change of curves, before it is made and after.

use maud::{Markup, html};
use serde_json::json;

use super::{link_to_change, scheduled, versions};
use crate::console::widgets::{Tone, capitalized, confirm, done, name, notice, table, time, warnings};
use crate::console::{LEVEL_UPS, grants, level_ups, preview};
use crate::curves::{Clash, Curve, CurveSet};
use crate::ops::curve::change::{ChangePlan, Changed};
use crate::ops::curve::effect::CurveEffect;
use crate::ops::curve::view::ScheduledView;
use crate::ops::words::{count, thousands};
use crate::primitives::Time;

/// A dry run of a change. `remarks` are about its sheets.
pub fn proposal(plan: &ChangePlan, remarks: &[String]) -> Markup {
    let old = &plan.current.set;
    let label = if plan.at.is_some() { "Schedule this change" } else { "Apply now" };
    html! {
        @if let Some(effect) = &plan.effect {
            (summary(old, &plan.new, effect))
            (warnings(remarks))
            @if effect.all.lose > 0 {
                (notice(Tone::Warn, html! {
                    "Levels will fall for " (count(thousands(effect.all.lose), "mini"))
                    @if plan.keep_levels { " all the same, because their curve will end below their level." }
                    @else { ". To spare players that, go back and choose to keep levels." }
                }))
            }
            @for id in &plan.grants_that_stay {
                (notice(Tone::Warn, html! { "The XP of the grant " (grants::link(id.as_str())) " stays. To take it back, undo that grant first." }))
            }
            (preview::outcome(effect))
            (versions::differences(old, &plan.new))
            details { summary { "How the minis would be spread" } div.stack { (preview::spreads(effect, old, &plan.new)) } }
            (confirm(label, Tone::Plain, &json!({})))
        } @else {
            (notice(Tone::Plain, html! { "This changes nothing: the curves are like this already." }))
            (warnings(remarks))
            @if plan.keep_levels && plan.owes_a_grant() && plan.at.is_none() { (confirm("Send the grant that this version owes", Tone::Plain, &json!({}))) }
        }
    }
}

fn summary(old: &CurveSet, new: &CurveSet, effect: &CurveEffect) -> Markup {
    let edit = old.edit_to(new);
    let about = if effect.estimate { "About " } else { "" };
    html! {
        ul.changes {
            @for (curve, after) in &edit.curves {
                li { "The curve " strong { (name(curve)) } " " (of_a_curve(old.curves().get(curve).map(|it| &**it), after.as_deref())) "." }
            }
            @if edit.rules.is_some() { li { "The assignment changes in " (count(thousands(versions::changed_rules(old, new).len()), "rule")) "." } }
            @for curve in effect.curves.iter().filter(|curve| curve.impact.moved > 0) {
                li { (about) strong { (count(thousands(curve.impact.moved), "mini")) } " will move to the curve " strong { (name(&curve.name)) } "." }
            }
        }
    }
}

fn of_a_curve(before: Option<&Curve>, after: Option<&Curve>) -> String {
    let top = |curve: &Curve| thousands(curve.top_level());
    match (before, after) {
        (_, None) => "is removed".into(),
        (None, Some(after)) => format!("is new, with {}", count(top(after), "level")),
        (Some(before), Some(after)) if before.top_level() != after.top_level() => {
            format!("will end at level {}, and not at {}", top(after), top(before))
        }
        _ => format!("changes at {}", count(thousands(versions::changed_levels([before, after]).len()), "level")),
    }
}

/// `version` is the one in force, which `author` made.
pub fn clashes(clashes: &[Clash], version: u32, author: &str) -> Markup {
    let cell = |text: &str| html! { td.wide { @if text.is_empty() { span.soft { "none" } } @else { (text) } } };
    let rows = html! {
        @for clash in clashes { tr { td.wide { (capitalized(&clash.cell.to_string())) } (cell(&clash.was)) (cell(&clash.theirs)) (cell(&clash.ours)) } }
    };
    html! {
        (table(&["Cell", "It was", &format!("Now, in the version of {author}"), "Yours"], rows))
        p.soft { "All other changes, yours and theirs, are kept. To take one of their values, go back and type it." }
        footer.actions {
            button data-close { "Go back" }
            button.primary data-amend=(json!({ "overwrite_version": version }).to_string()) { "Use mine, and see the effect" }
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
        None => cancelled(None),
    }
}

pub fn cancelled(change: Option<&ScheduledView>) -> Markup {
    done(html! {
        @if let Some(change) = change {
            "The change is cancelled. It is kept under Versions, and you can " a href=(link_to_change(change)) { "open it as a draft" } "."
        } @else {
            "That change is no longer scheduled. It has taken effect, or was cancelled."
        }
    })
}
