//! `grants`.

use anyhow::{Context, Result};
use serde_json::json;

use super::correct;
use crate::cli::app::App;
use crate::cli::output::{count, plain, table};
use crate::cli::rows::{Csv, inert};
use crate::ops::grant::catalog::{Listed, MAX_LISTED, Row, Shown};
use crate::ops::grant::{Purpose, catalog};
use crate::primitives::{EventId, MiniId, PlayerId};

const ROWS_SHOWN: usize = 50;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List past grants, imports, adjustments and undos, oldest first
    #[command(after_help = "Example:\n  xpledger grants list")]
    List,
    /// Print one of them, with its rows
    #[command(after_help = "Example:\n  xpledger grants show outage-0302 --csv > outage.csv")]
    Show {
        id: EventId,
        /// Print every row, as a sheet
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Take back exactly what one of them gave, once
    #[command(after_help = "Example:\n  xpledger grants undo outage-0302 --reason 'the wrong sheet'")]
    Undo {
        id: EventId,
        #[command(flatten)]
        common: correct::Common,
    },
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    match command {
        Command::List => list(app).await,
        Command::Show { id, csv } => show(app, &id, csv).await,
        Command::Undo { id, common } => correct::undo(app, id, common).await,
    }
}

async fn list(app: &App) -> Result<()> {
    let grants = catalog::list_to_show(app.checked_home().await?, &*app.erased().await?).await?;
    if grants.len() == MAX_LISTED {
        app.out.warn(&format!("only the latest {MAX_LISTED} grants are listed"));
    }
    app.out.report(&json!({ "grants": grants }), || {
        if grants.is_empty() { "there are no grants".into() } else { describe(&grants) }
    })
}

async fn show(app: &App, id: &EventId, csv: bool) -> Result<()> {
    let found = catalog::find(app.checked_home().await?, &*app.erased().await?, id).await?;
    let (listed, sent) = found.with_context(|| format!("there is no grant {id}: see `grants list`"))?;
    if csv {
        return sheet(sent.amounts.iter().map(|(key, xp)| (key, *xp)));
    }
    let shown = Shown::new(listed, sent, usize::MAX);
    let listed = &shown.listed;
    app.out.report(&shown, || {
        let row = |award: &Row| [award.player_id.to_string(), award.mini_id.to_string(), award.xp.to_string()];
        let mut parts = vec![describe(std::slice::from_ref(listed))];
        if let Purpose::Adjustment { terms, .. } = &listed.purpose {
            let mut terms = json!(terms).as_object().cloned().unwrap_or_default();
            terms.retain(|_, value| !value.is_null() && *value != json!([]));
            parts.push(plain(&format!("terms: {}", json!(terms))));
        }
        parts.push(table(["player", "mini", ">XP"], shown.awards.iter().take(ROWS_SHOWN).map(row)));
        if let more @ 1.. = shown.awards.len().saturating_sub(ROWS_SHOWN) {
            parts.push(format!("and {}, which --csv prints", count(more, "more row")));
        }
        if listed.erased_players > 0 {
            parts.push(format!("the rows of {} are left out", count(listed.erased_players, "erased player")));
        }
        parts.join("\n\n")
    })
}

fn describe(grants: &[Listed]) -> String {
    let row = |Listed {
                   id, author, reason, granted_at, players, xp_added, xp_taken_back, purpose, undone_by, ..
               }: &Listed| {
        let kind = purpose.kind();
        let kind = if undone_by.is_some() { format!("{kind}, undone") } else { kind.to_owned() };
        let added = xp_added.to_string();
        let taken = xp_taken_back.to_string();
        [
            granted_at.to_string(),
            id.to_string(),
            kind,
            author.to_string(),
            players.to_string(),
            added,
            taken,
            reason.to_string(),
        ]
    };
    table(["granted", "id", "kind", "author", ">players", ">XP added", ">taken back", "reason"], grants.iter().map(row))
}

/// As `grant` takes it.
pub fn sheet<'a>(mut rows: impl Iterator<Item = (&'a (PlayerId, MiniId), i64)>) -> Result<()> {
    let mut sheet = Csv::to_stdout(&["player", "mini", "xp"])?;
    rows.try_for_each(|((player, mini), xp)| {
        sheet.row([inert(player.as_str()), inert(mini.as_str()), xp.to_string()])
    })?;
    sheet.finish()
}
