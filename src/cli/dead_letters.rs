//! `dead-letters`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde::Serialize;
use serde_json::json;

use super::Verdict;
use super::app::App;
use super::output::{count, plain};
use crate::ops::dead_letters::{self, Filter, Open};
use crate::wire::Reason;
use crate::wire::dead_letter::DeadLetter;

const VALUE_BYTES_SHOWN: usize = 200;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open dead letters, oldest first
    #[command(after_help = "Example:\n  xpledger dead-letters list --source eu --reason bad_id")]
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
}

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { source, reason, id }: FilterArgs) -> Self {
        Self { source, reason, id }
    }
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    letter: DeadLetter,
    /// The start of the value, with every byte that is not printable ASCII escaped.
    value: String,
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
    while let Some(letters) = open.next().await? {
        total += letters.len();
        for mut letter in letters.into_iter().take(limit - listed.len()) {
            let mut value = std::mem::take(&mut letter.value);
            value.truncate(VALUE_BYTES_SHOWN);
            listed.push(Listed { letter, value: value.escape_ascii().to_string() });
        }
    }
    app.out.report(&json!({ "open": total, "dead_letters": listed }), || {
        let describe = |Listed { letter, value }: &Listed| {
            let DeadLetter { id, reason, message, source, topic, partition, offset, .. } = letter;
            let origin = plain(&format!("{id}  {reason}  {source}  {topic}[{partition}] offset {offset}"));
            format!("{origin}\n  {}\n  value: {value}\n", plain(message))
        };
        format!(
            "{}{} open, {} listed",
            listed.iter().map(describe).collect::<String>(),
            count(total, "dead letter"),
            listed.len()
        )
    })
}
