//! `init`. Every step looks before it acts, and the store id comes last.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use futures::future::join_all;
use serde_json::json;

use super::app::{App, Author, named_topics};
use super::curve::read_curve;
use crate::cassandra::{Cassandra, Connection};
use crate::kafka::Kafka;
use crate::ledger::CurveChange;
use crate::ops::{curve, read};
use crate::pipeline::ports::{Fault, Log, Outcome, Server, Store};
use crate::pipeline::retry::Patience;

/// The fewest replicas that leave a quorum when one node is lost.
const SAFE_REPLICAS: u32 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The first curve, if there is none yet [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    curve: Option<PathBuf>,
    /// The tab to read, if the curve's workbook has several
    #[arg(long, value_name = "NAME", requires = "curve")]
    sheet: Option<String>,
    /// Give the keyspace a new store id, so that it is refilled from Kafka
    #[arg(long)]
    after_restore: bool,
    #[command(flatten)]
    author: Author,
}

pub async fn run(app: &App, args: Args) -> Result<()> {
    let App { config, home, out, .. } = app;
    let first = args.curve.as_deref().map(|file| read_curve(file, args.sheet.as_deref())).transpose()?;
    let (db, brokers) = futures::try_join!(Connection::open(&config.cassandra, &config.name), home.log.brokers())?;

    let nodes = db.local_nodes();
    let keyspace_replicas = config.cassandra.replication_factor.map_or(nodes.min(SAFE_REPLICAS), NonZeroU32::get);
    anyhow::ensure!(
        keyspace_replicas <= nodes,
        "cassandra.replication_factor is {keyspace_replicas}, more than the {nodes} node(s) of {}",
        db.datacenter
    );
    let topic_replicas = config.home.replication_factor.unwrap_or(brokers.min(SAFE_REPLICAS));
    for (key, replicas) in [("cassandra", keyspace_replicas), ("kafka", topic_replicas)] {
        if replicas < SAFE_REPLICAS {
            out.warn(&format!("{key}.replication_factor is {replicas}, too low to survive a lost node: use {SAFE_REPLICAS} in production"));
        }
    }
    let datacenter = db.datacenter.clone();
    db.migrate(keyspace_replicas).await?;
    let store = Cassandra::open(db).await?;
    if !args.after_restore && store.id().await?.is_some() {
        store.check_for_apply(config.partitions).await?;
    }

    let mut created = create(&home.log, &home.names.topics(config.partitions), topic_replicas, true).await?;
    app.checked_home().await?;
    let sources = app.sources().iter().zip(&config.sources).map(async |(feed, (_, cluster))| {
        let topics: Vec<(&str, u32)> = named_topics(&feed.source).map(|topic| (topic, config.partitions)).collect();
        let replicas = cluster.replication_factor.unwrap_or(feed.log.brokers().await?.min(SAFE_REPLICAS));
        create(&feed.log, &topics, replicas, false).await
    });
    for (feed, topics) in app.sources().iter().zip(join_all(sources).await) {
        match topics {
            Ok(topics) => created.extend(topics),
            Err(fault) => out.warn(&format!("the topics of source {} were not checked: {fault}", feed.source.name)),
        }
    }

    let (author, note) = (args.author.author, "the first curve".to_owned());
    let change = CurveChange { curve: first.clone().unwrap_or_default(), author, note, applied_at: home.now() };
    let curves = Patience::Brief.retry(|| curve::init(home, &store, change.clone())).await?;
    let current = read::in_force(&curves, None)?;
    if first.is_some_and(|first| first != current.change.curve) {
        out.warn("there is a curve already, so --curve was not used: change it with `curve apply`");
    }
    Patience::Brief.retry(|| store.give_id(config.partitions, args.after_restore)).await?;
    store.check_for_apply(config.partitions).await?;

    let summary = json!({ "keyspace": config.name, "home_datacenter": datacenter, "topics_created": created, "curve_version": current.version });
    out.report(&summary, || {
        let created: String = created.iter().map(|topic| format!("created topic {topic}\n")).collect();
        format!("{created}keyspace {} is ready in {datacenter}, with curve version {}", config.name, current.version)
    })
}

/// Returns once the topics have leaders, which is a moment after they exist.
async fn create(kafka: &Kafka, topics: &[(&str, u32)], replicas: u32, ours: bool) -> Outcome<Vec<String>> {
    let created = kafka.create_topics(topics, replicas, ours).await?;
    for (topic, _) in topics {
        let has_leaders = async || match kafka.extents(&[topic.to_string()]).await?.len() {
            0 => Err(Fault::Unavailable(Server::Kafka, format!("topic {topic} has not appeared"))),
            _ => Ok(()),
        };
        Patience::Brief.retry(has_leaders).await?;
    }
    Ok(created)
}
