//! `dead-letters`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use super::output::{PENDING, count, or_dash, plain};
use super::verdict::Verdict;
use crate::ops::dead_letters;
use crate::ops::dead_letters::{LetterFilter, ListedLetter, dismiss, retry};
use crate::ops::privacy::erased::without_erased;
use crate::ports::{Extents, Log, Offset, Scan, TopicPartition};
use crate::primitives::Time;
use crate::wire::Reason;
use crate::wire::dead_letter::DeadLetter;

/// One list holds this much of whole values, and gives only the start of those that do not fit.
const MAX_WHOLE_VALUE_BYTES: usize = 32 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open dead letters, oldest first
    #[command(
        after_help = "Examples:\n  xpledger dead-letters list --source eu --reason bad_id\n  xpledger dead-letters list --player p-1"
    )]
    List {
        #[command(flatten)]
        filter: FilterArgs,
        /// List at most this many; all are counted
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
        limit: u32,
    },
    /// Read them again under today's configuration, and close those that now count
    #[command(after_help = "Example:\n  xpledger dead-letters retry --reason xp_too_high")]
    Retry {
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        author: AuthorArg,
    },
    /// Close them without counting them, now or in any replay
    #[command(after_help = "Example:\n  xpledger dead-letters dismiss --source eu --reason undecodable")]
    Dismiss {
        #[command(flatten)]
        filter: FilterArgs,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        author: AuthorArg,
    },
}

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only those from this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only those refused for this reason
    #[arg(long, value_parser = PossibleValuesParser::new(Reason::ALL.map(Reason::code)))]
    reason: Option<String>,
    /// Only this one
    #[arg(long)]
    id: Option<String>,
    /// Only those with an award for this player
    #[arg(long)]
    player: Option<String>,
    /// Only those of this match or grant
    #[arg(long = "match", value_name = "ID")]
    event: Option<String>,
    /// Only those refused from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Only those refused before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
}

impl From<FilterArgs> for LetterFilter {
    fn from(FilterArgs { source, reason, id, player, event, since, until }: FilterArgs) -> Self {
        Self { source, reason, id, player, event, since, until }
    }
}

fn describe(ListedLetter { letter, value, .. }: &ListedLetter) -> String {
    let DeadLetter { id, reason, message, source, topic, partition, offset, refused_at, .. } = letter;
    let origin = format!("{id}  {reason}  {source}  {topic}[{partition}] offset {offset}");
    let value = value.replace("\\\"", "\"");
    format!("{}  {}\n  {}\n  value: {value}\n", plain(&origin), or_dash(*refused_at), plain(message))
}

pub async fn run(app: &App<impl Backend>, command: Command) -> Result<Verdict> {
    match command {
        Command::List { filter, limit } => list(app, filter.into(), limit as usize).await,
        Command::Retry { filter, author } => retry(app, filter.into(), &author).await,
        Command::Dismiss { filter, yes, author } => {
            let deployment = app.deployment().await?;
            let plan = dismiss::plan(&deployment, filter.into(), None).await.map_err(explain)?;
            if app.out.can_ask() && !yes {
                let letters = count(plan.letters(), "dead letter");
                app.out.confirm(&format!("Dismiss {letters}? Their XP will not be counted."))?;
            }
            let dismissed = dismiss::execute(&deployment, plan, &app.author(&author.author)).await.map_err(explain)?;
            let text = || format!("dismissed {}", count(dismissed, "dead letter"));
            app.out.report(&json!({ "dismissed": dismissed }), text)?;
            Ok(Verdict::Fine)
        }
    }
}

async fn retry(app: &App<impl Backend>, filter: LetterFilter, author: &AuthorArg) -> Result<Verdict> {
    let deployment = app.deployment().await?;
    let plan = retry::plan(&deployment, filter, None).await.map_err(explain)?;
    let retried = retry::execute(&deployment, plan, &app.author(&author.author)).await.map_err(explain)?;
    app.out.report(&retried, || {
        let mut text = format!("{} accepted and closed, {} still open", retried.accepted, retried.still_open);
        if let Some(problem) = &retried.first_problem {
            text += &format!("; the first because {}", plain(problem));
        }
        if retried.pending {
            text += &format!("\n{PENDING}");
        }
        text
    })?;
    Ok(Verdict::fine_if(retried.still_open == 0))
}

async fn list(app: &App<impl Backend>, filter: LetterFilter, limit: usize) -> Result<Verdict> {
    let room = if app.out.json { MAX_WHOLE_VALUE_BYTES } else { 0 };
    let list = dead_letters::list(&app.deployment().await?, &filter, 0..limit, room).await?;
    if app.out.json && list.dead_letters.iter().any(|listed| listed.value_base64.is_none()) {
        app.out.warn("some values are too large to list together: ask for one with --id");
    }
    app.out.report(&list, || {
        let mut text: String = list.dead_letters.iter().map(describe).collect();
        if let Some(resolution) = &list.closed {
            let by = if resolution.by.is_empty() { "somebody" } else { &resolution.by };
            text += &format!("that letter was {} by {}\n", resolution.value(), plain(by));
        }
        format!("{text}{} open, {} listed", count(list.open, "dead letter"), list.dead_letters.len())
    })?;
    Ok(Verdict::Fine)
}

/// Prints each letter with a wanted value as it is written, for ever. Under `--json`, standard output is left to the level-ups.
pub async fn follow(app: &App<impl Backend>, is_wanted: impl Fn(&[u8]) -> bool) -> Result<()> {
    let partition = TopicPartition::new(&app.home.names.dead_letter, 0);
    let mut next = 0;
    loop {
        let mut scan = app.home.log.scan(&Extents::from([(partition.clone(), next..Offset::MAX)]))?;
        // A scan takes a quiet topic for a stalled one, and fails after a while.
        while let Ok(Some(chunk)) = scan.next().await {
            for record in chunk.records {
                next = record.offset + 1;
                let letter = DeadLetter::decode(&record.key, &record.headers, record.value);
                let Some(letter) = letter.filter(|letter| is_wanted(&letter.value)) else { continue };
                let DeadLetter { reason, message, topic, partition, offset, .. } =
                    without_erased(letter, &*app.erased().await?);
                let line = format!("refused {topic}[{partition}] offset {offset} as {reason}: {message}");
                if app.out.json {
                    app.out.warn(&line);
                } else {
                    app.out.print(&format!("  {}", plain(&line)))?;
                }
            }
        }
    }
}
