//! The configuration: a TOML file, overridden by the environment, and checked at start.
//! It holds secrets, so nothing here can be printed with `Debug`.

mod environment;
mod error;
mod file;
mod secrets;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

pub use error::ConfigError;
use error::{require, wrong};
pub use file::{CassandraSection, Http, Logging, Role, User};
use file::{File, SourceSection};
use regex::Regex;
use secrets::secret;
use toml::{Table, Value};
use tracing::level_filters::LevelFilter;

use crate::ledger::Kind;
use crate::wire::Format;
use crate::wire::input::Source;

/// The fewest replicas that leave a quorum when one node is lost.
pub const SAFE_REPLICAS: u32 = 3;
const DEFAULT_FILE: &str = "xpledger.toml";
const MAX_GRACE: Duration = Duration::from_secs(30 * 86_400);
const RETENTIONS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(36_500 * 86_400);
pub const MAX_PARTITIONS: u32 = 1024;
const MAX_SOURCES: usize = 100;

pub struct Config {
    pub name: String,
    pub grace: Duration,
    pub cache_bytes: usize,
    pub max_grant_xp: Option<u64>,
    pub home: Cluster,
    pub partitions: u32,
    pub level_up_format: Format,
    pub publishes_progress: bool,
    pub cassandra: CassandraSection,
    pub http: Http,
    pub log: Logging,
    pub sources: Vec<(Source, Cluster)>,
}

/// How to reach one Kafka cluster.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Cluster {
    pub brokers: String,
    pub properties: BTreeMap<String, String>,
    /// For topics that `init` creates. By default three, or every broker of a smaller cluster.
    pub replication_factor: Option<u32>,
    /// For our topics that hold players' ids. By default they are kept for ever.
    pub retention: Option<Duration>,
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let path = path.or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists()));
        let text =
            path.map(|path| std::fs::read_to_string(path).map_err(|error| wrong(path.display(), error))).transpose()?;
        Self::with_environment(&text.unwrap_or_default())
    }

    pub fn with_environment(text: &str) -> Result<Self, ConfigError> {
        let variables =
            std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        Self::parse(text, variables)
    }

    pub fn parse(text: &str, variables: impl Iterator<Item = (String, String)>) -> Result<Self, ConfigError> {
        // The parser's own message would quote the line, which may hold a secret.
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            let line =
                text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
            wrong(format_args!("line {line}"), error.message().replace('\n', "; "))
        })?;
        environment::overlay(&mut table, variables)?;
        let file: File = serde_path_to_error::deserialize(Value::Table(table))
            .map_err(|error| wrong(error.path(), error.inner().message()))?;
        Self::check(file)
    }

    fn check(
        File { name, grace, cache_mb, max_grant_xp, kafka, mut cassandra, mut http, log, mut source }: File,
    ) -> Result<Self, ConfigError> {
        let is_keyspace = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.len() <= 48
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        require(
            is_keyspace,
            "name",
            "names a keyspace: use up to 48 lower-case letters, digits and _, with a letter first",
        )?;
        require(grace <= MAX_GRACE, "grace", "must be at most 30 days")?;
        require(
            (1..=MAX_PARTITIONS).contains(&kafka.partitions),
            "kafka.partitions",
            format_args!("must be from 1 to {MAX_PARTITIONS}"),
        )?;
        require(
            kafka.retention.is_none_or(|retention| RETENTIONS.contains(&retention)),
            "kafka.retention",
            "must be from 1s to 36500d; leave it out to keep records for ever",
        )?;
        require(!kafka.brokers.trim().is_empty(), "kafka.brokers", "names no broker")?;
        require(!cassandra.nodes.is_empty(), "cassandra.nodes", "names no node")?;
        require(source.len() <= MAX_SOURCES, "source", format_args!("there may be at most {MAX_SOURCES}"))?;
        cassandra.username = cassandra.username.as_deref().map(secrets::trimmed);
        cassandra.password = secret("cassandra.password", cassandra.password, &cassandra.password_file)?;
        http.token = secret("http.token", http.token, &http.token_file)?;
        users::check(&mut http)?;

        let home = Cluster {
            brokers: kafka.brokers,
            properties: properties("kafka", kafka.properties, kafka.property_files)?,
            replication_factor: kafka.replication_factor.map(u32::from),
            retention: kafka.retention,
        };
        if source.is_empty() {
            source.push(SourceSection::default());
        }
        let sources = source
            .into_iter()
            .enumerate()
            .map(|(index, section)| check_source(&format!("source[{index}]"), section, &name, &home));
        let sources: Vec<(Source, Cluster)> = sources.collect::<Result<_, _>>()?;
        let names: BTreeSet<&str> = sources.iter().map(|(source, _)| source.name.as_str()).collect();
        require(names.len() == sources.len(), "source.name", "two sources have the same name")?;

        let partitions = kafka.partitions;
        let level_up_format = kafka.level_up_format;
        let publishes_progress = kafka.progress;
        let cache_bytes = (cache_mb as usize) << 20;
        Ok(Self {
            name,
            grace,
            cache_bytes,
            max_grant_xp,
            home,
            partitions,
            level_up_format,
            publishes_progress,
            cassandra,
            http,
            log,
            sources,
        })
    }

    /// For a command, whose error already says what the warnings would. A chosen level stands.
    pub fn quieter(mut self) -> Self {
        if self.log.level == LevelFilter::INFO {
            self.log.level = LevelFilter::ERROR;
        }
        self
    }

    /// A source that read one of these would feed on the service's own output.
    pub fn check_sources_avoid(&self, own_topics: &[&str]) -> Result<(), ConfigError> {
        for (index, (source, _)) in self.sources.iter().enumerate() {
            for topic in &source.topics {
                let pattern = topic.starts_with('^').then(|| Regex::new(topic).ok()).flatten();
                if let Some(own) = own_topics
                    .iter()
                    .find(|own| pattern.as_ref().map_or(topic == *own, |pattern| pattern.is_match(own)))
                {
                    let problem =
                        format!("{topic} matches xpledger's own topic {own}: narrow it, and end a pattern with $");
                    return Err(wrong(format_args!("source[{index}].topics"), problem));
                }
            }
        }
        Ok(())
    }
}

