//! `grant` and `import`.

pub mod correct;
pub mod past;
mod summary;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::app::{App, Author, read_file, text};
use super::output::plain;
use crate::curves::MAX_XP;
use crate::ops::activity::{AuditEntry, Ending};
use crate::ops::grant;
use crate::ops::grant::summary::Summary;
use crate::ops::grant::{Amount, Amounts, Grant, Paid, Purpose};
use crate::primitives::{EventId, MiniId, PlayerId, Time};
use crate::sheet;
use crate::wire::input::MAX_REASON_BYTES;
use crate::wire::{input, timestamp};

#[derive(clap::Args)]
pub struct Common {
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
    author: Author,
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
    common: Common,
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// CSV, TSV or xlsx with the columns player, mini and xp, and optionally paid_level
    file: PathBuf,
    #[command(flatten)]
    common: Common,
    /// The time of the cutover, from which reads as of a time hold the balances [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Time>,
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", default_value = "opening balance", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
}

pub async fn grant(app: &App, GrantArgs { file, player, mini, xp, common, reason }: GrantArgs) -> Result<()> {
    let amounts = match &file {
        Some(file) => read(app, file, &common, Paid::Nothing)?,
        None => player.zip(mini).zip(xp.map(|xp| Amount { xp, paid: Paid::Nothing })).into_iter().collect(),
    };
    grant::check_amounts(&app.grants().source, amounts.iter())?;
    send(app, Grant { amounts, ..Grant::new(common.id, reason, common.author.author) }, common.dry_run).await
}

pub async fn import(app: &App, ImportArgs { file, common, at, reason }: ImportArgs) -> Result<()> {
    at.map(|at| input::event_time(Some(timestamp(at)), "--at", app.home.now())).transpose()?;
    let amounts = read(app, &file, &common, Paid::AsEarned)?;
    let purpose = Purpose::Import;
    send(app, Grant { at, purpose, amounts, ..Grant::new(common.id, reason, common.author.author) }, common.dry_run)
        .await
}

fn read(app: &App, file: &Path, common: &Common, paid: Paid) -> Result<Amounts> {
    app.out.progress()("checking the sheet", 0.0);
    let bytes = read_file(file, sheet::MAX_BYTES)?;
    sheet::amounts(&bytes, common.sheet.as_deref(), paid, |text| app.out.warn(text))
        .with_context(|| file.display().to_string())
}

async fn send(app: &App, grant: Grant, dry_run: bool) -> Result<()> {
    let home = app.checked_home().await?;
    let progress = app.out.progress();
    let store = app.store().await;
    let summary = if dry_run {
        grant::summary::dry_run(home, &store?, &grant, &*app.erased().await?, &progress).await?
    } else {
        progress("sending", 0.5);
        // Only the figures depend on it, and a grant must not wait for Cassandra.
        let erased = app.erased().await.unwrap_or_default();
        let give = async {
            let summary = grant::summary::give(home, store.as_ref().ok(), &grant, &erased).await?;
            let pending = summary.sent && app.is_pending(store.as_ref().ok()).await;
            anyhow::Ok(Summary { pending, ..summary })
        };
        let audit_entry = (grant.author.as_str(), AuditEntry::grant(&grant, &erased));
        app.record(store.as_ref(), audit_entry, give, |summary| Ending::from(summary)).await?
    };
    for twin in &summary.same_rows_as {
        app.out.warn(&format!("the same rows were sent as {twin}, and would be paid again"));
    }
    app.out.report(&summary, || match summary.sent_before {
        false => summary::describe(&summary),
        true => format!("{} was already sent with these rows, so nothing is sent now", plain(grant.id.as_str())),
    })
}
