//! `dead-letters`.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::builder::PossibleValuesParser;
use serde::Serialize;
use serde_json::json;

use super::Verdict;
use super::app::App;
use super::output::{count, or_dash, plain};
use crate::ledger::Time;
use crate::ops::dead_letters::{self, Filter, Open};
use crate::pipeline::ports::{Extents, Log, Offset, Scan, TopicPartition};
use crate::wire::Reason;
use crate::wire::dead_letter::DeadLetter;

const VALUE_BYTES_SHOWN: usize = 200;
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
    Retry(FilterArgs),
    /// Close them without counting them
    #[command(after_help = "Example:\n  xpledger dead-letters dismiss --source eu --reason undecodable")]
    Dismiss {
        #[command(flatten)]
        filter: FilterArgs,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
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

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { source, reason, id, player, event, since, until }: FilterArgs) -> Self {
        Self { source, reason, id, player, event, since, until }
    }
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    letter: DeadLetter,
    /// The start of the value, with every byte that is not printable ASCII escaped.
    value: String,
    /// The whole value, if it is UTF-8.
    value_text: Option<String>,
    value_base64: Option<String>,
}

impl Listed {
    fn new(mut letter: DeadLetter, with_whole_value: bool) -> Self {
        let bytes = std::mem::take(&mut letter.value);
        let value = bytes[..bytes.len().min(VALUE_BYTES_SHOWN)].escape_ascii().to_string();
        let whole = with_whole_value.then_some(bytes);
        let value_base64 = whole.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        Self { letter, value, value_text: whole.and_then(|bytes| String::from_utf8(bytes).ok()), value_base64 }
    }

    fn describe(&self) -> String {
        let DeadLetter { id, reason, message, source, topic, partition, offset, refused_at, .. } = &self.letter;
        let origin = format!("{id}  {reason}  {source}  {topic}[{partition}] offset {offset}");
        let value = self.value.replace("\\\"", "\"");
        format!("{}  {}\n  {}\n  value: {value}\n", plain(&origin), or_dash(*refused_at), plain(message))
    }
}

pub async fn run(app: &App, command: Command) -> Result<Verdict> {
    let home = app.checked_home().await?;
    match command {
        Command::List { filter, limit } => list(app, &filter.into(), limit as usize).await?,
        Command::Retry(filter) => {
            let retried = dead_letters::retry(home, &app.feeds, &filter.into()).await?;
            app.out.report(&retried, || {
                let example: String = retried
                    .first_problem
                    .iter()
                    .map(|problem| format!("; the first because {}", plain(problem)))
                    .collect();
                format!("{} accepted and closed, {} still open{example}", retried.accepted, retried.still_open)
            })?;
            return Ok(Verdict::fine_if(retried.still_open == 0));
        }
        Command::Dismiss { filter, yes } => {
            let filter = filter.into();
            if app.out.can_ask() && !yes {
                let open = dead_letters::count(home, &filter).await?;
                app.out.confirm(&format!("Dismiss {}? Their XP will not be counted.", count(open, "dead letter")))?;
            }
            let dismissed = dead_letters::dismiss(home, &filter).await?;
            app.out.report(&json!({ "dismissed": dismissed }), || {
                format!("dismissed {}", count(dismissed, "dead letter"))
            })?;
        }
    }
    Ok(Verdict::Fine)
}

async fn list(app: &App, filter: &Filter, limit: usize) -> Result<()> {
    let (mut open, mut listed, mut total) = (Open::start(&app.home, filter).await?, Vec::new(), 0);
    let mut room = MAX_WHOLE_VALUE_BYTES;
    while let Some(letters) = open.next().await? {
        total += letters.len();
        for letter in letters.into_iter().take(limit - listed.len()) {
            let room_after = room.checked_sub(letter.value.len()).filter(|_| app.out.json);
            room = room_after.unwrap_or(room);
            listed.push(Listed::new(letter, room_after.is_some()));
        }
    }
    if app.out.json && listed.iter().any(|listed| listed.value_base64.is_none()) {
        app.out.warn("some values are too large to list together: ask for one with --id");
    }
    app.out.report(&json!({ "open": total, "dead_letters": listed }), || {
        let letters: String = listed.iter().map(Listed::describe).collect();
        format!("{letters}{} open, {} listed", count(total, "dead letter"), listed.len())
    })
}

/// Prints each letter as it is written, for ever. Under `--json`, standard output is left to the level-ups.
pub async fn follow(app: &App) -> Result<()> {
    let (partition, mut next) = (TopicPartition::new(&app.home.names.dead_letter, 0), 0);
    loop {
        let mut scan = app.home.log.scan(&Extents::from([(partition.clone(), next..Offset::MAX)]))?;
        // A scan takes a quiet topic for a stalled one, and fails after a while.
        while let Ok(Some(chunk)) = scan.next().await {
            for record in chunk.records {
                next = record.offset + 1;
                let Some(letter) = DeadLetter::decode(&record.key, &record.headers, record.value) else { continue };
                let DeadLetter { reason, message, topic, partition, offset, .. } = letter;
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
