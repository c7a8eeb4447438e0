//! What a change of curves would do to the players, in the console or as a page of its own.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::{Along, Series};
use super::widgets::{Tone, notice, table, tiles};
use super::{STYLE, chart};
use crate::curves::{Curve, CurveSet, Level};
use crate::ops::curve::effect::{CurveEffect, EffectOnCurve};
use crate::ops::curve::impact::Impact;
use crate::ops::words::{count, thousands};

/// A page that needs no script and no network. `file` is the sheet of the change, if there is one.
pub fn standalone(file: Option<&str>, report: &CurveEffect, old: &CurveSet, new: &CurveSet) -> String {
    let title = file.map_or("How minis are spread today".to_owned(), |file| format!("What {file} would do"));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            style { (PreEscaped(STYLE)) }
            main { h1 { (title) } (outcome(report)) (spreads(report, old, new)) }
        }
    };
    page.into_string()
}

pub fn outcome(report: &CurveEffect) -> Markup {
    html! {
        @if let Some(unmatched) = report.unmatched() { (notice(Tone::Warn, html! { (unmatched) })) }
        @if report.is_a_change { (figures(&report.all)) }
        p.soft {
            (report.basis(thousands))
            @if report.all.level_ups > 0 && report.is_a_change { " The rewards of the level-ups are paid, and a rollback alone takes none back." }
        }
        @if let Some(unnamed) = report.unnamed() { p.soft { (unnamed) } }
    }
}

pub fn spreads(report: &CurveEffect, old: &CurveSet, new: &CurveSet) -> Markup {
    html! {
        @for curve in report.curves_of_note() {
            (section(report, curve, [old, new].map(|set| set.curves().get(&curve.name).map(|curve| &**curve))))
        }
    }
}

fn figures(impact: &Impact) -> Markup {
    let grant = [
        ("minis that the grant helps", thousands(impact.kept_by_grant)),
        ("XP in the grant", thousands(impact.keep_levels_xp)),
    ];
    let levels = [
        ("minis that gain levels", thousands(impact.gain)),
        ("minis that keep their level", thousands(impact.keep)),
        ("minis that lose levels", thousands(impact.lose)),
        ("level-ups to announce", thousands(impact.level_ups)),
    ];
    let could_keep =
        (impact.keep_levels_xp > 0).then(|| ("XP that would keep levels", thousands(impact.keep_levels_xp)));
    let keeping = if impact.kept_by_grant > 0 { grant.into() } else { Vec::from_iter(could_keep) };
    tiles(levels.into_iter().chain(keeping))
}

/// The total at which each level starts.
pub fn totals(curve: Option<&Curve>) -> Vec<i64> {
    curve.iter().flat_map(|curve| (1..=curve.top_level()).map(|level| curve.start_of(level))).collect()
}

pub fn before_and_after([before, after]: [Vec<i64>; 2]) -> Vec<Series<'static>> {
    vec![
        Series { class: "before", name: "before", values: before },
        Series { class: "after", name: "after", values: after },
    ]
}

/// `curves` are the old one of this name and the new.
fn section(
    report: &CurveEffect,
    EffectOnCurve { name, impact, .. }: &EffectOnCurve,
    curves: [Option<&Curve>; 2],
) -> Markup {
    let highest_held = impact.levels.keys().next_back().copied().unwrap_or(1);
    let spread = |level: Level| impact.levels.get(&level).copied().unwrap_or_default();
    let minis = [
        (1..=highest_held).map(|level| spread(level).before.cast_signed()).collect(),
        (1..=highest_held).map(|level| spread(level).after.cast_signed()).collect(),
    ];
    let pair = |[before, after]: [Vec<i64>; 2]| match report.is_a_change {
        true => before_and_after([before, after]),
        false => vec![Series { class: "after", name: "today", values: after }],
    };
    let minis = pair(minis);
    let totals = pair(curves.map(totals));
    let columns =
        || minis.iter().map(|series| ("minis", series)).chain(totals.iter().map(|series| ("total XP", series)));
    let headers = columns().map(|(what, series)| format!(">{what} {}", series.name));
    let headers: Vec<String> = [">level".to_owned()].into_iter().chain(headers).collect();
    html! {
        section.card {
            h2 { "Curve " (name) }
            p.soft {
                (count(thousands(impact.minis), "mini"))
                @if impact.moved > 0 { ", with " (thousands(impact.moved)) " from other curves" }
            }
            @if report.is_a_change && report.curves_of_note().count() > 1 { (figures(impact)) }
            div.columns {
                (chart::steps("Minis at each level", Along::Levels, &minis))
                (chart::lines("Total XP to reach each level", Along::Levels, &totals))
            }
            details {
                summary { "As a table" }
                (table(&headers, html! {
                    @for index in 0..columns().map(|(_, series)| series.values.len()).max().unwrap_or(0) {
                        tr {
                            td.n { (thousands(index + 1)) }
                            @for (_, series) in columns() { td.n { (series.values.get(index).map_or("-".into(), |value| thousands(*value))) } }
                        }
                    }
                }))
            }
        }
    }
}
