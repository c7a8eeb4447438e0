//! The same job in Kafka Streams or in Flink, from `benches/peers`, as a running process.

use std::path::PathBuf;
use std::process::{Child, Command};

use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use tempfile::TempDir;

use crate::rig::PARTITIONS;
use crate::support::deployment::succeeds;
use crate::support::servers::{admin, block_on, host, remove, root, unique_name, wait_for};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    KafkaStreams,
    Flink,
}

pub struct Peer {
    pub name: String,
    pub process: Child,
    _state: TempDir,
}

impl Framework {
    fn folder(self) -> &'static str {
        match self {
            Self::KafkaStreams => "streams",
            Self::Flink => "flink",
        }
    }

    fn jvm_options(self) -> PathBuf {
        root().join("benches/peers").join(self.folder()).join("jvm.options")
    }

    fn class_path(self) -> String {
        format!("{0}:{0}/*", root().join("target/peers").join(self.folder()).display())
    }

    pub fn build(self) {
        succeeds(Command::new(root().join("scripts/build-peer")).arg(self.folder()));
    }
}

impl Peer {
    pub fn start(framework: Framework, curve: &[i64]) -> Self {
        let host = host();
        let name = unique_name();
        let state = TempDir::new().unwrap();
        let admin = admin(&host);
        let topics = ["eu.match-end", "level-up"].map(|topic| format!("{name}.{topic}"));
        for topic in &topics {
            let new = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(1));
            block_on(admin.create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
            wait_for("the topic", || {
                let found = admin.inner().fetch_metadata(Some(topic), std::time::Duration::from_secs(5));
                found.is_ok_and(|found| !found.topics()[0].partitions().is_empty())
            });
        }
        let process = Command::new("java")
            .arg(format!("@{}", framework.jvm_options().display()))
            .arg(format!("-Djava.io.tmpdir={}", state.path().display()))
            .args(["-cp", &framework.class_path(), "Job", &name, &format!("{host}:9092"), &host, &topics[0]])
            .arg(state.path())
            .arg(Vec::from_iter(curve.iter().map(i64::to_string)).join(","))
            .spawn()
            .unwrap();
        Self { name, process, _state: state }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
        if !std::thread::panicking() {
            remove(&host(), &self.name);
        }
    }
}
