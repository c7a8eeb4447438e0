//! A preview as one page that needs no script and no network.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::{self, Series, thousands};
use super::report::{CurveReport, Report, figures};
use crate::ledger::{Curve, CurveSet, Impact, Level};

const STYLE: &str = "
:root { color-scheme: light dark; --ink: #1d2330; --soft: #5b6474; --rule: #e1e5ec; --card: #f1f3f7; --before: #8a94a6; --after: #2563eb }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #a0a8b8; --rule: #333a47; --card: #212631; --after: #6ea0ff } }
body { font: 16px/1.5 system-ui, sans-serif; color: var(--ink); max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1, h2 { overflow-wrap: anywhere; margin-bottom: 0 }
h2 { margin-top: 2.5rem; padding-top: 1rem; border-top: 1px solid var(--rule) }
h3 { font-size: 1rem; margin: 0 }
p { margin-top: .25rem; color: var(--soft) }
.note { color: inherit; border-left: 4px solid #d97706; padding: .25rem .75rem; overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: .75rem }
dl div { display: flex; flex-direction: column-reverse; justify-content: start; background: var(--card); border-radius: .5rem; padding: .75rem }
dd { margin: 0; font-size: 1.6rem; font-weight: 600 }
dt { font-size: .85rem }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1.5rem; margin: 1.5rem 0 1rem }
figure { margin: 0 }
svg { width: 100%; height: auto; font-size: 12px }
svg text { fill: var(--soft) }
svg line { stroke: var(--rule) }
svg path { stroke: currentColor; stroke-width: 2; stroke-linejoin: round; fill: none }
svg path.area { stroke-width: 1.25; fill: currentColor; fill-opacity: .2 }
.before { color: var(--before) }
.after { color: var(--after) }
.key { font-size: .85rem; margin-right: 1rem }
summary { cursor: pointer; color: var(--soft) }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: .2rem .8rem; border-bottom: 1px solid var(--rule) }";

/// `file` is the sheet of the change, if there is one.
pub fn render(file: Option<&str>, report: &Report, old: &CurveSet, new: &CurveSet) -> String {
    let title = file.map_or("How minis are spread today".to_owned(), |file| format!("What {file} would do"));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            style { (PreEscaped(STYLE)) }
            h1 { (title) }
            p { (report.basis(thousands)) }
            @if let Some(unmatched) = report.unmatched() { p.note { (unmatched) } }
            @if report.is_a_change { (cards(&report.all)) }
            @for curve in report.curves_of_note() {
                (section(report, curve, [old, new].map(|set| set.curves().get(&curve.name).map(|curve| &**curve))))
            }
        }
    };
    page.into_string()
}

fn cards(impact: &Impact) -> Markup {
    html! { dl { @for (what, figure) in figures(impact) { div { dt { (what) } dd { (thousands(figure)) } } } } }
}

/// `curves` are the old one of this name and the new.
fn section(report: &Report, CurveReport { name, impact, .. }: &CurveReport, curves: [Option<&Curve>; 2]) -> Markup {
    let highest_held = impact.levels.keys().next_back().copied().unwrap_or(1);
    let spread = |level: Level| impact.levels.get(&level).copied().unwrap_or_default();
    let minis = [
        (1..=highest_held).map(|level| spread(level).before).collect(),
        (1..=highest_held).map(|level| spread(level).after).collect(),
    ];
    let starts = |curve: &Curve| (1..=curve.top_level()).map(|level| curve.start_of(level).unsigned_abs()).collect();
    let pair = |[before, after]: [Vec<u64>; 2]| match report.is_a_change {
        true => vec![
            Series { class: "before", name: "before", values: before },
            Series { class: "after", name: "after", values: after },
        ],
        false => vec![Series { class: "after", name: "today", values: after }],
    };
    let (minis, totals) = (pair(minis), pair(curves.map(|curve| curve.map(starts).unwrap_or_default())));
    let columns =
        || minis.iter().map(|series| ("minis", series)).chain(totals.iter().map(|series| ("total XP", series)));
    html! {
        h2 { "Curve " (name) }
        p {
            (thousands(impact.minis)) " minis"
            @if impact.moved > 0 { ", of which " (thousands(impact.moved)) " come from other curves" }
        }
        @if report.is_a_change && report.curves.len() > 1 { (cards(impact)) }
        div.charts {
            (chart::steps("Minis at each level", &minis))
            (chart::lines("Total XP to reach each level", &totals))
        }
        details {
            summary { "As a table" }
            table {
                tr { th { "level" } @for (what, series) in columns() { th { (what) " " (series.name) } } }
                @for index in 0..columns().map(|(_, series)| series.values.len()).max().unwrap_or(0) {
                    tr {
                        th { (thousands(index as u64 + 1)) }
                        @for (_, series) in columns() { td { (series.values.get(index).map_or("-".into(), |value| thousands(*value))) } }
                    }
                }
            }
        }
    }
}