fn check_source(
    key: &str,
    section: SourceSection,
    name: &str,
    home: &Cluster,
) -> Result<(Source, Cluster), ConfigError> {
    let is_kafka_name = |name: &str, longest: usize| {
        (1..=longest).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    require(
        is_kafka_name(&section.name, 64),
        format_args!("{key}.name"),
        "use up to 64 letters, digits, dots, _ and -",
    )?;
    require(section.name != Source::GRANTS, format_args!("{key}.name"), "is taken by the grants topic")?;
    let topics = section.topics.unwrap_or_else(|| vec![format!("{name}.{}.match-end", section.name)]);
    require(!topics.is_empty(), format_args!("{key}.topics"), "names no topic")?;
    for topic in &topics {
        let valid = if topic.starts_with('^') { Regex::new(topic).is_ok() } else { is_kafka_name(topic, 249) };
        require(
            valid,
            format_args!("{key}.topics"),
            format_args!("{topic:?} is neither a topic name nor a valid pattern that starts with ^"),
        )?;
    }
    let count_from =
        section.count_from.map(|text| text.parse().map_err(|error| wrong(format_args!("{key}.count_from"), error)));

    // The home cluster's credentials are not offered to any other.
    let mut cluster = match section.brokers {
        Some(brokers) if brokers != home.brokers => Cluster { brokers, ..Cluster::default() },
        _ => home.clone(),
    };
    cluster.properties.extend(properties(key, section.properties, section.property_files)?);
    let source = Source {
        name: section.name,
        topics,
        kind: Kind::Match,
        format: section.format,
        max_award_xp: section.max_award_xp,
        count_from: count_from.transpose()?,
    };
    Ok((source, cluster))
}

fn properties(section: &str, given: Table, files: Table) -> Result<BTreeMap<String, String>, ConfigError> {
    let mut properties = flatten(given);
    for (property, path) in flatten(files) {
        let value = secrets::read_file(&format!("{section}.property_files.{property}"), Path::new(&path))?;
        properties.insert(property, value);
    }
    // Any of them may be a secret.
    Ok(properties.into_iter().map(|(property, value)| (property, secrets::trimmed(&value))).collect())
}

/// TOML reads `sasl.username` without quotes as a table within a table.
fn flatten(table: Table) -> BTreeMap<String, String> {
    let entries = table.into_iter().flat_map(|(key, value)| match value {
        Value::Table(inner) => {
            flatten(inner).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)).collect()
        }
        Value::String(text) => vec![(key, text)],
        other => vec![(key, other.to_string())],
    });
    entries.collect()
}

#[cfg(test)]
mod tests;
