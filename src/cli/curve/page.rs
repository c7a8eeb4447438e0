//! A preview as one page that needs no script and no network.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::report::Report;
use crate::ledger::{Curve, Level};

const STYLE: &str = "
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2330; background: #fff; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { overflow-wrap: anywhere; margin-bottom: 0 }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: .75rem }
dl div { display: flex; flex-direction: column-reverse; justify-content: start; background: #f1f3f7; border-radius: .5rem; padding: .75rem }
dd { margin: 0; font-size: 1.6rem; font-weight: 600 }
dt { font-size: .85rem }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: .2rem .6rem; border-bottom: 1px solid #e1e5ec; white-space: nowrap }
td:last-child { width: 70% }
.bar { height: .55rem; margin: 2px 0; border-radius: 2px; print-color-adjust: exact }
th .bar { display: inline-block; width: 1rem; margin: 0 .3rem }
.before { background: #98a2b3 }
.after { background: #2563eb }";

pub fn render(file: &str, report: &Report, old: &Curve, new: &Curve) -> String {
    let spread = report.preview.levels.iter().map(|(level, minis)| (*level, [minis.before, minis.after].map(Some)));
    let total =
        |curve: &Curve, level: Level| (level <= curve.level(i64::MAX)).then(|| curve.start_of(level).unsigned_abs());
    let totals =
        (2..=old.level(i64::MAX).max(new.level(i64::MAX))).map(|level| (level, [total(old, level), total(new, level)]));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "Curve preview: " (file) }
            style { (PreEscaped(STYLE)) }
            h1 { "What " (file) " would do" }
            p { (report.basis()) }
            dl { @for (what, figure) in report.figures() { div { dt { (what) } dd { (figure) } } } }
            h2 { "Minis at each level" }
            (chart(&spread.collect::<Vec<_>>()))
            h2 { "Total XP to reach each level" }
            (chart(&totals.collect::<Vec<_>>()))
        }
    };
    page.into_string()
}

/// A table with a pair of bars in each row.
fn chart(rows: &[(Level, [Option<u64>; 2])]) -> Markup {
    const SERIES: [&str; 2] = ["before", "after"];
    let most = rows.iter().flat_map(|(_, pair)| pair.iter().flatten()).copied().fold(1, u64::max);
    html! {
        table {
            tr { th { "level" } @for name in SERIES { th { span class={ "bar " (name) } {} (name) } } th {} }
            @for (level, pair) in rows {
                tr {
                    th { (level) }
                    @for value in pair { td { @if let Some(value) = value { (value) } @else { "-" } } }
                    td { @for (name, value) in SERIES.iter().zip(pair) {
                        div class={ "bar " (name) } style=(format!("width: {:.1}%", value.unwrap_or(0) as f64 * 100.0 / most as f64)) {}
                    } }
                }
            }
        }
    }
}
