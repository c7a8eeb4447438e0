//! `curve`.

mod page;
mod report;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use report::{Report, describe};
use serde_json::json;

use super::app::{App, Author, read_file, text};
use super::output::{count, plain, table};
use crate::ledger::{Curve, CurveVersion, Curves};
use crate::ops::curve::{self, Changed};
use crate::ops::read::{CurveView, in_force};
use crate::pipeline::curves;
use crate::pipeline::ports::Store;
use crate::sheet;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the curve
    #[command(after_help = "Example:\n  xpledger curve show --csv > curve.csv")]
    Show {
        /// [default: the current one]
        version: Option<u32>,
        /// Print it as a sheet that `apply` takes
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Say what a curve would do to the players, and change nothing
    #[command(after_help = "Example:\n  xpledger curve preview curve.xlsx --sample 10000 --html preview.html")]
    Preview {
        #[command(flatten)]
        sheet: Sheet,
        /// Estimate from this many players
        #[arg(long, value_name = "N")]
        sample: Option<NonZeroUsize>,
        /// Also write a page with charts
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Make a curve the current one
    #[command(after_help = "Example:\n  xpledger curve apply curve.xlsx --note 'slower late game' --keep-levels")]
    Apply {
        #[command(flatten)]
        sheet: Sheet,
        #[command(flatten)]
        change: Change,
    },
    /// List the versions
    #[command(after_help = "Example:\n  xpledger curve history")]
    History,
    /// Apply an earlier curve again, as a new version
    #[command(after_help = "Example:\n  xpledger curve rollback 2")]
    Rollback {
        /// [default: the one before the current]
        version: Option<u32>,
        #[command(flatten)]
        change: Change,
    },
}

#[derive(clap::Args)]
pub struct Sheet {
    /// CSV, TSV or xlsx with the columns level and xp_to_next
    file: PathBuf,
    /// The tab to read, if the workbook has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

#[derive(clap::Args)]
pub struct Change {
    /// Grant the XP that stops anyone from losing a level
    #[arg(long)]
    keep_levels: bool,
    /// Why, for `curve history`
    #[arg(long, value_name = "TEXT", value_parser = text::<1024>)]
    note: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: Author,
}

pub fn read_curve(file: &Path, tab: Option<&str>) -> Result<Curve> {
    let warn = |text: &str| super::Output::new(false).warn(text);
    sheet::curve(&read_file(file, sheet::MAX_BYTES)?, tab, warn).with_context(|| file.display().to_string())
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    match command {
        Command::Show { version, csv } => {
            show(app, numbered(&app.store().await?.curves().await?, version)?.into(), csv)
        }
        Command::History => history(app, &app.store().await?.curves().await?),
        Command::Preview { sheet, sample, html } => {
            let (new, store) = (read_curve(&sheet.file, sheet.sheet.as_deref())?, app.store().await?);
            let curves = store.curves().await?;
            let current = in_force(&curves, None)?;
            let (old, sample) = (&current.change.curve, sample.map(NonZeroUsize::get));
            let report = Report::new(current, curve::preview(&store, old, &new, sample, &app.out.progress()).await?);
            if let Some(path) = html {
                let page = page::render(&sheet.file.display().to_string(), &report, &current.change.curve, &new);
                std::fs::write(&path, page).with_context(|| path.display().to_string())?;
            }
            app.out.report(&report, || describe(&report))
        }
        Command::Apply { sheet, change } => apply(app, read_curve(&sheet.file, sheet.sheet.as_deref())?, change).await,
        Command::Rollback { version, mut change } => {
            let curves = curves::read(app.checked_home().await?).await?;
            let previous = Some(in_force(&curves, None)?.version - 1).filter(|previous| *previous > 0);
            let earlier =
                numbered(&curves, Some(version.or(previous).context("there is no earlier curve to roll back to")?))?;
            change.note.get_or_insert(format!("rollback to version {}", earlier.version));
            apply(app, earlier.change.curve.clone(), change).await
        }
    }
}

fn numbered(curves: &Curves, version: Option<u32>) -> Result<&CurveVersion> {
    let current = in_force(curves, None)?;
    let version = version.unwrap_or(current.version);
    curves.version(version).with_context(|| format!("there is no version {version}, only 1 to {}", current.version))
}

fn show(app: &App, view: CurveView, csv: bool) -> Result<()> {
    app.out.report(&view, || {
        if csv {
            return view.levels.iter().fold("level,xp_to_next".to_owned(), |sheet, row| {
                format!("{sheet}\n{},{}", row.level, row.xp_to_next)
            });
        }
        let rows =
            view.levels.iter().map(|row| [row.level.to_string(), row.xp_to_next.to_string(), row.total_xp.to_string()]);
        let title =
            plain(&format!("version {}, by {} at {}: {}", view.version, view.author, view.applied_at, view.note));
        format!(
            "{title}\n{}\nthe top level is {}",
            table([">level", ">XP to next", ">starts at"], rows),
            view.top_level
        )
    })
}

fn history(app: &App, curves: &Curves) -> Result<()> {
    let versions: Vec<CurveView> = curves.0.iter().map(Into::into).collect();
    app.out.report(&json!({ "versions": versions }), || {
        let row = |view: &CurveView| {
            [
                view.version.to_string(),
                view.applied_at.to_string(),
                view.author.clone(),
                view.top_level.to_string(),
                view.note.clone(),
            ]
        };
        table([">version", "applied", "author", ">top level", "note"], versions.iter().map(row))
    })
}

async fn apply(app: &App, new: Curve, Change { keep_levels, note, yes, author }: Change) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let (progress, asks) = (app.out.progress(), app.out.can_ask() && !yes);
    let change = curve::Change { home, store: &store, grants: app.grants(), keep_levels, progress: &progress };
    let mut prepared = change.prepare(new, asks).await?;
    if let Some(previewed) = prepared.preview.take().filter(|_| asks) {
        app.out.confirm(&format!("{}\n\nApply this curve?", describe(&Report::new(&prepared.current, previewed))))?;
    }
    let Changed { version, changed, kept } = prepared.apply(author.author, note.unwrap_or_default()).await?;
    app.out.say(&format!(
        "curve version {version} {}",
        if changed { "is now in force" } else { "is this curve already" }
    ))?;

    let mut granted = None;
    if let Some(sent) = kept {
        let (minis, xp) = sent
            .iter()
            .flatten()
            .fold((0, 0_i64), |(minis, xp), (_, amount)| (minis + 1, xp.saturating_add(amount.xp)));
        app.out.say(&match (&sent, minis) {
            (None, _) => format!("keep-levels-v{version} was granted before"),
            (_, 0) => "nobody loses a level, so there is nothing to grant".to_owned(),
            _ => format!("granted {xp} XP to {} as keep-levels-v{version}", count(minis, "mini")),
        })?;
        granted = Some(json!({ "id": format!("keep-levels-v{version}"), "sent": minis > 0, "minis": minis, "xp": xp }));
    }
    if app.out.json {
        app.out.print(&json!({ "version": version, "changed": changed, "keep_levels": granted }).to_string())?;
    }
    Ok(())
}
