//! `grants`.

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use serde_json::json;

use super::correct::{self, CorrectionArgs};
use super::summary::print_sheet;
use crate::cli::app::{App, explain};
use crate::cli::backend::Backend;
use crate::cli::output::{count, plain, table};
use crate::ops::grant::Purpose;
use crate::ops::grant::catalog::{GrantRow, PastGrant};
use crate::ops::grant::locations::Location;
use crate::ops::grant::past::{self, DEFAULT_LIMIT, GrantQuery, MAX_LIMIT};
use crate::primitives::EventId;

const ROWS_SHOWN: usize = 50;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the latest grants, imports, adjustments and undos, oldest first
    #[command(after_help = "Example:\n  xpledger grants list")]
    List {
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT, value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_LIMIT as u64))]
        limit: usize,
        /// List those before the list that printed this
        #[arg(long)]
        cursor: Option<Location>,
    },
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
        args: CorrectionArgs,
    },
}

pub async fn run(app: &App<impl Backend>, command: Command) -> Result<()> {
    match command {
        Command::List { limit, cursor } => list(app, &GrantQuery { limit, cursor, ..GrantQuery::default() }).await,
        Command::Show { id, csv: false } => show(app, &id).await,
        Command::Show { id, csv: true } => show_as_sheet(app, &id).await,
        Command::Undo { id, args } => correct::undo(app, id, args).await,
    }
}

async fn list(app: &App<impl Backend>, query: &GrantQuery) -> Result<()> {
    let page = past::list(&app.deployment().await?, query).await?;
    if let Some(cursor) = &page.next_cursor {
        app.out.warn(&format!("these are the latest {}: --cursor {cursor} lists earlier ones", page.grants.len()));
    }
    app.out.report(&page, || if page.grants.is_empty() { "there are no grants".into() } else { describe(&page.grants) })
}

async fn show_as_sheet(app: &App<impl Backend>, id: &EventId) -> Result<()> {
    let shown = past::show(&app.deployment().await?, id, &past::RowQuery::first(usize::MAX)).await.map_err(explain)?;
    print_sheet(&app.out, shown.awards.iter().map(|row| (&row.player_id, &row.mini_id, row.xp)))
}

async fn show(app: &App<impl Backend>, id: &EventId) -> Result<()> {
    let shown = past::show(&app.deployment().await?, id, &past::RowQuery::first(usize::MAX)).await.map_err(explain)?;
    let grant = &shown.grant;
    app.out.report(&shown, || {
        let row = |award: &GrantRow| [award.player_id.to_string(), award.mini_id.to_string(), award.xp.to_string()];
        let mut parts = vec![describe(std::slice::from_ref(grant))];
        if let Purpose::Adjustment { terms, .. } = &grant.purpose {
            let mut terms = json!(terms).as_object().cloned().unwrap_or_default();
            terms.retain(|_, value| !value.is_null() && *value != json!([]));
            parts.push(plain(&format!("terms: {}", json!(terms))));
        }
        parts.push(table(["player", "mini", ">XP"], shown.awards.iter().take(ROWS_SHOWN).map(row)));
        if let more @ 1.. = shown.awards.len().saturating_sub(ROWS_SHOWN) {
            parts.push(format!("and {}, which --csv prints", count(more, "more row")));
        }
        if grant.erased_players > 0 {
            parts.push(format!("the rows of {} are left out", count(grant.erased_players, "erased player")));
        }
        parts.join("\n\n")
    })
}

fn describe(grants: &[PastGrant]) -> String {
    let row = |grant: &PastGrant| {
        let kind = grant.purpose.kind();
        [
            grant.granted_at.to_string(),
            grant.id.to_string(),
            if grant.undone { format!("{kind}, undone") } else { kind.to_owned() },
            grant.author.to_string(),
            grant.players.to_string(),
            grant.xp_added.to_string(),
            grant.xp_taken_back.to_string(),
            grant.reason.to_string(),
        ]
    };
    table(["granted", "id", "kind", "author", ">players", ">XP added", ">taken back", "reason"], grants.iter().map(row))
}
