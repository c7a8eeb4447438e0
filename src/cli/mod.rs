//! Arguments in, exit code out. Each command has a file, which only wires and prints.

mod activity;
mod app;
mod backend;
mod curve;
mod dead_letters;
mod demo;
mod erase;
mod export;
mod grant;
mod history;
mod init;
mod level_ups;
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
mod verdict;
mod verify;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use app::App;
pub use backend::Backend;
use backend::RealServers;
use clap::{CommandFactory, Parser, Subcommand};
use output::Output;
pub use output::Stream;
use verdict::Verdict;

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
    #[command(flatten)]
    OnServers(Box<ServerCommand>),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(xpledger completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The commands that work on a deployment.
#[derive(Subcommand)]
enum ServerCommand {
    /// Create or migrate the keyspace, tables and topics; safe to repeat
    #[command(after_help = "Examples:\n  xpledger init --curve curve.csv\n  xpledger init --take-over")]
    Init(init::Args),
    /// Run the service: Route, Apply and HTTP
    #[command(after_help = "Examples:\n  xpledger run\n  xpledger run --only http")]
    Run(run::Args),
    /// Produce JSON Lines of matches to a source
    #[command(after_help = "Example:\n  xpledger send matches.jsonl --source eu")]
    Send(send::Args),
    /// Print committed level-ups, or revocations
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
    /// Pause and resume the level-ups, or revoke levels that are no longer held
    #[command(subcommand, after_help = "Example:\n  xpledger level-ups pause --reason 'a bad build'")]
    LevelUps(level_ups::Command),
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
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let done = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let done = runtime.block_on(run_as_process(cli));
        // A call to a server that is down may still be blocking a thread.
        runtime.shutdown_background();
        done
    });
    exit_status(done, Stream::Stderr).into()
}

async fn run_as_process(Cli { config: file, json, log_format, command }: Cli) -> Result<Verdict> {
    let out = Output::new(json, Stream::Stdout, Stream::Stderr);
    let start_logging =
        |config: &Config| telemetry::start_logging(log_format.unwrap_or(config.log.format), config.log.level);
    match command {
        Command::Demo(args) => {
            let config = demo::config(file.as_deref())?.quieter();
            start_logging(&config);
            demo::run(config, file.is_some(), args, out).await?;
        }
        Command::OnServers(command) => {
            let mut config = Config::load(file.as_deref())?;
            if !matches!(*command, ServerCommand::Run(_)) {
                config = config.quieter();
            }
            start_logging(&config);
            return dispatch(App::new(RealServers, config, out)?, *command).await;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "xpledger", &mut script);
            out.stdout().write_all(&script)?;
        }
    }
    Ok(Verdict::Fine)
}

/// Runs a command line in the caller's process, and returns its exit status. The first argument is the program's name.
pub async fn run_on(backend: impl Backend, config: Config, arguments: &[String], stdout: Stream, stderr: Stream) -> u8 {
    let done = match Cli::try_parse_from(arguments) {
        Ok(Cli { json, command: Command::OnServers(command), .. }) => {
            let out = Output::new(json, stdout, stderr.clone());
            async { dispatch(App::new(backend, config, out)?, *command).await }.await
        }
        Ok(_) => Err(anyhow!("this command needs a process of its own")),
        Err(usage) => {
            let mut stream = if usage.use_stderr() { stderr } else { stdout };
            write!(stream, "{usage}").ok();
            return usage.exit_code() as u8;
        }
    };
    exit_status(done, stderr)
}

async fn dispatch(app: App<impl Backend>, command: ServerCommand) -> Result<Verdict> {
    match command {
        ServerCommand::Init(args) => init::run(&app, args).await?,
        ServerCommand::Run(args) => run::run(app, args).await?,
        ServerCommand::LevelUps(command) => level_ups::run(&app, command).await?,
        ServerCommand::Send(args) => send::run(&app, args).await?,
        ServerCommand::Tail(args) => tail::run(&app, args).await?,
        ServerCommand::Show(args) => show::run(&app, args).await?,
        ServerCommand::History(args) => history::run(&app, args).await?,
        ServerCommand::Export(command) => export::run(&app, command).await?,
        ServerCommand::Rollup(args) => rollup::run(&app, args).await?,
        ServerCommand::Verify(args) => return verify::run(&app, args).await,
        ServerCommand::Replay(args) => return replay::run(&app, args).await,
        ServerCommand::Repartition(args) => repartition::run(&app, args).await?,
        ServerCommand::Standby(command) => standby::run(&app, command).await?,
        ServerCommand::Skip(args) => skip::run(&app, args).await?,
        ServerCommand::Curve(command) => curve::run(&app, command).await?,
        ServerCommand::Grant(args) => grant::grant(&app, args).await?,
        ServerCommand::Import(args) => grant::import(&app, args).await?,
        ServerCommand::Adjust(args) => grant::correct::adjust(&app, args).await?,
        ServerCommand::Grants(command) => grant::past::run(&app, command).await?,
        ServerCommand::Erase(args) => return erase::run(&app, args).await,
        ServerCommand::DeadLetters(command) => return dead_letters::run(&app, command).await,
        ServerCommand::Activity(args) => activity::run(&app, args).await?,
        ServerCommand::Status => return status::run(&app).await,
    }
    Ok(Verdict::Fine)
}

/// Prints the error, if there is one.
fn exit_status(done: Result<Verdict>, mut stderr: Stream) -> u8 {
    match done {
        Ok(Verdict::Fine) => 0,
        Ok(Verdict::Finding) => 1,
        // As after `| head`.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) => {
            let lines: Vec<String> = format!("{error:#}").lines().map(output::plain).collect();
            writeln!(stderr, "error: {}", lines.join("\n")).ok();
            1
        }
    }
}
