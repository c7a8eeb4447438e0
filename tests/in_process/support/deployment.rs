//! A deployment on the twins. Each command and each instance has a thread and a runtime in place of a process.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;
use std::time::SystemTime;

use parking_lot::Mutex;
use prost::Message;
use tempfile::TempDir;
use xpledger::cli::{self, Stream};
use xpledger::config::Config;
use xpledger::memory::Memory;
use xpledger::ports::{Outgoing, TopicPartition};
use xpledger::primitives::Time;

use super::broker::Broker;
pub use super::commands::*;
use super::link::Weather;
use super::log::TwinLog;
pub use super::requests::agent;
use super::twins::Twins;
use super::v1::{LevelUp, MatchEnded};
use super::wait::{saw, wait_for};

/// As much as a process's main thread has.
const STACK_BYTES: usize = 8 << 20;
/// An argument with one of these endings names a file in the deployment's folder.
const FILE_ENDINGS: [&str; 4] = [".csv", ".html", ".jsonl", ".xlsx"];

type Buffer = Arc<Mutex<Vec<u8>>>;

/// The log of every command and instance of every test, since a process has one.
static LOG: LazyLock<Buffer> = LazyLock::new(|| {
    let buffer = Buffer::default();
    let stream = Stream::Buffer(buffer.clone());
    tracing_subscriber::fmt().with_env_filter("xpledger=info").with_writer(move || stream.clone()).json().init();
    buffer
});

pub struct Deployment {
    pub name: String,
    pub folder: TempDir,
    pub env: BTreeMap<&'static str, String>,
    broker: Broker,
    pub store: Memory,
}

impl Deployment {
    /// After `init`.
    pub fn new() -> Self {
        let deployment = Self::with_config(TWO_SOURCES);
        deployment.ok("init");
        deployment
    }

    /// Before `init`.
    pub fn with_config(config: &str) -> Self {
        LazyLock::force(&LOG);
        let name = "xp".to_owned();
        let env = [("XPLEDGER_NAME", name.clone()), ("XPLEDGER_KAFKA__PARTITIONS", PARTITIONS.to_string())].into();
        let broker = Broker::default();
        broker.get().real_clock = Some(now);
        let deployment = Self { name, folder: TempDir::new().unwrap(), env, broker, store: Memory::default() };
        deployment.configure(config);
        deployment
    }

    pub fn run(&self, arguments: &str) -> Output {
        let mut words = shlex::split(arguments).unwrap();
        // A process would take the author from $USER.
        let help = self.spawn([&words[..], &["--help".into()]].concat()).output();
        if text(&help).contains("Who is making this change") && !arguments.contains("--author") {
            words.push("--author=tester".into());
        }
        let output = self.spawn(words).output();
        saw(format_args!("{arguments}: {}", text(&output)));
        output
    }

    pub fn start_with(&self, arguments: &str) -> Instance {
        let process = self.spawn(shlex::split(arguments).unwrap());
        let has_ended = || process.thread.as_ref().is_some_and(JoinHandle::is_finished);
        wait_for("the start", || process.twins.address.get().is_some() || has_ended());
        match process.twins.address.get() {
            Some(address) => Instance { http: address.to_string(), agent: agent(), process },
            None => panic!("{arguments}: {}", text(&process.output())),
        }
    }

