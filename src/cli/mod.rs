//! Arguments in, exit code out. Each command has a file, which only wires and prints.

mod activity;
mod app;
mod curve;
mod dead_letters;
mod demo;
mod erase;
mod export;
mod grant;
mod history;
mod init;
mod output;
mod repartition;
mod replay;
mod rollup;
mod rows;
mod run;
mod send;
mod service;
mod show;
mod skip;
mod standby;
mod status;
mod tail;
mod take_over;
mod verify;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use app::App;
use clap::{CommandFactory, Parser, Subcommand};
use output::Output;

use crate::config::Config;
use crate::telemetry::{self, LogFormat};

/// Counts XP from match-end events once, and announces each level-up once.
#[derive(Parser)]
#[command(
    version,
    after_help = "Example:\n  xpledger demo\n\nExit status: 0 success, 1 a failure or a finding, 2 wrong usage."
)]
struct Cli {
    /// The configuration [default: xpledger.toml, if there is one]
    #[arg(long, global = true, env = "XPLEDGER_CONFIG", value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 101)]
    json: bool,
    /// How to write logs, which go to standard error
    #[arg(long, global = true, value_name = "FORMAT", display_order = 102)]
    log_format: Option<LogFormat>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole pipeline in one process, with nothing else installed
    #[command(after_help = "Examples:\n  xpledger demo\n  xpledger demo matches.jsonl\n  xpledger demo --serve")]
    Demo(demo::Args),
    /// Create or migrate the keyspace, tables and topics; safe to repeat
    #[command(after_help = "Examples:\n  xpledger init --curve curve.csv\n  xpledger init --take-over")]
    Init(init::Args),
    /// Run the service: Route, Apply and HTTP
    #[command(after_help = "Examples:\n  xpledger run\n  xpledger run --only http")]
    Run(run::Args),
    /// Produce JSON Lines of matches to a source
    #[command(after_help = "Example:\n  xpledger send matches.jsonl --source eu")]
    Send(send::Args),
    /// Print committed level-ups
    #[command(after_help = "Example:\n  xpledger tail --follow --json")]
    Tail(tail::Args),
    /// Print a player's totals and levels
    #[command(after_help = "Example:\n  xpledger show p-1 --as-of 2026-03-03T12:00:00Z")]
    Show(show::Args),
    /// Print a player's ledger
    #[command(after_help = "Example:\n  xpledger history p-1 --mini gnoll-brute --since 2026-03-01 --csv")]
    History(history::Args),
    /// Print every player's entries or totals, or all that is held on one player
    #[command(subcommand, after_help = "Example:\n  xpledger export totals > totals.csv")]
    Export(export::Command),
    /// Roll up every player; totals never depend on it
    #[command(after_help = "Example:\n  xpledger rollup --wait")]
    Rollup(rollup::Args),
    /// Check sums, rollups and marks against the ledger
    #[command(after_help = "Example:\n  xpledger verify p-1 --repair")]
    Verify(verify::Args),
    /// Read sources and grants again, wait until they are applied, and close gaps
    #[command(after_help = "Example:\n  xpledger replay --source eu --since 2026-03-01")]
    Replay(replay::Args),
    /// Raise the partition count, while everything runs
    #[command(after_help = "Example:\n  xpledger repartition 48")]
    Repartition(repartition::Args),
    /// Look after the standby datacenters
    #[command(subcommand, after_help = "Example:\n  xpledger standby repaired")]
    Standby(standby::Command),
    /// Pass over an internal record that no version can read
    #[command(after_help = "Example:\n  xpledger skip xp.by-player 3 1041")]
    Skip(skip::Args),
    /// See, try and change the level curves
    #[command(subcommand, after_help = "Example:\n  xpledger curve preview curve.xlsx")]
    Curve(curve::Command),
    /// Add or take back XP, for one player or from a sheet
    #[command(after_help = "Examples:\n  xpledger grant outage.csv --id outage-0302 --reason 'Monday outage'\n  \
                            xpledger grant --player p-1 --mini account --xp 50 --id ticket-7 --reason 'lost match'")]
    Grant(grant::GrantArgs),
    /// Bring in opening balances, with no level-up for levels already paid
    #[command(after_help = "Example:\n  xpledger import balances.csv --id opening --dry-run")]
    Import(grant::ImportArgs),
    /// Make the matches of some period count more or less than they did
    #[command(
        after_help = "Example:\n  xpledger adjust --factor 0.1 --since 2026-03-02 --until 2026-03-03 --build 412 \
                            --id build-412 --reason 'ten times the XP' --dry-run"
    )]
    Adjust(grant::correct::AdjustArgs),
    /// See or undo past grants, imports and adjustments
    #[command(subcommand, after_help = "Example:\n  xpledger grants list")]
    Grants(grant::past::Command),
    /// Erase players for good, or say what remains of one
    #[command(
        after_help = "Examples:\n  xpledger erase p-1\n  xpledger erase --file leavers.csv\n  xpledger erase p-1 --check"
    )]
    Erase(erase::Args),
    /// See, retry or dismiss what was refused
    #[command(subcommand, after_help = "Example:\n  xpledger dead-letters list --source eu")]
    DeadLetters(dead_letters::Command),
    /// Say who granted, changed, exported or erased what, and when
    #[command(after_help = "Example:\n  xpledger activity --player p-1 --since 2026-03-01")]
    Activity(activity::Args),
    /// Say whether all is well and, if not, what to do
    #[command(after_help = "Example:\n  xpledger status --json")]
    Status,
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(xpledger completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Fine,
    Finding,
}

