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
    let wanted = name.unwrap_or(CurveName::DEFAULT);
    let curves = version.set.curves();
    let missing =
        || format!("there is no curve {wanted} in version {}, only {}", version.version, some_of(curves.keys()));
    let name = version.set.spelling_of(&wanted).with_context(missing)?;
    let curve = &curves[name];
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
    app.out.report(&CurvesView::of(version, Vec::new()), || {
        curves.iter().fold(title(version), |text, (name, curve)| format!("{text}\n\n{}", describe(name, curve)))
    })
}

pub fn rules(app: &App<impl Backend>, version: &CurveVersion, layout: Layout) -> Result<()> {
    let rules = version.set.rules();
    let rows = RuleView::rows(rules);
    if layout == Layout::Sheet {
        let columns = if rules.has_seasons() { ..4 } else { ..2 };
        let mut sheet = Csv::new(app.out.stdout(), &RuleView::COLUMNS[columns])?;
        rows.iter().try_for_each(|row| {
            sheet.row(row[columns].iter().map(|text| if text.is_empty() { String::new() } else { rows::id(text) }))
        })?;
        return sheet.finish();
    }
    let header = if rules.has_seasons() { RuleView::COLUMNS } else { ["mini", "curve", "", ""] };
    let json = json!({ "version": version.version, "minis": RuleView::all(rules) });
    app.out.report(&json, || format!("{}\n{}", title(version), table(header, rows)))
}

fn title(CurveVersion { version, author, note, applied_at, .. }: &CurveVersion) -> String {
    plain(&format!("version {version}, by {author} at {applied_at}: {note}"))
}

/// Each listed level with its step. The last has no step, and a row only if it has a reward or is the only one.
fn levels(curve: &Curve) -> impl Iterator<Item = (u32, Option<i64>)> {
    let top = (curve.rewards().contains_key(&curve.last_listed_level()) || curve.top_level() == 1).then_some(None);
    (1..).zip(curve.steps().into_iter().map(Some).chain(top))
}

fn describe(name: &CurveName, curve: &Curve) -> String {
    let row = |(level, step): (u32, Option<i64>)| {
        [level.to_string(), or_dash(step), curve.start_of(level).to_string(), curve.reward(level).to_owned()]
    };
    let reward = if curve.rewards().is_empty() { "" } else { "reward" };
    let levels = table([">level", ">XP to next", ">starts at", reward], levels(curve).map(row));
    let repeat = if curve.repeats() { "the last step repeats, with its reward, and " } else { "" };
    format!("{levels}\n{repeat}the top level is {}, on curve {}", curve.top_level(), plain(name.as_str()))
}

fn sheet(app: &App<impl Backend>, curves: &[(&CurveName, &Curve)], curve_column: CurveColumn) -> Result<()> {
    let with_rewards = curves.iter().any(|(_, curve)| !curve.rewards().is_empty());
    let with_repeats = curves.iter().any(|(_, curve)| curve.repeats());
    let end = if with_repeats { 5 } else { 3 + usize::from(with_rewards) };
    let columns = usize::from(curve_column == CurveColumn::LeftOut)..end;
    let mut sheet = Csv::new(app.out.stdout(), &["curve", "level", "xp_to_next", "reward", "repeat"][columns.clone()])?;
    for (name, curve) in curves {
        for (level, step) in levels(curve) {
            let step = step.map(|step| step.to_string()).unwrap_or_default();
            // A reward may have several lines, and has no other control characters.
            let reward = crate::sheet::guarded(curve.reward(level));
            let repeat = if curve.repeats() && level + 1 == curve.last_listed_level() { "yes" } else { "" };
            let row = [rows::id(name.as_str()), level.to_string(), step, reward, repeat.to_owned()];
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
    let scheduled = ScheduledView::all(curves);
    app.out.report(
        &json!({ "versions": versions, "scheduled": scheduled.first(), "scheduled_changes": scheduled }),
        || {
            let row = |version: &CurveVersion| {
                let CurveVersion { version: number, author, note, applied_at, .. } = version;
                [number.to_string(), applied_at.to_string(), author.clone(), edit(version).describe(), note.clone()]
            };
            let versions =
                table([">version", "applied", "author", "changed", "note"], curves.versions().iter().map(row));
            scheduled.iter().fold(versions, |text, scheduled| format!("{text}\n{}", describe_scheduled(scheduled)))
        },
    )
}

pub fn describe_scheduled(ScheduledView { id, at, author, note, keep_levels, edit }: &ScheduledView) -> String {
    let keeps = if *keep_levels { ", keeping levels" } else { "" };
    let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
    plain(&format!("scheduled for {at} by {author}{note}: a change of {}{keeps}, with the id {id}", edit.describe()))
}