    fn spawn(&self, words: Vec<String>) -> Process {
        let file = std::fs::read_to_string(self.folder.path().join("xpledger.toml")).unwrap();
        let config = Config::parse(&file, self.env.iter().map(|(name, value)| (name.to_string(), value.clone())));
        let config = config.unwrap();
        let in_the_folder = |word: String| {
            let is_a_file = FILE_ENDINGS.iter().any(|ending| word.ends_with(ending));
            if is_a_file { self.folder.path().join(word).display().to_string() } else { word }
        };
        let arguments = Vec::from_iter(["xpledger".to_owned()].into_iter().chain(words.into_iter().map(in_the_folder)));

        let log = TwinLog { broker: self.broker.clone(), link: Weather::new(1).link(), wire: None };
        let twins = Twins { log, store: self.store.clone(), stop: Default::default(), address: Arc::default() };
        let backend = twins.clone();
        let run = move || {
            let buffers = [Buffer::default(), Buffer::default()];
            let [stdout, stderr] = buffers.clone().map(Stream::Buffer);
            let killed = backend.log.link.dead.clone();
            let command = Box::pin(cli::run_on(backend, config, &arguments, stdout, stderr));
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let code = runtime.block_on(killed.run_until_cancelled(command));
            // A wait status has the exit code in its second byte, or the signal in its first.
            let status = ExitStatus::from_raw(code.map_or(9, |code| i32::from(code) << 8));
            let [stdout, stderr] = buffers.map(|buffer| buffer.lock().clone());
            Output { status, stdout, stderr }
        };
        Process { twins, thread: Some(std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run).unwrap()) }
    }

    /// To the first partition. As in the methods below, a topic is named by what follows `NAME.`.
    pub fn produce(&self, topic: &str, value: impl Into<Vec<u8>>) {
        self.append(TopicPartition::new(&self.topic(topic), 0), value.into());
    }

    fn append(&self, partition: TopicPartition, value: Vec<u8>) {
        self.broker.get().append(Outgoing::new(partition, "", value), None).unwrap();
    }

    pub fn play(&self, matches: &[MatchEnded]) {
        let partitions = self.broker.get().partitions(&[self.topic("eu.match-end")]);
        for (game, partition) in matches.iter().zip(partitions.into_iter().cycle()) {
            self.append(partition, game.encode_to_vec());
        }
    }

    /// Through one partition, so that they are applied in this order.
    pub fn play_in_order(&self, matches: &[MatchEnded]) {
        matches.iter().for_each(|game| self.produce("eu.match-end", game.encode_to_vec()));
    }

    /// Deletes every record, as retention would.
    pub fn expire(&self, topic: &str) {
        self.broker.get().expire_records(&self.topic(topic), |_, _| None);
    }

    pub fn recreate_topic(&self, topic: &str) {
        let topic = self.topic(topic);
        let mut cluster = self.broker.get();
        let partitions = cluster.partitions(std::slice::from_ref(&topic)).len();
        cluster.delete(&topic);
        cluster.create(&topic, partitions as u32);
    }

    /// Marks are stored after the commit that `settle` waits for, and before the next checkpoint.
    #[track_caller]
    pub fn settle_marks(&self) {
        self.settle();
        let settled_at = now();
        wait_for("the marks", || {
            let tables = self.store.tables();
            let oldest = tables.checkpoints.values().flat_map(BTreeMap::values).map(|saved| saved.saved_at).min();
            saw(format_args!("the oldest checkpoint is from {oldest:?}, and must be past {settled_at:?}"));
            oldest > Some(settled_at)
        });
    }

    /// By player. Each player's are in the order of the topic.
    pub fn level_ups(&self) -> Vec<LevelUp> {
        let topic = self.topic("level-up");
        let cluster = self.broker.get();
        let records = cluster.committed_records(&topic);
        let mut level_ups = Vec::from_iter(records.map(|record| LevelUp::decode(&record.value[..]).unwrap()));
        level_ups.sort_by(|one, other| one.player_id.cmp(&other.player_id));
        level_ups
    }
}

pub fn now() -> Time {
    Time::from_millis(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64)
}

/// A command that is running. Dropping it is as `kill -9`.
struct Process {
    twins: Twins,
    thread: Option<JoinHandle<Output>>,
}

impl Process {
    fn output(mut self) -> Output {
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.twins.log.link.kill();
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

pub struct Instance {
    process: Process,
    pub http: String,
    pub agent: ureq::Agent,
}

impl Instance {
    /// It has the lines of other tests too.
    pub fn log(&self) -> String {
        let log = String::from_utf8_lossy(&LOG.lock()).into_owned();
        saw(format_args!("the log, newest first: {:#?}", Vec::from_iter(log.lines().rev().take(10))));
        log
    }

    pub fn stop(self) {
        self.process.twins.stop.cancel();
        let output = self.process.output();
        assert!(output.status.success(), "{}", text(&output));
    }
}
