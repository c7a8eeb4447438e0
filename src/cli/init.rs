//! `init`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use uuid::Uuid;

use super::app::{App, Author};
use super::curve::Sheets;
use super::take_over;
use crate::cassandra::{Cassandra, Connection};
use crate::config::SAFE_REPLICAS;
use crate::curves::{CurveChange, CurveEdit, CurveSet};
use crate::ops::activity::AuditEntry;
use crate::ops::init::{Init, Initialized};
use crate::ops::{init, read};
use crate::ports::KeyspaceStore;
use crate::primitives::Time;

#[derive(clap::Args)]
pub struct Args {
    /// The first curves, if there are none yet [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    curve: Option<PathBuf>,
    /// The tab to read, if the curve's workbook has several
    #[arg(long, value_name = "NAME", requires = "curve")]
    sheet: Option<String>,
    /// The first assignment of minis to curves
    #[arg(long, value_name = "FILE", requires = "curve")]
    minis: Option<PathBuf>,
    /// Give the keyspace a new store id, so that it is refilled from Kafka
    #[arg(long)]
    after_restore: bool,
    /// Every table is from one snapshot, finished by this time, so what it holds need not be in Kafka any more
    #[arg(long, value_name = "TIME", requires = "after_restore")]
    snapshot: Option<Time>,
    #[command(flatten)]
    take_over: take_over::Args,
    #[command(flatten)]
    author: Author,
}

pub async fn run(app: &App, args: Args) -> Result<()> {
    let App { config, home, out, .. } = app;
    let sheets = Sheets { file: args.curve, sheet: args.sheet, name: None, minis: args.minis };
    let given = sheets.read()?.edit(&CurveSet::default(), out)?;
    let first = CurveSet::default().edited(&given)?;
    first.check_size()?;
    let (db, topic_replicas) =
        futures::try_join!(Connection::open(&config.cassandra, &config.name), home.log.replicas())?;

    let nodes = db.local_nodes();
    let keyspace_replicas = config.cassandra.replication_factor.map_or(nodes.min(SAFE_REPLICAS), NonZeroU32::get);
    anyhow::ensure!(
        keyspace_replicas <= nodes,
        "cassandra.replication_factor is {keyspace_replicas}, more than the {nodes} node(s) of {}",
        db.datacenter
    );
    for (key, replicas) in [("cassandra", keyspace_replicas), ("kafka", topic_replicas)] {
        if replicas < SAFE_REPLICAS {
            out.warn(&format!("{key}.replication_factor is {replicas}, too low to survive a lost node: use {SAFE_REPLICAS} in production"));
        }
    }
    let datacenter = db.datacenter.clone();
    if args.take_over.take_over {
        let no_copy = "the keyspace has no replicas here, so there is nothing to take over";
        anyhow::ensure!(db.has_local_replicas().await?, "{no_copy}: restore a backup in {datacenter}");
    }
    db.create_keyspace(keyspace_replicas).await?;
    // Before the first write, which fails for want of a quorum without saying why.
    db.concerns().await?.iter().for_each(|concern| out.warn(concern));
    db.migrate(keyspace_replicas).await?;
    let store = Cassandra::open(db).await?;
    if args.take_over.take_over {
        take_over::run(app, &store, &args.author.author, &args.take_over).await?;
    }
    if !args.after_restore && store.id().await?.is_some() {
        store.check_for_apply(config.partitions).await?;
    }

    let author = args.author.author;
    let note = "the first curve".to_owned();
    let first_curve =
        CurveChange { edit: first.whole_edit(), author, note, applied_at: home.now(), keep_levels: false };
    let init =
        Init { first_curve, after_restore: args.after_restore, snapshot_at: args.snapshot, new_id: Uuid::now_v7() };
    let run = init::run(home, &store, app.sources(), &init);
    let audit_entry = AuditEntry::new("restore", "Took in a restored keyspace");
    let Initialized { topics_created: created, curves, warnings } = match args.after_restore {
        true => app.record(Ok(&store), (&init.first_curve.author, audit_entry), run, |_| true).await?,
        false => run.await?,
    };
    warnings.iter().for_each(|warning| out.warn(warning));
    let current = read::in_force(&curves, None)?;
    if given != CurveEdit::default() && first != *current.set {
        out.warn("there is a curve already, so --curve was not used: change it with `curve apply`");
    }
    store.check_for_apply(config.partitions).await?;

    let summary = json!({ "keyspace": config.name, "home_datacenter": datacenter, "topics_created": created, "curve_version": current.version });
    out.report(&summary, || {
        let created: String = created.iter().map(|topic| format!("created topic {topic}\n")).collect();
        format!("{created}keyspace {} is ready in {datacenter}, with curve version {}", config.name, current.version)
    })
}
