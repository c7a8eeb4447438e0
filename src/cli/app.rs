//! What every command starts from: the configuration, turned into adapters.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};

use super::backend::{Backend, RealServers};
use super::output::Output;
use crate::config::Config;
use crate::control::{Home, TopologyHistory, journal};
use crate::ledger::Erased;
use crate::ops::privacy::erased::ErasedCache;
use crate::ops::{Author, Deployment, IfUnrecorded, UseCaseError};
use crate::ports::{self, Fault, Names};
use crate::primitives::Time;
use crate::route::Feed;
use crate::wire::activity::Via;
use crate::wire::input::Source;

pub struct App<B: Backend = RealServers> {
    pub backend: B,
    pub config: Config,
    pub out: Output,
    /// As configured.
    pub home: Home<B::Log>,
    checked_home: OnceLock<Home<B::Log>>,
    erased: Arc<ErasedCache>,
    pub grants: Feed<B::Log>,
    /// Never empty.
    pub sources: Vec<Feed<B::Log>>,
}

impl<B: Backend> App<B> {
    /// Connects to nothing yet.
    pub fn new(backend: B, config: Config, out: Output) -> Result<Self> {
        let names = Names::new(&config.name);
        config.check_sources_avoid(&names.topics(config.partitions).map(|(topic, _)| topic))?;
        let log = backend.log(&config.home, &config.name, None)?;
        // Sources with the same brokers and the same properties share their clients.
        let mut clusters = vec![(config.home.clone(), log.clone())];
        let grants_source = Source { max_award_xp: config.max_grant_xp, ..names.grants_source() };
        let grants = Feed { log: B::share_log(&log, &grants_source.name), source: grants_source };
        let mut sources = Vec::new();
        for (source, cluster) in &config.sources {
            let log = match clusters.iter().find(|(known, _)| known == cluster) {
                Some((_, shared)) => B::share_log(shared, &source.name),
                None => {
                    let log = backend.log(cluster, &config.name, Some(&source.name))?;
                    clusters.push((cluster.clone(), log.clone()));
                    log
                }
            };
            sources.push(Feed { log, source: source.clone() });
        }
        let Config { partitions, grace, .. } = config;
        let home = Home {
            log,
            names: names.into(),
            partitions,
            topology: TopologyHistory::default(),
            watcher: Default::default(),
            grace,
            clock: now,
        };
        Ok(Self { backend, config, out, home, checked_home: OnceLock::new(), erased: Arc::default(), grants, sources })
    }

    pub async fn store(&self) -> ports::Result<B::Store> {
        self.backend.open_store(&self.config).await
    }

    /// The home as the journal has it, once its topics are known to fit the configuration.
    pub async fn checked_home(&self) -> ports::Result<&Home<B::Log>> {
        let checked = journal::check_home(&self.home).await?;
        Ok(self.checked_home.get_or_init(|| checked))
    }

    /// What a use case works on. If Cassandra cannot be reached, the use case decides whether that matters.
    pub async fn deployment(&self) -> ports::Result<Deployment<B::Log, B::Store>> {
        let home = self.checked_home().await?.clone();
        Ok(self.deployment_of(home, self.store().await))
    }

    /// For a command that must work on a home that does not pass its check, or that opens the store in its own way.
    pub fn deployment_of<S>(&self, home: Home<B::Log>, store: ports::Result<S>) -> Deployment<B::Log, S> {
        Deployment {
            home,
            store,
            grants: self.grants.clone(),
            sources: self.sources.clone(),
            erased_cache: self.erased.clone(),
        }
    }

    pub fn author(&self, name: &str) -> Author {
        let out = self.out.clone();
        let warn = move |fault: &Fault| out.warn(&format!("this is not in the activity log: {fault}"));
        Author { name: name.to_owned(), via: Via::Command, if_unrecorded: IfUnrecorded::GoAhead(Arc::new(warn)) }
    }

    /// For whatever shows records of Kafka, which may name erased players.
    pub async fn erased(&self) -> ports::Result<Arc<Erased>> {
        self.erased.current(&self.home, self.store()).await
    }

    /// All that Route reads: the grants topic and the sources.
    pub fn feeds(&self) -> Vec<Feed<B::Log>> {
        std::iter::once(&self.grants).chain(&self.sources).cloned().collect()
    }
}

/// The error of a use case with its remedy, which a bare `?` would leave out.
pub fn explain(error: impl UseCaseError) -> anyhow::Error {
    anyhow!(error.message())
}

pub fn named<'a, L>(feeds: &'a [Feed<L>], name: &str) -> Result<&'a Feed<L>> {
    let names = || feeds.iter().map(|feed| feed.source.name.as_str()).collect::<Vec<_>>().join(", ");
    feeds
        .iter()
        .find(|feed| feed.source.name == name)
        .ok_or_else(|| anyhow!("there is no source {name}, only: {}", names()))
}

fn now() -> Time {
    Time::from_millis(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64))
}

/// `-` is standard input.
pub fn read_file(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let read = || {
        let too_large = format!("it is larger than {} MiB: split it", max_bytes >> 20);
        let mut bytes = Vec::new();
        if path == Path::new("-") {
            std::io::stdin().take(max_bytes + 1).read_to_end(&mut bytes)?;
        } else {
            let file = File::open(path)?;
            ensure!(file.metadata()?.len() <= max_bytes, too_large);
            file.take(max_bytes + 1).read_to_end(&mut bytes)?;
        }
        ensure!(bytes.len() as u64 <= max_bytes, too_large);
        Ok(bytes)
    };
    read().with_context(|| path.display().to_string())
}

/// Who made a change, and the same flag for every command that records it.
#[derive(clap::Args)]
pub struct AuthorArg {
    /// Who is making this change
    #[arg(long, env = "USER", hide_env_values = true, default_value = "unknown", value_name = "NAME", value_parser = text::<256>)]
    pub author: String,
}

pub fn text<const MAX_BYTES: usize>(text: &str) -> Result<String, String> {
    if text.len() <= MAX_BYTES { Ok(text.to_owned()) } else { Err(format!("the limit is {MAX_BYTES} bytes")) }
}
