//! The same job in Kafka Streams, from `benches/streams`, as a running process.

use std::process::{Child, Command};

use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use tempfile::TempDir;

use crate::rig::PARTITIONS;
use crate::support::deployment::succeeds;
use crate::support::servers::{admin, block_on, host, remove, root, unique_name, wait_for};

pub struct Streams {
    pub name: String,
    pub process: Child,
    _state: TempDir,
}

fn class_path() -> String {
    format!("{0}:{0}/*", root().join("target/streams").display())
}

impl Streams {
    pub fn build() {
        let source = root().join("benches/streams");
        let built = root().join("target/streams");
        let into = format!("-DoutputDirectory={}", built.display());
        succeeds(Command::new("mvn").args(["-q", "-B", "dependency:copy-dependencies", &into, "-f"]).arg(&source));
        succeeds(Command::new("javac").args(["-cp", &class_path(), "-d"]).arg(built).arg(source.join("Peer.java")));
    }

    pub fn start() -> Self {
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
            .args(["-Xmx1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"])
            .args(["-cp", &class_path(), "Peer", &name, &format!("{host}:9092"), &host, &topics[0]])
            .arg(state.path())
            .spawn()
            .unwrap();
        Self { name, process, _state: state }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
        if !std::thread::panicking() {
            remove(&host(), &self.name);
        }
    }
}
