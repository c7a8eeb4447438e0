//! `curve`.

mod change;
mod report;
mod sheets;
mod show;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use change::{ChangeArgs, Terms};
pub use sheets::Sheets;
pub use show::describe_scheduled;

use super::app::{App, AuthorArg};
use crate::cli::backend::Backend;
use crate::console::preview;
use crate::control::curves;
use crate::curves::{CurveEdit, CurveVersion, Curves};
use crate::ops::curve::change::ChangeTarget;
use crate::ops::curve::effect::CurveEffect;
use crate::ops::curve::impact::Levels;
use crate::ops::curve::version_numbered;
use crate::ops::read::in_force;
use crate::ports::CurveStore;
use crate::primitives::{CurveName, Time};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a curve, or which minis are on which curve
    #[command(
        after_help = "Examples:\n  xpledger curve show --name account --csv > account.csv\n  xpledger curve show --minis"
    )]
    Show {
        /// [default: the current one]
        version: Option<u32>,
        /// The curve [default: default]
        #[arg(long)]
        name: Option<CurveName>,
        /// Every curve
        #[arg(long, conflicts_with = "name")]
        all: bool,
        /// The rules that assign minis to curves
        #[arg(long, conflicts_with_all = ["name", "all"])]
        minis: bool,
        /// Print it as a sheet that `apply` takes
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Say what a change would do to the players or, with no file, how their minis are spread today
    #[command(after_help = "Example:\n  xpledger curve preview curves.xlsx --sample 10000 --html preview.html")]
    Preview {
        #[command(flatten)]
        sheets: Sheets,
        /// Estimate from this many players
        #[arg(long, value_name = "N")]
        sample: Option<NonZeroUsize>,
        /// Also write a page with charts
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Change the curves that a sheet names, or the assignment of minis, as one version
    #[command(
        after_help = "Examples:\n  xpledger curve apply curves.xlsx --note 'slower late game' --keep-levels\n  \
                      xpledger curve apply season.csv --minis minis.csv --at 2027-01-12T10:00:00Z",
        group = clap::ArgGroup::new("what").args(["file", "minis"]).multiple(true).required(true)
    )]
    Apply {
        #[command(flatten)]
        sheets: Sheets,
        #[command(flatten)]
        change: ChangeArgs,
        /// Schedule it for this time
        #[arg(long, value_name = "TIME")]
        at: Option<Time>,
        /// Refuse if the curves or rules that it sets have changed since this version
        #[arg(long, value_name = "VERSION")]
        based_on: Option<u32>,
        /// Refuse if it would announce more level-ups than this
        #[arg(long, value_name = "N")]
        max_level_ups: Option<u64>,
    },
    /// Remove a curve that no rule uses
    #[command(after_help = "Example:\n  xpledger curve remove season-1")]
    Remove {
        name: CurveName,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Withdraw a scheduled change
    #[command(after_help = "Examples:\n  xpledger curve cancel\n  xpledger curve cancel 3")]
    Cancel {
        /// As `curve history` shows it [default: the only one]
        id: Option<u32>,
        #[command(flatten)]
        author: AuthorArg,
    },
    /// List the versions, and the scheduled changes
    #[command(after_help = "Example:\n  xpledger curve history")]
    History,
    /// Bring back every curve and rule of an earlier version, as a new version
    #[command(after_help = "Example:\n  xpledger curve rollback 2")]
    Rollback {
        /// [default: the one before the current]
        version: Option<u32>,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

pub async fn run(app: &App<impl Backend>, command: Command) -> Result<()> {
    match command {
        Command::Show { version, name, all, minis, csv } => {
            let curves = app.store().await?.curves().await?;
            let version = numbered(&curves, version)?;
            let layout = if csv { show::Layout::Sheet } else { show::Layout::Report };
            match (minis, all) {
                (true, _) => show::rules(app, version, layout),
                (_, true) => show::all(app, version, layout),
                _ => show::one(app, version, name, layout),
            }
        }
        Command::History => show::history(app, &app.store().await?.curves().await?),
        Command::Preview { sheets, sample, html } => {
            let files = sheets.read()?;
            let store = app.store().await?;
            let curves = store.curves().await?;
            let current = in_force(&curves, None)?;
            let edit = files.edit(&current.set, &app.out)?;
            let new = current.set.edited(&edit)?;
            let sample = sample.map(NonZeroUsize::get);
            new.check_size()?;
            let changed = (edit != CurveEdit::default()).then_some(&new);
            let report =
                CurveEffect::read(&store, current, changed, Levels::MayFall, sample, &app.out.progress()).await?;
            if let Some(path) = html {
                let page = preview::standalone(sheets.title().as_deref(), &report, &current.set, &new);
                std::fs::write(&path, page).with_context(|| path.display().to_string())?;
            }
            app.out.report(&report, || report::describe(&report))
        }
        Command::Apply { sheets, change, at, based_on, max_level_ups } => {
            let files = sheets.read()?;
            let curves = curves::read(app.checked_home().await?).await?;
            let current = in_force(&curves, None)?;
            let edit = files.edit(&curves.as_scheduled_for(&current.set, at, None), &app.out)?;
            let terms = Terms { based_on: based_on.unwrap_or(current.version), at, max_level_ups };
            change::apply(app, ChangeTarget::Edit(edit), terms, change).await
        }
        Command::Remove { name, change } => {
            let curves = curves::read(app.checked_home().await?).await?;
            let current = in_force(&curves, None)?;
            let edit = CurveEdit {
                curves: [(current.set.spelling_of(&name).unwrap_or(&name).clone(), None)].into(),
                rules: None,
            };
            change::apply(app, ChangeTarget::Edit(edit), Terms::now(current), change).await
        }
        Command::Cancel { id, author } => change::cancel(app, id, author).await,
        Command::Rollback { version, change } => {
            let curves = curves::read(app.checked_home().await?).await?;
            change::apply(app, ChangeTarget::Rollback(version), Terms::now(in_force(&curves, None)?), change).await
        }
    }
}

fn numbered(curves: &Curves, version: Option<u32>) -> Result<&CurveVersion> {
    Ok(version_numbered(curves, version.unwrap_or(in_force(curves, None)?.version))?)
}
