//! Charts in SVG of one value for each level or date. Their size does not depend on the number of values.

use std::fmt::Write;

use maud::{Markup, html};

use crate::ops::words::thousands;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 270.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 38.0;
const RIGHT: f64 = WIDTH - 14.0;
const DIGIT_WIDTH: f64 = 7.0;

pub struct Series {
    pub class: &'static str,
    pub name: &'static str,
    /// From level 1, or the first date.
    pub values: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Along<'a> {
    Levels,
    /// One for each value.
    Dates(&'a [String]),
}

/// Each value as a column.
pub fn steps(title: &str, along: Along<'_>, all: &[Series]) -> Markup {
    chart(title, along, all, " area", |axes, values| {
        let mut path = format!("M{:.1} {BOTTOM}", axes.x(0.5));
        for (level, value) in (1..).zip(values) {
            write!(path, "V{:.1}H{:.1}", axes.y(*value), axes.x(f64::from(level) + 0.5)).ok();
        }
        path + &format!("V{BOTTOM}")
    })
}

pub fn lines(title: &str, along: Along<'_>, all: &[Series]) -> Markup {
    chart(title, along, all, "", |axes, values| {
        let points =
            (1..).zip(values).map(|(level, value)| format!("{:.1} {:.1}", axes.x(f64::from(level)), axes.y(*value)));
        // The step of no length makes a single value show as a dot.
        format!("M{}h0", points.collect::<Vec<_>>().join("L"))
    })
}

struct Axes {
    levels: u64,
    most: u64,
    left: f64,
}

impl Axes {
    fn x(&self, level: f64) -> f64 {
        self.left + (RIGHT - self.left) * (level - 0.5) / self.levels as f64
    }

    fn y(&self, value: u64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * value as f64 / self.most as f64
    }
}

fn chart(title: &str, along: Along<'_>, all: &[Series], class: &str, path: impl Fn(&Axes, &[u64]) -> String) -> Markup {
    let levels = all.iter().map(|series| series.values.len() as u64).fold(1, u64::max);
    let highest = all.iter().flat_map(|series| &series.values).copied().fold(1, u64::max);
    let value_step = round_step(highest, 5);
    let labels: Vec<(u64, String)> = match along {
        Along::Levels => {
            let labelled = (1..=levels).filter(|level| *level == 1 || level % round_step(levels, 10) == 0);
            labelled.map(|level| (level, thousands(level))).collect()
        }
        Along::Dates(dates) => {
            let step = dates.len().div_ceil(5).max(1);
            (1..).zip(dates.iter().cloned()).take(dates.len() - step / 3).skip(step / 2).step_by(step).collect()
        }
    };
    let most = highest.next_multiple_of(value_step);
    let axes = Axes { levels, most, left: 10.0 + DIGIT_WIDTH * thousands(most).len() as f64 };
    let at = |place: f64| format!("{place:.1}");
    html! {
        figure {
            figcaption {
                h3 { (title) }
                @for series in all.iter().filter(|_| all.len() > 1) { span class={ "key " (series.class) } { "■ " (series.name) } }
            }
            svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
                @for value in (0..=most).step_by(value_step as usize) {
                    line x1=(axes.left) x2=(RIGHT) y1=(at(axes.y(value))) y2=(at(axes.y(value))) {}
                    text x=(axes.left - 6.0) y=(at(axes.y(value) + 4.0)) text-anchor="end" { (thousands(value)) }
                }
                @for (place, label) in labels {
                    text x=(at(axes.x(place as f64))) y=(BOTTOM + 16.0) text-anchor="middle" { (label) }
                }
                @if let Along::Levels = along {
                    text x=(at(axes.left.midpoint(RIGHT))) y=(HEIGHT - 4.0) text-anchor="middle" { "level" }
                }
                @for series in all.iter().filter(|series| !series.values.is_empty()) {
                    path class={ (series.class) (class) } d=(path(&axes, &series.values)) {}
                }
            }
        }
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that covers `range` in this many steps.
fn round_step(range: u64, steps: u64) -> u64 {
    let mut round = (0..19).flat_map(|zeros| [1, 2, 5].map(|digit| digit * 10_u64.pow(zeros)));
    round.find(|step| step.saturating_mul(steps) >= range).unwrap_or(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_of_500_levels_has_a_dozen_round_labels_on_an_axis() {
        let series = Series { class: "after", name: "today", values: (0..500).map(|level| level * 2469).collect() };
        let svg = lines("totals", Along::Levels, &[series]).into_string();
        let labels: Vec<&str> = svg.split("</text>").filter_map(|part| part.rsplit('>').next()).collect();
        assert_eq!(labels.join(" "), "0 500,000 1,000,000 1,500,000 1 50 100 150 200 250 300 350 400 450 500 level ");
    }
}
