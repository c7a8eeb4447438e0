//! The product under a name of its own: its commands and its running instances.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::SystemTime;

use serde_json::Value;
use tempfile::TempDir;

use super::clients::{Producer, Subscriber};
pub use super::commands::*;
pub use super::requests::agent;
use super::servers::{self, saw, unique_name, wait_for};
use super::v1::{LevelUp, MatchEnded};

pub struct Deployment {
    pub name: String,
    pub host: String,
    pub program: PathBuf,
    pub folder: TempDir,
    pub env: BTreeMap<&'static str, String>,
}

impl Deployment {
    /// After `init`, on the shared stack.
    pub fn new() -> Self {
        Self::on(&servers::host())
    }

    pub fn on(host: &str) -> Self {
        let deployment = Self::configured(host, TWO_SOURCES);
        deployment.ok("init");
        deployment
    }

    /// Before `init`, on the shared stack.
    pub fn with_config(config: &str) -> Self {
        Self::configured(&servers::host(), config)
    }

    /// Before `init`.
    pub fn configured(host: &str, config: &str) -> Self {
        let name = unique_name();
        let env = [
            ("XPLEDGER_NAME", name.clone()),
            ("XPLEDGER_KAFKA__BROKERS", format!("{host}:9092")),
            ("XPLEDGER_KAFKA__PARTITIONS", PARTITIONS.to_string()),
            ("XPLEDGER_CASSANDRA__NODES", format!("{host}:9042")),
            ("XPLEDGER_HTTP__LISTEN", "127.0.0.1:0".into()),
            ("USER", "tester".into()),
        ];
        let program = env!("CARGO_BIN_EXE_xpledger").into();
        let folder = TempDir::new().unwrap();
        let deployment = Self { name, host: host.into(), program, folder, env: env.into() };
        deployment.configure(config);
        deployment
    }

    pub fn cql(&self, text: &str) -> scylla::response::query_result::QueryResult {
        servers::cql(&self.host, &text.replace("{name}", &self.name))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        saw(format_args!("{arguments}: {}", text(&output)));
        output
    }

    pub fn start_with(&self, arguments: &str) -> Instance {
        let log = self.folder.path().join(unique_name());
        let process =
            self.command(arguments).arg("--log-format=json").stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut instance = Instance { process, log, http: String::new(), agent: agent() };
        wait_for("the start", || instance.log().contains('\n'));
        let first: Value = serde_json::from_str(instance.log().lines().next().unwrap())
            .unwrap_or_else(|_| panic!("{}", instance.log()));
        instance.http = first["http"].as_str().unwrap().into();
        instance
    }

    /// Once each of them owns partitions.
    pub fn start_two(&self) -> [Instance; 2] {
        let instances = [self.start(), self.start()];
        let share = self.env["XPLEDGER_KAFKA__PARTITIONS"].parse::<f64>().unwrap() / 2.0;
        wait_for("two owners", || {
            instances.iter().all(|instance| instance.metric("xpledger_owned_partitions") == share)
        });
        instances
    }

    pub fn play(&self, matches: &[MatchEnded]) {
        Producer::new(&self.host).play(&self.topic("eu.match-end"), matches);
    }

    /// Through one partition, so that they are applied in this order.
    pub fn play_in_order(&self, matches: &[MatchEnded]) {
        Producer::new(&self.host).play_in_order(&self.topic("eu.match-end"), matches);
    }

    /// Marks are stored after the commit that `settle` waits for, and before the next checkpoint.
    /// Previews, dry runs and `announced_level` go by them.
    #[track_caller]
    pub fn settle_marks(&self) {
        self.settle();
        let settled_at = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        wait_for("the marks", || {
            let oldest = self.cql("SELECT toUnixTimestamp(min(saved_at)) FROM {name}.checkpoints");
            let (oldest,) = oldest.into_rows_result().unwrap().single_row::<(Option<i64>,)>().unwrap();
            saw(format_args!("the oldest checkpoint is from {oldest:?}, and must be past {settled_at}"));
            oldest > Some(settled_at)
        });
    }

    pub fn subscribe(&self) -> Subscriber {
        Subscriber::new(&self.host, &self.topic("level-up"))
    }

    /// By player, since partitions are read in any order. Each player's are in the order of the topic.
    pub fn level_ups(&self) -> Vec<LevelUp> {
        let mut level_ups = self.subscribe().catch_up().level_ups();
        level_ups.sort_by(|one, other| one.player_id.cmp(&other.player_id));
        level_ups
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the logs of {} are in {}", self.name, self.folder.path().display());
        } else if self.host == servers::host() {
            servers::remove(&self.host, &self.name);
        }
    }
}

pub struct Instance {
    pub process: Child,
    log: PathBuf,
    pub http: String,
    pub agent: ureq::Agent,
}

impl Instance {
    pub fn log(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap();
        saw(format_args!("the log, newest first: {:#?}", Vec::from_iter(log.lines().rev().take(10))));
        log
    }

    pub fn signal(&self, name: &str) {
        succeeds(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())]));
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the exit", || {
            self.log();
            self.process.try_wait().unwrap().is_some()
        });
        self.process.wait().unwrap().code()
    }

    pub fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(self.exit_code(), Some(0), "{}", self.log());
    }

    /// The sum of the series that start so.
    pub fn metric(&self, start: &str) -> f64 {
        let metrics = self.request("get", "/metrics", &[], "").into_body();
        let deployment = regex::Regex::new(r#"deployment="[^"]*",?"#).unwrap();
        let metrics = deployment.replace_all(&metrics, "");
        let series = Vec::from_iter(metrics.lines().filter(|line| line.starts_with(start)));
        saw(format_args!("{start}: {series:?}"));
        series.iter().map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// How many of its partitions are in the state.
    pub fn partitions(&self, state: &str) -> i32 {
        self.metric(&format!("xpledger_partition_states{{state=\"{state}\"}}")) as i32
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
