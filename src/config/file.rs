//! Every key, with its default. `deploy/xpledger.toml` explains each.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use toml::{Table, Value};
use tracing::level_filters::LevelFilter;

use crate::telemetry::LogFormat;
use crate::wire::Format;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub name: String,
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    pub cache_mb: u32,
    pub max_grant_xp: Option<u64>,
    pub kafka: KafkaSection,
    pub cassandra: CassandraSection,
    pub http: Http,
    pub log: Logging,
    pub source: Vec<SourceSection>,
}

impl Default for File {
    fn default() -> Self {
        Self {
            name: "xp".into(),
            grace: Duration::from_secs(3600),
            cache_mb: 256,
            max_grant_xp: None,
            kafka: KafkaSection::default(),
            cassandra: CassandraSection::default(),
            http: Http::default(),
            log: Logging::default(),
            source: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSection {
    pub brokers: String,
    pub partitions: u32,
    pub replication_factor: Option<NonZeroU32>,
    #[serde(with = "humantime_serde")]
    pub retention: Option<Duration>,
    pub level_up_format: Format,
    pub progress: bool,
    #[serde(deserialize_with = "unquoted_table")]
    pub properties: Table,
    pub property_files: Table,
}

impl Default for KafkaSection {
    fn default() -> Self {
        let (replication_factor, retention, level_up_format, properties, property_files) = Default::default();
        Self {
            brokers: "127.0.0.1:9092".into(),
            partitions: 12,
            replication_factor,
            retention,
            level_up_format,
            progress: false,
            properties,
            property_files,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CassandraSection {
    pub nodes: Vec<String>,
    pub datacenter: Option<String>,
    pub replicate_to: Vec<String>,
    pub replication_factor: Option<NonZeroU32>,
    pub username: Option<String>,
    #[serde(deserialize_with = "unquoted_secret")]
    pub password: Option<String>,
    pub password_file: Option<PathBuf>,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    /// The client's certificate chain, for nodes that ask for one.
    pub cert_file: Option<PathBuf>,
    /// Unset, the key is in `cert_file` too.
    pub key_file: Option<PathBuf>,
}

impl Default for CassandraSection {
    fn default() -> Self {
        Self {
            nodes: vec!["127.0.0.1:9042".into()],
            datacenter: None,
            replicate_to: Vec::new(),
            replication_factor: None,
            username: None,
            password: None,
            password_file: None,
            tls: false,
            ca_file: None,
            cert_file: None,
            key_file: None,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub listen: SocketAddr,
    pub open: bool,
    #[serde(deserialize_with = "unquoted_secret")]
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub user: Vec<User>,
    pub user_header: Option<String>,
    #[serde(deserialize_with = "unquoted_secret")]
    pub proxy_token: Option<String>,
    pub proxy_token_file: Option<PathBuf>,
}

impl Default for Http {
    fn default() -> Self {
        let (token, token_file, user, user_header, proxy_token, proxy_token_file) = Default::default();
        let listen = (Ipv4Addr::LOCALHOST, 8080).into();
        Self { listen, open: false, token, token_file, user, user_header, proxy_token, proxy_token_file }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    pub role: Role,
    #[serde(default, deserialize_with = "unquoted_secret")]
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Support,
    Designer,
    Admin,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logging {
    pub format: LogFormat,
    #[serde(deserialize_with = "level")]
    pub level: LevelFilter,
}

impl Default for Logging {
    fn default() -> Self {
        Self { format: LogFormat::Text, level: LevelFilter::INFO }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSection {
    pub name: String,
    pub topics: Option<Vec<String>>,
    pub format: Format,
    pub brokers: Option<String>,
    #[serde(deserialize_with = "unquoted_table")]
    pub properties: Table,
    pub property_files: Table,
    pub max_award_xp: Option<u64>,
    pub count_from: Option<String>,
}

impl Default for SourceSection {
    fn default() -> Self {
        let (topics, format, brokers, properties, property_files, max_award_xp, count_from) = Default::default();
        Self { name: "local".into(), topics, format, brokers, properties, property_files, max_award_xp, count_from }
    }
}

fn level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<LevelFilter, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
}

/// Serde's own message for a wrong type would quote the value.
fn unquoted_secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    value.as_str().map(|text| Some(text.to_owned())).ok_or_else(|| D::Error::custom("must be a string in quotes"))
}

fn unquoted_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Table, D::Error> {
    let value = Value::deserialize(deserializer)?;
    value.as_table().cloned().ok_or_else(|| D::Error::custom("must be a table"))
}
