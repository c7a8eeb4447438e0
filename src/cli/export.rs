//! `export`.

use std::io::{BufWriter, Write};
use std::num::NonZeroU32;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use super::output::{Output, Stream, count};
use super::rows;
use super::rows::{Csv, ENTRY_HEADER, inert, or_empty};
use crate::ledger::Kind;
use crate::ops::export::{self, Completeness, Export, Exported, Part};
use crate::ops::privacy::copy;
use crate::ops::read::{MiniView, PlayerView};
use crate::ops::scan::{EntryFilter, PlayerDay};
use crate::ports::Store;
use crate::primitives::{MiniPattern, PlayerId, Time};

/// No reader of CSV or of JSON Lines takes a file with this line, because its quote is never closed.
const NOT_WHOLE: &str = "\"the export failed, so this file is not whole";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Every player's entries; those that are counted add up to the totals
    #[command(after_help = "Example:\n  xpledger export entries --since 2026-03-02 --build 412 > entries.csv")]
    Entries {
        #[command(flatten)]
        args: Args,
        /// Only matches, or only grants
        #[arg(long, value_parser = ["match", "grant"])]
        kind: Option<String>,
        /// Only those that have arrived since this time, however old their matches are, and those that copies have displaced
        #[arg(long, value_name = "TIME")]
        arrived_since: Option<Time>,
    },
    /// Every player's totals and levels or, with filters, the sums of the chosen entries
    #[command(after_help = "Example:\n  xpledger export totals --mini account --json > accounts.jsonl")]
    Totals(Args),
    /// All that is held on one player, as one JSON document
    #[command(after_help = "Example:\n  xpledger export player p-1 > p-1.json")]
    Player {
        player: PlayerId,
        /// Go on even if Cassandra may lack awards, or Kafka cannot be asked whether it does
        #[arg(long)]
        allow_incomplete: bool,
        #[command(flatten)]
        author: AuthorArg,
    },
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    /// Only one of N shares of the players, so that N machines can share the work
    #[arg(long, value_name = "I/N")]
    part: Option<Part>,
    /// Read at most this many entries a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Go on even if Cassandra may lack awards, or Kafka cannot be asked whether it does
    #[arg(long)]
    allow_incomplete: bool,
    #[command(flatten)]
    author: AuthorArg,
}

#[derive(clap::Args)]
pub struct FilterArgs {
    /// From this event time on
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Before this event time
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// Only matches of this datacenter
    #[arg(long, value_name = "NAME")]
    datacenter: Option<String>,
    /// Only matches of this mode
    #[arg(long)]
    mode: Option<String>,
    /// Only matches of this build
    #[arg(long)]
    build: Option<String>,
    /// Only this mini or, with a * at its end, those that start so; may be repeated
    #[arg(long)]
    mini: Vec<MiniPattern>,
    /// Only this player
    #[arg(long)]
    player: Option<PlayerId>,
}

impl FilterArgs {
    pub fn checked(self) -> Result<EntryFilter> {
        let Self { since, until, datacenter, mode, build, mini, player } = self;
        ensure!(since.zip(until).is_none_or(|(since, until)| since < until), "--since must be before --until");
        Ok(EntryFilter { since, until, datacenter, mode, build, minis: mini, player, ..EntryFilter::default() })
    }
}

pub async fn run(app: &App<impl Backend>, command: Command) -> Result<()> {
    let stop = app.backend.stop_token()?;
    let done = stop.run_until_cancelled(write(app, command)).await.unwrap_or_else(|| Err(anyhow!("interrupted")));
    if done.is_err() {
        writeln!(app.out.stdout(), "{NOT_WHOLE}").ok();
    }
    done
}

