//! `curve show` and `curve history`.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use crate::cli::app::App;
use crate::cli::backend::Backend;
use crate::cli::output::{or_dash, plain, table};
use crate::cli::rows;
use crate::cli::rows::Csv;
use crate::curves::{Curve, CurveVersion, Curves};
use crate::ops::curve::view::{CurveView, CurvesView, EditView, RuleView, ScheduledView, some_of};
use crate::primitives::CurveName;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A table, or JSON.
    Report,
    /// CSV that `curve apply` takes.
    Sheet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CurveColumn {
    Included,
    LeftOut,
}

/// The sheet of any curve but `default` names it, so that applying that sheet changes no other.
pub fn one(app: &App<impl Backend>, version: &CurveVersion, name: Option<CurveName>, layout: Layout) -> Result<()> {
    let wanted = name.clone().unwrap_or(CurveName::DEFAULT).as_str().to_lowercase();
    let curves = version.set.curves();
    let missing =
        || format!("there is no curve {wanted} in version {}, only {}", version.version, some_of(curves.keys()));
    let (name, curve) = curves.iter().find(|(name, _)| name.as_str().to_lowercase() == wanted).with_context(missing)?;
    if layout == Layout::Sheet {
        let column = if *name == CurveName::DEFAULT { CurveColumn::LeftOut } else { CurveColumn::Included };
        return sheet(app, &[(name, curve)], column);
    }
    app.out.report(&CurveView::of(version, name), || format!("{}\n{}", title(version), describe(name, curve)))
}

pub fn all(app: &App<impl Backend>, version: &CurveVersion, layout: Layout) -> Result<()> {
    let curves: Vec<(&CurveName, &Curve)> = version.set.curves().iter().map(|(name, curve)| (name, &**curve)).collect();
    if layout == Layout::Sheet {
        return sheet(app, &curves, CurveColumn::Included);
    }
    app.out.report(&CurvesView::of(version, None), || {
        curves.iter().fold(title(version), |text, (name, curve)| format!("{text}\n\n{}", describe(name, curve)))
    })
}

pub fn rules(app: &App<impl Backend>, version: &CurveVersion, layout: Layout) -> Result<()> {
    let rules = RuleView::all(version.set.rules());
    let mut rows: Vec<[String; 2]> = rules.iter().map(|rule| [rule.mini.to_string(), rule.curve.to_string()]).collect();
    if rows.iter().all(|[minis, _]| minis != "*") {
        rows.push(["*".to_owned(), CurveName::DEFAULT.to_string()]);
    }
    if layout == Layout::Sheet {
        let mut sheet = Csv::new(app.out.stdout(), &["mini", "curve"])?;
        rows.iter().try_for_each(|row| sheet.row(row.iter().map(|text| rows::inert(text))))?;
        return sheet.finish();
    }
    let json = json!({ "version": version.version, "minis": rules });
    app.out.report(&json, || format!("{}\n{}", title(version), table(["mini", "curve"], rows)))
}

fn title(CurveVersion { version, author, note, applied_at, .. }: &CurveVersion) -> String {
    plain(&format!("version {version}, by {author} at {applied_at}: {note}"))
}

/// Each level with its step. The top level has no step, and a row only if it has a reward.
fn levels(curve: &Curve) -> impl Iterator<Item = (u32, Option<i64>)> {
    let top = (!curve.reward(curve.top_level()).is_empty()).then_some(None);
    (1..).zip(curve.steps().into_iter().map(Some).chain(top))
}

fn describe(name: &CurveName, curve: &Curve) -> String {
    let row = |(level, step): (u32, Option<i64>)| {
        [level.to_string(), or_dash(step), curve.start_of(level).to_string(), curve.reward(level).to_owned()]
    };
    let reward = if curve.rewards().is_empty() { "" } else { "reward" };
    let levels = table([">level", ">XP to next", ">starts at", reward], levels(curve).map(row));
    format!("{levels}\nthe top level is {}, on curve {}", curve.top_level(), plain(name.as_str()))
}

fn sheet(app: &App<impl Backend>, curves: &[(&CurveName, &Curve)], curve_column: CurveColumn) -> Result<()> {
    let with_rewards = curves.iter().any(|(_, curve)| !curve.rewards().is_empty());
    let columns = usize::from(curve_column == CurveColumn::LeftOut)..3 + usize::from(with_rewards);
    let mut sheet = Csv::new(app.out.stdout(), &["curve", "level", "xp_to_next", "reward"][columns.clone()])?;
    for (name, curve) in curves {
        for (level, step) in levels(curve) {
            let step = step.map(|step| step.to_string()).unwrap_or_default();
            // A reward may have several lines, and has no other control characters.
            let row = [rows::inert(name.as_str()), level.to_string(), step, rows::no_formula(curve.reward(level))];
            sheet.row(&row[columns.clone()])?;
        }
    }
    sheet.finish()
}

pub fn history(app: &App<impl Backend>, curves: &Curves) -> Result<()> {
    #[derive(Serialize)]
    struct Version {
        #[serde(flatten)]
        default_curve: Option<CurveView>,
        #[serde(flatten)]
        edit: EditView,
    }
    let edit = |version: &CurveVersion| EditView::of(curves, version);
    let view = |version| Version { default_curve: CurveView::of(version, &CurveName::DEFAULT), edit: edit(version) };
    let versions = Vec::from_iter(curves.versions().iter().map(view));
    let scheduled = ScheduledView::of(curves);
    app.out.report(&json!({ "versions": versions, "scheduled": scheduled }), || {
        let row = |version: &CurveVersion| {
            let CurveVersion { version: number, author, note, applied_at, .. } = version;
            [number.to_string(), applied_at.to_string(), author.clone(), edit(version).describe(), note.clone()]
        };
        let versions = table([">version", "applied", "author", "changed", "note"], curves.versions().iter().map(row));
        scheduled.iter().fold(versions, |text, scheduled| format!("{text}\n{}", describe_scheduled(scheduled)))
    })
}

pub fn describe_scheduled(ScheduledView { at, author, note, keep_levels, edit }: &ScheduledView) -> String {
    let keeps = if *keep_levels { ", keeping levels" } else { "" };
    let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
    plain(&format!("scheduled for {at} by {author}{note}: a change of {}{keeps}", edit.describe()))
}
