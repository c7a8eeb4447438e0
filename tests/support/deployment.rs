//! The product under a name of its own: its commands and its running instances.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::SystemTime;

use serde_json::Value;
use tempfile::TempDir;

use super::clients::{Producer, Subscriber};
use super::model::{self, DEFAULT_CURVE, Totals};
use super::servers::{self, unique_name, wait_for};
use super::v1::{LevelUp, MatchEnded};

pub const PARTITIONS: i32 = 4;
pub const TWO_SOURCES: &str = "source = [{ name = 'eu' }, { name = 'us', format = 'json' }]";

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

    /// `{name}` stands for the deployment's.
    pub fn configure(&self, config: &str) {
        self.write("xpledger.toml", &config.replace("{name}", &self.name));
    }

    pub fn write(&self, file: &str, text: &str) {
        std::fs::write(self.folder.path().join(file), text).unwrap();
    }

    pub fn topic(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.name)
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
        self.command(arguments).output().unwrap()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        succeeds(&mut self.command(arguments))
    }

    /// Whatever the exit status.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        let output = self.run(&format!("{arguments} --json"));
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{arguments}: {}", text(&output)))
    }

    /// Exits 1, having said all of these.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, wanted: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{arguments}: {}", text(&output));
        assert_says(&text(&output), wanted);
        text(&output)
    }

    pub fn start(&self) -> Instance {
        self.start_with("run")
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

    /// Waits until the by-player topic holds all that the sources do.
    #[track_caller]
    pub fn wait_until_routed(&self) {
        wait_for("Route", || column(&self.json("status")["sources"], "lag").iter().all(|lag| lag == "0"));
    }

    /// Waits until `status` shows that every source that can be reached is applied and announced.
    #[track_caller]
    pub fn settle(&self) {
        wait_for("the pipeline to come to rest", || {
            let status = self.json("status");
            let apply = &status["apply"];
            status["sources"].as_array().unwrap().iter().all(|source| source["lag"] == 0)
                && (apply["lag"] == 0 && apply["recovery_due"] == 0 && apply["curve_walk_due"] == false)
                && ["refilling", "walking"].iter().all(|state| apply["states"][state].as_u64().unwrap_or(0) == 0)
        });
    }

    /// Marks are stored after the commit that `settle` waits for, and before the next checkpoint.
    /// Previews, dry runs and `announced_level` go by them.
    #[track_caller]
    pub fn settle_marks(&self) {
        self.settle();
        let settled_at = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        wait_for("the marks", || {
            let oldest = self.cql("SELECT toUnixTimestamp(min(saved_at)) FROM {name}.checkpoints");
            oldest.into_rows_result().unwrap().single_row::<(i64,)>().unwrap().0 > settled_at
        });
    }

    /// The codes of what `status` finds.
    pub fn findings(&self) -> Vec<String> {
        column(&self.json("status")["findings"], "code")
    }

    /// Waits until `status` has this finding, and returns its problem and its action.
    #[track_caller]
    pub fn finding(&self, code: &str) -> String {
        let mut found = None;
        wait_for(&format!("the finding {code}"), || {
            let status = self.json("status");
            found = status["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code).cloned();
            found.is_some()
        });
        ["problem", "action"].map(|key| found.as_ref().unwrap()[key].as_str().unwrap()).join("\n")
    }

    /// Waits until `status` shows this many partitions in the state.
    #[track_caller]
    pub fn wait_for_state(&self, state: &str, partitions: i32) {
        let what = format!("{partitions} {state} partitions");
        wait_for(&what, || self.json("status")["apply"]["states"][state] == partitions);
    }

    #[track_caller]
    pub fn wait_until_well(&self) {
        wait_for("all to be well", || self.run("status").status.success());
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

    /// At rest, the totals are exact, every level is announced once, and `verify` finds nothing.
    #[track_caller]
    pub fn expect(&self, instance: &Instance, matches: &[MatchEnded]) {
        self.settle();
        let totals = model::totals(matches);
        instance.expect(&totals);
        model::assert_announced(&self.level_ups(), &model::reached(&totals, &DEFAULT_CURVE));
        self.ok("verify");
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
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        succeeds(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())]));
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the exit", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }

    pub fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(self.exit_code(), Some(0), "{}", self.log());
    }

    pub fn text(&self, path: &str) -> (u16, String) {
        let mut response = self.agent.get(format!("http://{}{path}", self.http)).call().unwrap();
        (response.status().as_u16(), response.body_mut().with_config().read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        let (status, body) = self.text(path);
        (status, serde_json::from_str(&body).unwrap())
    }

    /// The sum of the series that start so.
    pub fn metric(&self, start: &str) -> f64 {
        let (_, metrics) = self.text("/metrics");
        metrics
            .lines()
            .filter(|line| line.starts_with(start))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// How many of its partitions are in the state.
    pub fn partitions(&self, state: &str) -> i32 {
        self.metric(&format!("xpledger_partition_states{{state=\"{state}\"}}")) as i32
    }

    /// Waits for these totals, where the pipeline as a whole cannot come to rest.
    #[track_caller]
    pub fn reaches(&self, wanted: &Totals) {
        wait_for("the totals", || self.totals(wanted.keys().map(|(player, _)| player)) == *wanted);
    }

    pub fn totals<'a>(&self, players: impl IntoIterator<Item = &'a String>) -> Totals {
        wait_for("reads to be served", || self.get("/v1/curve").0 == 200);
        let mut totals = Totals::new();
        for player in BTreeSet::from_iter(players) {
            for mini in self.get(&format!("/v1/players/{player}")).1["minis"].as_array().unwrap() {
                totals.insert(
                    (player.clone(), mini["mini_id"].as_str().unwrap().into()),
                    mini["total_xp"].as_i64().unwrap(),
                );
            }
        }
        totals
    }

    #[track_caller]
    pub fn expect(&self, wanted: &Totals) {
        let read = self.totals(wanted.keys().map(|(player, _)| player));
        let first_difference = read.iter().zip(wanted).find(|(read, wanted)| read != wanted);
        assert_eq!((first_difference, read.len()), (None, wanted.len()), "totals read, and wanted");
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(servers::DEADLINE))
        .build()
        .into()
}

pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// Returns standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{:?}: {}", command.get_args(), text(&output));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &[&str]) {
    assert!(wanted.iter().all(|part| text.contains(part)), "wanted {wanted:?} in: {text}");
}

/// One field of each item, as text.
pub fn column(items: &Value, key: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().map_or(item[key].to_string(), Into::into)).collect()
}