async fn write(app: &App<impl Backend>, command: Command) -> Result<()> {
    let (args, kind, arrived_since, what) = match command {
        Command::Entries { args, kind, arrived_since } => (args, kind, arrived_since, Exported::AllEntries),
        Command::Totals(args) => (args, None, None, Exported::AllTotals),
        Command::Player { player, allow_incomplete, author } => {
            let completeness = if allow_incomplete { Completeness::NotChecked } else { Completeness::Required };
            let deployment = app.deployment_of(app.home.clone(), app.store().await);
            let plan =
                export::plan(&deployment, Exported::Player(player.clone()), completeness).await.map_err(explain)?;
            let copy = copy::write(&deployment.home, deployment.store()?, &player, BufWriter::new(app.out.stdout()));
            return export::execute(&deployment, &plan, &app.author(&author.author), copy).await;
        }
    };
    let Args { filter, part, rate, allow_incomplete, author } = args;
    let completeness = if allow_incomplete { Completeness::NotChecked } else { Completeness::Required };
    let kind = kind.map(|kind| if kind == "match" { Kind::Match } else { Kind::Grant });
    let filter = EntryFilter { kind, arrived_since, ..filter.checked()? };
    let is_totals = matches!(what, Exported::AllTotals);

    let deployment = app.deployment_of(app.home.clone(), app.store().await);
    let plan = export::plan(&deployment, what, completeness).await.map_err(explain)?;
    let progress = app.out.progress();
    let part = part.unwrap_or(Part::WHOLE);
    let reader = Export { store: deployment.store()?, filter: &filter, part, rate, progress: &progress };
    let write = async { if is_totals { totals(&reader, &app.out).await } else { entries(&reader, &app.out).await } };
    let rows = export::execute(&deployment, &plan, &app.author(&author.author), write).await?;
    app.out.remark(&format!("exported {}", count(rows, "row")));
    Ok(())
}

async fn entries(export: &Export<'_, impl Store>, output: &Output) -> Result<u64> {
    let mut out = RowWriter::new(output, &ENTRY_HEADER)?;
    let write = async |found: Vec<PlayerDay>| {
        let mut lines = found.iter().flat_map(|day| day.lines.iter().map(|line| (&day.player, line)));
        lines.try_for_each(|(player, line)| out.write(player, line, rows::entry))
    };
    export.entries(write).await?;
    out.finish()
}

async fn totals(export: &Export<'_, impl Store>, output: &Output) -> Result<u64> {
    let header = ["mini_id", "total_xp", "level", "xp_into_level", "xp_to_next_level", "curve", "announced_level"];
    let cells = |MiniView { mini_id, total_xp, progress, curve, announced_level }: &MiniView| {
        let level = progress.level.to_string();
        let into = progress.xp_into_level.to_string();
        let to_next = or_empty(progress.xp_to_next_level);
        [
            inert(mini_id.as_str()),
            total_xp.to_string(),
            level,
            into,
            to_next,
            inert(curve.as_str()),
            announced_level.to_string(),
        ]
    };
    let mut out = RowWriter::new(output, &header)?;
    export
        .totals(|view: PlayerView| view.minis.iter().try_for_each(|mini| out.write(&view.player_id, mini, cells)))
        .await?;
    out.finish()
}

/// Rows that each start with a player's id, as CSV or else as JSON Lines.
struct RowWriter {
    csv: Option<Csv<BufWriter<Stream>>>,
    json: BufWriter<Stream>,
    written: u64,
}

impl RowWriter {
    fn new(output: &Output, header: &[&str]) -> Result<Self> {
        let to = || BufWriter::with_capacity(64 << 10, output.stdout());
        let csv = (!output.json).then(|| Csv::new(to(), &[&["player_id"], header].concat())).transpose()?;
        Ok(Self { csv, json: to(), written: 0 })
    }

    fn write<T: Serialize, const N: usize>(
        &mut self,
        player_id: &PlayerId,
        rest: &T,
        cells: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        #[derive(Serialize)]
        struct JsonRow<'a, T> {
            player_id: &'a PlayerId,
            #[serde(flatten)]
            rest: &'a T,
        }
        self.written += 1;
        if let Some(csv) = &mut self.csv {
            return csv.row([inert(player_id.as_str())].into_iter().chain(cells(rest)));
        }
        serde_json::to_writer(&mut self.json, &JsonRow { player_id, rest }).map_err(std::io::Error::from)?;
        Ok(self.json.write_all(b"\n")?)
    }

    fn finish(mut self) -> Result<u64> {
        self.csv.map(Csv::finish).transpose()?;
        self.json.flush()?;
        Ok(self.written)
    }
}