impl Verdict {
    fn fine_if(fine: bool) -> Self {
        if fine { Self::Fine } else { Self::Finding }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let done = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let done = runtime.block_on(dispatch(cli));
        // A call to a server that is down may still be blocking a thread.
        runtime.shutdown_background();
        done
    });
    match done {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Finding) => ExitCode::FAILURE,
        // As after `| head`.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let lines: Vec<String> = format!("{error:#}").lines().map(output::plain).collect();
            writeln!(std::io::stderr(), "error: {}", lines.join("\n")).ok();
            ExitCode::FAILURE
        }
    }
}

async fn dispatch(Cli { config, json, log_format, command }: Cli) -> Result<Verdict> {
    let out = Output::new(json);
    let start = |config: Config| {
        telemetry::start_logging(log_format.unwrap_or(config.log.format), config.log.level);
        config
    };
    let quiet = || Config::load(config.as_deref()).map(Config::quieter).map(start);
    let app = || App::new(quiet()?, out.clone());
    match command {
        Command::Demo(args) => {
            demo::run(start(demo::config(config.as_deref())?.quieter()), config.is_some(), args, out.clone()).await?
        }
        Command::Init(args) => init::run(&app()?, args).await?,
        Command::Run(args) => run::run(App::new(start(Config::load(config.as_deref())?), out.clone())?, args).await?,
        Command::Send(args) => send::run(&app()?, args).await?,
        Command::Tail(args) => tail::run(&app()?, args).await?,
        Command::Show(args) => show::run(&app()?, args).await?,
        Command::History(args) => history::run(&app()?, args).await?,
        Command::Export(command) => export::run(&app()?, command).await?,
        Command::Rollup(args) => rollup::run(&app()?, args).await?,
        Command::Verify(args) => return verify::run(&app()?, args).await,
        Command::Replay(args) => return replay::run(&app()?, args).await,
        Command::Repartition(args) => repartition::run(&app()?, args).await?,
        Command::Standby(command) => standby::run(&app()?, command).await?,
        Command::Skip(args) => skip::run(&app()?, args).await?,
        Command::Curve(command) => curve::run(&app()?, command).await?,
        Command::Grant(args) => grant::grant(&app()?, args).await?,
        Command::Import(args) => grant::import(&app()?, args).await?,
        Command::Adjust(args) => grant::correct::adjust(&app()?, args).await?,
        Command::Grants(command) => grant::past::run(&app()?, command).await?,
        Command::Erase(args) => return erase::run(&app()?, args).await,
        Command::DeadLetters(command) => return dead_letters::run(&app()?, command).await,
        Command::Activity(args) => activity::run(&app()?, args).await?,
        Command::Status => return status::run(&app()?).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "xpledger", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(Verdict::Fine)
}
