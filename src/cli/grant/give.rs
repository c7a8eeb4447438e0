//! `grant` and `import`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::summary;
use crate::cli::app::{App, AuthorArg, explain, read_file, text};
use crate::cli::backend::Backend;
use crate::cli::output::plain;
use crate::curves::MAX_XP;
use crate::ops::grant::doubts::{Doubts, SuspectRows};
use crate::ops::grant::give::{self, GrantKind, GrantRequest, SendQueue};
use crate::ops::grant::{Amount, Amounts, Paid};
use crate::ops::level_ups::cutover::{CutoverPause, Sheets};
use crate::primitives::{EventId, MiniId, PlayerId, Time};
use crate::sheet;
use crate::wire::input::MAX_REASON_BYTES;
use crate::wire::{input, timestamp};

const SUSPECT_ROWS_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct SharedArgs {
    /// Names this grant for ever: the same id again sends nothing
    #[arg(long)]
    id: EventId,
    /// Say what it would do, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// The tab to read, if the workbook has several
    #[arg(long, value_name = "NAME", requires = "file")]
    sheet: Option<String>,
    #[command(flatten)]
    author: AuthorArg,
}

#[derive(clap::Args)]
pub struct GrantArgs {
    /// CSV, TSV or xlsx with the columns player, mini and xp, and optionally paid_level
    #[arg(required_unless_present = "player", conflicts_with_all = ["player", "mini", "xp"])]
    file: Option<PathBuf>,
    /// One player, in place of a file
    #[arg(long, requires_all = ["mini", "xp"])]
    player: Option<PlayerId>,
    /// That player's mini
    #[arg(long, requires = "player")]
    mini: Option<MiniId>,
    /// The XP to add or, if negative, to take back
    #[arg(long, value_name = "N", requires = "player", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-MAX_XP..=MAX_XP))]
    xp: Option<i64>,
    #[command(flatten)]
    shared: SharedArgs,
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// CSV, TSV or xlsx with the columns player, mini and xp, and optionally paid_level
    file: PathBuf,
    #[command(flatten)]
    shared: SharedArgs,
    /// The time of the cutover, from which reads as of a time hold the balances [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Time>,
    /// More sheets follow, so the pause of the cutover is not to end yet
    #[arg(long)]
    more: bool,
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", default_value = "opening balance", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
}

pub async fn grant(
    app: &App<impl Backend>,
    GrantArgs { file, player, mini, xp, shared, reason }: GrantArgs,
) -> Result<()> {
    let amounts = match &file {
        Some(file) => read(app, file, &shared, Paid::Nothing).await?,
        None => player.zip(mini).zip(xp.map(|xp| Amount { xp, paid: Paid::Nothing })).into_iter().collect(),
    };
    send(app, GrantRequest { id: shared.id.clone(), reason, kind: GrantKind::Grant, amounts }, &shared).await
}

pub async fn import(app: &App<impl Backend>, ImportArgs { file, shared, at, more, reason }: ImportArgs) -> Result<()> {
    at.map(|at| input::event_time(Some(timestamp(at)), "--at", app.home.now())).transpose()?;
    let amounts = read(app, &file, &shared, Paid::AsEarned).await?;
    let kind = GrantKind::Import { cutover: at, sheets: if more { Sheets::MoreFollow } else { Sheets::ThisIsTheLast } };
    send(app, GrantRequest { id: shared.id.clone(), reason, kind, amounts }, &shared).await
}

/// The dry run of a grant also names its suspect rows. In an import every player is rightly unknown.
async fn read(app: &App<impl Backend>, file: &Path, shared: &SharedArgs, paid: Paid) -> Result<Amounts> {
    app.out.progress()("checking the sheet", 0.0);
    let bytes = read_file(file, sheet::MAX_BYTES)?;
    let tab = shared.sheet.as_deref();
    let amounts = sheet::amounts(&bytes, tab, paid, |text| app.out.warn(text));
    let amounts = amounts.with_context(|| file.display().to_string())?;
    if shared.dry_run && paid == Paid::Nothing {
        let doubts = Doubts::find(&app.deployment().await?, &amounts, &app.out.progress()).await?;
        let SuspectRows { count, rows } = sheet::suspect_rows(&bytes, tab, &doubts)?;
        rows.iter().take(SUSPECT_ROWS_SHOWN).for_each(|row| app.out.warn(&row.to_string()));
        if count > SUSPECT_ROWS_SHOWN {
            app.out.warn(&format!("these are the first {SUSPECT_ROWS_SHOWN} of {count} suspect rows"));
        }
    }
    Ok(amounts)
}

async fn send(app: &App<impl Backend>, request: GrantRequest, shared: &SharedArgs) -> Result<()> {
    let deployment = app.deployment().await?;
    let progress = app.out.progress();
    let plan = give::plan(&deployment, request).map_err(explain)?;
    let summary = if shared.dry_run {
        give::preview(&deployment, &plan, &progress).await.map_err(explain)?
    } else {
        progress("sending", 0.5);
        let author = app.author(&shared.author.author);
        give::execute(&deployment, plan, &author, &SendQueue::default()).await.map_err(explain)?
    };
    for earlier in &summary.same_rows_as {
        app.out.warn(&format!("the same rows were sent as {earlier}, and would be paid again"));
    }
    app.out.report(&summary, || match summary.sent_before {
        false => summary::describe(&summary),
        true => {
            let undone = if summary.undone { ", and has been undone" } else { "" };
            format!("{} was already sent with these rows{undone}, so nothing is sent now", plain(summary.id.as_str()))
        }
    })?;
    match summary.cutover_pause {
        None => Ok(()),
        Some(CutoverPause::Stays) => app.out.say("level-ups stay paused until an import without --more"),
        Some(CutoverPause::EndsOnceApplied) => {
            app.out.say("the pause of the cutover ends once an instance has applied all of it")
        }
        Some(CutoverPause::Ended) => app.out.say("the pause of the cutover has ended"),
    }
}
