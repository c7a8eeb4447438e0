//! `init`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use uuid::Uuid;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use super::curve::Sheets;
use super::take_over;
use crate::curves::CurveSet;
use crate::ops::init::keyspace::IfMissing;
use crate::ops::init::{self, Initialized, KeyspaceState, keyspace};
use crate::ports::{KeyspaceStore, RegionStore};
use crate::primitives::Time;
use crate::retry::RetryPolicy;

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
    author: AuthorArg,
}

pub async fn run<B: Backend>(app: &App<B>, args: Args) -> Result<()> {
    let App { config, home, out, .. } = app;
    let sheets = Sheets { file: args.curve, sheet: args.sheet, name: None, minis: args.minis };
    let given = sheets.read()?.edit(&CurveSet::default(), out)?;
    let state =
        if args.after_restore { KeyspaceState::Restored { snapshot_at: args.snapshot } } else { KeyspaceState::Intact };
    let plan = init::plan(&given, state, Uuid::now_v7()).map_err(explain)?;

    let (admin, topic_replicas) = futures::try_join!(app.backend.open_admin(config), B::topic_replicas(&home.log))?;
    let if_missing = if args.take_over.take_over { IfMissing::Refuse } else { IfMissing::Create };
    let keyspace_plan = keyspace::plan(&admin, topic_replicas, config.cassandra.replication_factor, if_missing).await;
    let keyspace_plan = keyspace_plan.map_err(explain)?;
    keyspace_plan.warnings.iter().for_each(|warning| out.warn(warning));
    let store = keyspace::execute(admin, &keyspace_plan, |concern| out.warn(concern)).await.map_err(explain)?;

    let deployment = app.deployment_of(home.clone(), Ok(store.clone()));
    let author = app.author(&args.author.author);
    if args.take_over.take_over {
        take_over::run(app, &deployment, &author, &args.take_over).await?;
    }
    // What would stop `run` stops `init` too, and a store that is in use is checked before anything is written.
    let check_for_apply = || B::check_for_apply(&store, config.partitions);
    if !args.after_restore && RetryPolicy::BRIEF.retry(|| store.id()).await?.is_some() {
        RetryPolicy::BRIEF.retry(check_for_apply).await?;
    }
    let Initialized { topics_created, curve_version, warnings } =
        init::execute(&deployment, &plan, &author).await.map_err(explain)?;
    warnings.iter().for_each(|warning| out.warn(warning));
    RetryPolicy::BRIEF.retry(check_for_apply).await?;

    let name = &config.name;
    let datacenter = store.datacenter();
    let summary = json!({
        "keyspace": name, "home_datacenter": datacenter, "topics_created": topics_created, "curve_version": curve_version,
    });
    out.report(&summary, || {
        let created: String = topics_created.iter().map(|topic| format!("created topic {topic}\n")).collect();
        format!("{created}keyspace {name} is ready in {datacenter}, with curve version {curve_version}")
    })
}
