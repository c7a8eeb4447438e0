//! `level-ups`.

use anyhow::Result;

use super::app::{App, AuthorArg, explain, text};
use super::backend::Backend;
use super::output::{PENDING, count, plain, table};
use crate::ops::level_ups::pause::{self, Paused};
use crate::ops::level_ups::resume::{self, Resumed};
use crate::ops::level_ups::revoke::{self, RevokeReport, RevokeScope, RevokedMini};
use crate::primitives::{EventId, MiniId, PlayerId};
use crate::wire::input::MAX_REASON_BYTES;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Announce nothing, while XP goes on counting
    #[command(after_help = "Example:\n  xpledger level-ups pause --reason 'build 412 gives ten times the XP'")]
    Pause {
        /// Why, for whoever sees the pause
        #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
        reason: String,
        #[command(flatten)]
        author: AuthorArg,
    },
    /// Wait for the corrections that were sent, and then announce each level that is still held
    #[command(after_help = "Example:\n  xpledger level-ups resume")]
    Resume(AuthorArg),
    /// Take back the levels that were announced and are no longer held
    #[command(
        after_help = "Example:\n  xpledger level-ups revoke --grant build-412 --id build-412 --reason 'a bad build' --dry-run"
    )]
    Revoke(RevokeArgs),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("scope").args(["grant", "player", "mini", "all"]).required(true))]
pub struct RevokeArgs {
    /// Of the minis that this grant, adjustment or undo has changed
    #[arg(long, value_name = "ID")]
    grant: Option<EventId>,
    /// Of this player
    #[arg(long)]
    player: Option<PlayerId>,
    /// Of this mini, whoever has it
    #[arg(long)]
    mini: Option<MiniId>,
    /// Of every mini of every player
    #[arg(long)]
    all: bool,
    /// Names this revocation for subscribers. No level is revoked twice, under this id or another
    #[arg(long)]
    id: EventId,
    /// Why, for subscribers
    #[arg(long, value_name = "TEXT", value_parser = text::<MAX_REASON_BYTES>)]
    reason: String,
    /// Say what it would do, and revoke nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    author: AuthorArg,
}

pub async fn run(app: &App<impl Backend>, command: Command) -> Result<()> {
    match command {
        Command::Pause { reason, author } => {
            let paused = pause::execute(&app.deployment().await?, &reason, &app.author(&author.author)).await?;
            app.out.report(&paused, || describe_paused(&paused))
        }
        Command::Resume(AuthorArg { author }) => {
            let deployment = app.deployment().await?;
            let plan = resume::plan(&deployment).await.map_err(explain)?;
            let author = app.author(&author);
            let resumed = resume::execute(&deployment, &plan, &author, &app.out.progress()).await.map_err(explain)?;
            app.out.report(&resumed, || describe_resumed(&resumed))
        }
        Command::Revoke(args) => revoke(app, args).await,
    }
}

fn describe_paused(Paused { partitions_unconfirmed }: &Paused) -> String {
    match partitions_unconfirmed {
        0 => "level-ups are paused, and XP goes on counting".to_owned(),
        partitions => format!(
            "the pause is recorded, and {} did not confirm it. An instance obeys it within 2 s, or as it starts: run status",
            count(partitions, "partition")
        ),
    }
}

fn describe_resumed(Resumed { resumed, waiting_for }: &Resumed) -> String {
    match (resumed, waiting_for) {
        (false, _) => "level-ups are not paused".to_owned(),
        (true, None) => "level-ups have resumed, and every level that is held has been announced".to_owned(),
        (true, Some(why)) => plain(&format!("the pause has ended, and not every level is announced yet: {why}")),
    }
}

async fn revoke(app: &App<impl Backend>, args: RevokeArgs) -> Result<()> {
    let RevokeArgs { grant, player, mini, all: _, id, reason, dry_run, yes, author } = args;
    let scope = grant.map(RevokeScope::Grant).or(player.map(RevokeScope::Player)).or(mini.map(RevokeScope::Mini));
    let out = &app.out;
    let progress = out.progress();
    let deployment = app.deployment().await?;
    let plan =
        revoke::plan(&deployment, &scope.unwrap_or(RevokeScope::All), id, &reason, &progress).await.map_err(explain)?;
    let planned = plan.report();
    if planned.unidentified > 0 {
        let levels = count(planned.unidentified, "level");
        out.warn(&format!("{levels} cannot be revoked, because Kafka no longer has their level-ups"));
    }
    if dry_run || planned.levels == 0 {
        return out.report(&planned, || describe_plan(&planned));
    }
    if out.can_ask() && !yes {
        out.confirm(&format!("{}\n\nRevoke them?", describe_plan(&planned)))?;
    }
    let done = revoke::execute(&deployment, &plan, &app.author(&author.author), &progress).await.map_err(explain)?;
    out.report(&done, || describe_revoked(&done))
}

fn extent(RevokeReport { levels, minis, players, .. }: &RevokeReport) -> String {
    format!("{} of {} of {}", count(levels, "level"), count(minis, "mini"), count(players, "player"))
}

fn describe_plan(report: &RevokeReport) -> String {
    if report.levels == 0 {
        return "there is nothing to revoke".to_owned();
    }
    let row = |RevokedMini { player_id, mini_id, announced_level, level_kept }: &RevokedMini| {
        [player_id.to_string(), mini_id.to_string(), announced_level.to_string(), level_kept.to_string()]
    };
    let largest = table(["player", "mini", ">announced", ">kept"], report.largest.iter().map(row));
    format!("would revoke {}\n\nthe largest changes\n{largest}", extent(report))
}

fn describe_revoked(report: &RevokeReport) -> String {
    if report.pending {
        format!("asked to revoke {}\n{PENDING}", extent(report))
    } else if report.revoked < report.levels {
        format!("revoked {} of the {}. The other minis changed meanwhile: run it again", report.revoked, extent(report))
    } else {
        format!("revoked {}", extent(report))
    }
}
