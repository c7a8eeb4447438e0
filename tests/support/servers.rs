//! Real Kafka and Cassandra, reached without the product.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::response::query_result::QueryResult;
use scylla::statement::Statement;

pub use super::repository::root;
pub use super::wait::{DEADLINE, saw, wait_for};

/// The address of the stack that `scripts/test` starts.
pub fn host() -> String {
    std::env::var("STACK_HOST").unwrap_or("127.0.0.1".into())
}

pub fn unique_name() -> String {
    format!("t{}", &uuid::Uuid::new_v4().simple().to_string()[..10])
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(work)
}

pub fn kafka(host: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", format!("{host}:9092")).set("reconnect.backoff.max.ms", "500");
    config
}

pub fn admin(host: &str) -> AdminClient<DefaultClientContext> {
    kafka(host).create().unwrap()
}

fn connect(host: &str) -> anyhow::Result<Session> {
    Ok(block_on(SessionBuilder::new().known_node(host).fetch_schema_metadata(false).build())?)
}

/// Asks over a new connection, since a session spreads its queries over the cluster.
pub fn nodes_known_to(host: &str) -> usize {
    let cluster = connect(host).map(|session| session.get_cluster_state());
    let nodes = cluster.map(|cluster| cluster.get_nodes_info().iter().filter(|node| node.datacenter.is_some()).count());
    saw(format_args!("nodes known to {host}: {nodes:?}"));
    nodes.unwrap_or(0)
}

pub fn session(host: &str) -> Arc<Session> {
    static SESSIONS: Mutex<BTreeMap<String, Arc<Session>>> = Mutex::new(BTreeMap::new());
    let known = SESSIONS.lock().unwrap().get(host).cloned();
    known.unwrap_or_else(|| {
        let session = Arc::new(connect(host).expect("Cassandra is not up: run scripts/stack up"));
        SESSIONS.lock().unwrap().entry(host.into()).or_insert(session).clone()
    })
}

pub fn cql(host: &str, text: &str) -> QueryResult {
    let mut statement = Statement::new(text);
    statement.set_request_timeout(Some(DEADLINE));
    let session = session(host);
    wait_for("a connection", || session.get_cluster_state().get_nodes_info().iter().any(|node| node.is_connected()));
    saw(text);
    block_on(session.query_unpaged(statement, ())).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Deletes a deployment's topics and keyspace, which would slow later tests.
pub fn remove(host: &str, name: &str) {
    let admin = admin(host);
    let metadata = admin.inner().fetch_metadata(None, DEADLINE).unwrap();
    let topics: Vec<&str> =
        metadata.topics().iter().map(|topic| topic.name()).filter(|topic| topic.contains(name)).collect();
    if !topics.is_empty() {
        block_on(admin.delete_topics(&topics, &AdminOptions::new())).unwrap();
    }
    cql(host, &format!("DROP KEYSPACE IF EXISTS {name}"));
}

/// Servers of a test's own, which it may stop and break. They are wiped when it ends.
pub struct Stack {
    pub host: String,
    pub env: Vec<(&'static str, String)>,
}

/// The arguments of `scripts/stack` that run Cassandra's `nodetool`.
pub fn nodetool_at(port: &str) -> String {
    format!("java cassandra org.apache.cassandra.tools.NodeTool -h 127.0.0.1 -p {port}")
}

impl Stack {
    /// Nothing is started yet. `number` is the last byte of a loopback address.
    pub fn at(number: u8, env: &[(&'static str, &str)]) -> Self {
        let env = env.iter().map(|(key, value)| (*key, value.to_string())).collect();
        let stack = Self { host: format!("127.0.0.{number}"), env };
        stack.run("wipe");
        stack
    }

    pub fn up(number: u8) -> Self {
        let stack = Self::at(number, &[]);
        stack.run("up");
        stack
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(root().join("scripts/stack"));
        command.args(arguments.split(' ')).env_remove("STACK_DIR").env_remove("STACK_JMX");
        command.env("STACK_HOST", &self.host).envs(self.env.clone());
        command
    }

    pub fn run(&self, arguments: &str) {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Runs a command that starts with `nodetool`. The stack needs a `STACK_JMX`.
    pub fn nodetool(&self, command: &str) {
        let (_, port) = self.env.iter().find(|(key, _)| *key == "STACK_JMX").unwrap();
        self.run(&command.replace("nodetool", &nodetool_at(port)));
    }

    pub fn folder(&self) -> PathBuf {
        root().join(".stack").join(&self.host)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.command("wipe").status().ok();
    }
}
