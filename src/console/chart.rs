//! Charts in SVG of one value for each level, date or time. `scripts/charts.js` shows the values under the pointer.

use std::fmt::Write;

use maud::{Markup, html};
use serde_json::json;

use crate::ops::words::thousands;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 240.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 38.0;
const RIGHT: f64 = WIDTH - 14.0;
const DIGIT_WIDTH: f64 = 7.5;

pub struct Series<'a> {
    pub class: &'static str,
    pub name: &'a str,
    /// From level 1, or the first label.
    pub values: Vec<i64>,
}

#[derive(Clone, Copy)]
pub enum Along<'a> {
    Levels,
    /// One for each value.
    Labels(&'a [String]),
}

/// Each value as a column.
pub fn steps(title: &str, along: Along<'_>, all: &[Series<'_>]) -> Markup {
    chart(title, along, all, " area", |axes, values| {
        let mut path = format!("M{:.1} {:.1}", axes.x(0.5), axes.y(0));
        for (place, value) in (1..).zip(values) {
            write!(path, "V{:.1}H{:.1}", axes.y(*value), axes.x(f64::from(place) + 0.5)).ok();
        }
        path + &format!("V{:.1}", axes.y(0))
    })
}

pub fn lines(title: &str, along: Along<'_>, all: &[Series<'_>]) -> Markup {
    chart(title, along, all, "", |axes, values| {
        let points =
            (1..).zip(values).map(|(place, value)| format!("{:.1} {:.1}", axes.x(f64::from(place)), axes.y(*value)));
        // The step of no length makes a single value show as a dot.
        format!("M{}h0", points.collect::<Vec<_>>().join("L"))
    })
}

struct Axes {
    places: i128,
    /// The values that have a line, from the bottom to the top.
    least: i128,
    most: i128,
    step: i128,
    left: f64,
}

impl Axes {
    fn around(all: &[Series<'_>]) -> Self {
        let values = || all.iter().flat_map(|series| &series.values).map(|value| i128::from(*value));
        let lowest = values().fold(0, i128::min);
        let highest = values().fold(1, i128::max);
        let step = round_step(highest - lowest, 5);
        let least = lowest.div_euclid(step) * step;
        let most = (highest + step - 1) / step * step;
        let digits = thousands(most).len().max(thousands(least).len());
        let places = all.iter().map(|series| series.values.len() as i128).fold(1, i128::max);
        Self { places, least, most, step, left: 10.0 + DIGIT_WIDTH * digits as f64 }
    }

    fn x(&self, place: f64) -> f64 {
        self.left + (RIGHT - self.left) * (place - 0.5) / self.places as f64
    }

    fn y(&self, value: impl Into<i128>) -> f64 {
        BOTTOM - (BOTTOM - TOP) * (value.into() - self.least) as f64 / (self.most - self.least) as f64
    }

    /// The places that are labelled.
    fn ticks(&self, along: Along<'_>) -> Vec<(i128, String)> {
        match along {
            Along::Levels => {
                let step = round_step(self.places, 10);
                let labelled = (1..=self.places).filter(|level| *level == 1 || level % step == 0);
                labelled.map(|level| (level, thousands(level))).collect()
            }
            Along::Labels(labels) => {
                let step = labels.len().div_ceil(5).max(1);
                (1..).zip(labels.iter().cloned()).take(labels.len() - step / 3).skip(step / 2).step_by(step).collect()
            }
        }
    }
}

fn chart(
    title: &str,
    along: Along<'_>,
    all: &[Series<'_>],
    class: &str,
    path: impl Fn(&Axes, &[i64]) -> String,
) -> Markup {
    let axes = Axes::around(all);
    let at = |place: f64| format!("{place:.1}");
    let labels = if let Along::Labels(labels) = along { Some(labels) } else { None };
    let series = Vec::from_iter(all.iter().map(|series| json!({ "name": series.name, "values": series.values })));
    let points = json!({ "left": axes.left, "right": RIGHT, "labels": labels, "series": series });
    html! {
        figure data-chart=(points.to_string()) tabindex="0" aria-label=(title) {
            figcaption {
                h3 { (title) }
                @for series in all.iter().filter(|_| all.len() > 1) { span class={ "key " (series.class) } { "■ " (series.name) } }
            }
            svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } aria-hidden="true" {
                @for value in (0..=(axes.most - axes.least) / axes.step).map(|line| axes.least + line * axes.step) {
                    line x1=(axes.left) x2=(RIGHT) y1=(at(axes.y(value))) y2=(at(axes.y(value))) {}
                    text x=(axes.left - 6.0) y=(at(axes.y(value) + 4.0)) text-anchor="end" { (thousands(value)) }
                }
                @for (place, label) in axes.ticks(along) {
                    text x=(at(axes.x(place as f64))) y=(BOTTOM + 16.0) text-anchor="middle" { (label) }
                }
                @if let Along::Levels = along {
                    text x=(at(axes.left.midpoint(RIGHT))) y=(HEIGHT - 4.0) text-anchor="middle" { "level" }
                }
                @for series in all.iter().filter(|series| !series.values.is_empty()) {
                    path class={ (series.class) (class) } d=(path(&axes, &series.values)) {}
                }
                line.cursor y1=(TOP) y2=(BOTTOM) {}
            }
            output {}
        }
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that covers `range` in this many steps.
fn round_step(range: i128, steps: i128) -> i128 {
    let mut round = (0..20).flat_map(|zeros| [1, 2, 5].map(|digit| digit * 10_i128.pow(zeros)));
    round.find(|step| step * steps >= range).unwrap_or(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: Vec<i64>) -> String {
        let svg = lines("totals", Along::Levels, &[Series { class: "after", name: "today", values }]).into_string();
        Vec::from_iter(svg.split("</text>").filter_map(|part| part.rsplit('>').next())).join(" ")
    }

    #[test]
    fn a_chart_of_500_levels_has_a_dozen_round_labels_on_an_axis() {
        let wanted = "0 500,000 1,000,000 1,500,000 1 50 100 150 200 250 300 350 400 450 500 level ";
        assert_eq!(labels((0..500).map(|level| level * 2469).collect()), wanted);
    }

    #[test]
    fn the_axis_reaches_below_zero_for_xp_that_was_taken_back() {
        assert_eq!(labels(vec![30, -15]), "-20 -10 0 10 20 30 1 2 level ");
        assert!(labels(vec![i64::MIN, i64::MAX]).starts_with("-10,000,000,000,000,000,000 "));
    }
}
