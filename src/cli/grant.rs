//! `grant` and `import`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::app::{App, Author, read_file, text};
use super::output::{count, plain};
use crate::ledger::EventId;
use crate::ops::grant::{self, Earlier, Effect, Grant, Paid};
use crate::ops::read::in_force;
use crate::pipeline::curves;
use crate::sheet;
use crate::wire::input::MAX_REASON_BYTES;

#[derive(clap::Args)]
pub struct Args {
    /// CSV, TSV or xlsx with the columns player, mini and xp, and optionally paid_level
    file: PathBuf,
    /// Names this sheet for ever: the same id again sends nothing
    #[arg(long)]
    id: EventId,
    /// Say what it would do, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// The tab to read, if the workbook has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    #[command(flatten)]
    author: Author,
}

#[derive(clap::Args)]
pub struct GrantArgs {
    #[command(flatten)]
    args: Args,
    /// Why, for the players' history
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
}

pub async fn grant(app: &App, GrantArgs { args, reason }: GrantArgs) -> Result<()> {
    send(app, args, reason, Paid::Nothing).await
}

pub async fn import(app: &App, args: Args) -> Result<()> {
    send(app, args, "opening balance".to_owned(), Paid::AsEarned).await
}

async fn send(app: &App, Args { file, id, dry_run, sheet, author }: Args, reason: String, paid: Paid) -> Result<()> {
    let progress = app.out.progress();
    progress("checking the sheet", 0.0);
    let amounts =
        sheet::amounts(&read_file(&file, sheet::MAX_BYTES)?, sheet.as_deref(), paid, |text| app.out.warn(text))
            .with_context(|| file.display().to_string())?;
    let grant = Grant { id, reason, author: author.author, amounts };
    let home = app.checked_home().await?;
    let curves = curves::read(home).await?;
    let curve = &in_force(&curves, None)?.change.curve;

    progress(if dry_run { "looking for the id" } else { "sending" }, 0.5);
    let store = app.store().await;
    let index = store.as_ref().ok();
    let earlier = if dry_run {
        grant::find(home, index, &grant, curve).await?
    } else {
        grant::send(home, index, &grant, curve).await?
    };
    ensure!(
        earlier != Earlier::Another,
        "the id {} was used before, with other rows: nothing was sent, so choose a new id",
        grant.id
    );
    let is_new = earlier == Earlier::Nothing;
    let effect = if dry_run && is_new { Some(grant::effect(&store?, &grant, curve, &progress).await?) } else { None };

    let mut players: Vec<_> = grant.amounts.keys().map(|(player, _)| player).collect();
    players.dedup();
    let sum = |part: fn(i64) -> i64| grant.amounts.values().map(|amount| part(amount.xp)).sum::<i64>();
    let (minis, added, taken) = (grant.amounts.len(), sum(|xp| xp.max(0)), sum(|xp| (-xp).max(0)));
    let summary = json!({
        "id": grant.id, "sent": is_new && !dry_run, "sent_before": !is_new, "players": players.len(), "minis": minis,
        "xp_added": added, "xp_taken_back": taken, "effect": effect,
    });
    app.out.report(&summary, || {
        let id = plain(grant.id.as_str());
        let what = format!(
            "{id}: {added} XP added and {taken} taken back, for {} of {}",
            count(minis, "mini"),
            count(players.len(), "player")
        );
        match effect {
            Some(Effect { new_players, minis_gaining_levels: up, minis_losing_levels: down, level_ups }) => format!(
                "would send {what}\nplayers with no XP yet: {new_players}\nminis that gain levels: {up}\n\
                 minis that lose levels: {down}\nlevel-ups to announce: {level_ups}"
            ),
            None if is_new => format!("sent {what}"),
            None => format!("{id} was already sent with these rows, so nothing is sent now"),
        }
    })
}
