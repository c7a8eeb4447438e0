//! `replay`.

use anyhow::{Context, Result};
use serde_json::json;

use super::app::{App, named};
use super::output::table;
use crate::ledger::Time;
use crate::ops::replay;
use crate::ops::wait::remaining;

#[derive(clap::Args)]
pub struct Args {
    /// Start at the first record that Kafka has stamped at or after this time
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Only this source, or "grants" [default: all]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Say what would be read, and read nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(app: &App, args: Args) -> Result<()> {
    let feeds =
        args.source.as_ref().map_or(Ok(&app.feeds[..]), |name| named(&app.feeds, name).map(std::slice::from_ref))?;
    let mut plans = Vec::new();
    for feed in feeds {
        plans.push((
            feed,
            replay::plan(feed, args.since).await.with_context(|| format!("source {}", feed.source.name))?,
        ));
    }
    if args.dry_run {
        let partitions = plans.iter().flat_map(|(feed, extents)| {
            extents.iter().map(|(partition, extent)| (&feed.source.name, partition, extent))
        });
        let partitions: Vec<_> = partitions.filter(|(.., extent)| !extent.is_empty()).collect();
        let records: i64 = plans.iter().map(|(_, extents)| remaining(extents, |_| None)).sum();
        let listed = partitions.iter().map(|(source, partition, extent)| {
            json!({ "source": source, "topic": partition.topic, "partition": partition.number, "from": extent.start, "to": extent.end - 1 })
        });
        return app.out.report(
            &json!({ "dry_run": true, "records": records, "partitions": listed.collect::<Vec<_>>() }),
            || {
                let rows = partitions.iter().map(|(source, partition, extent)| {
                    [source.to_string(), partition.to_string(), extent.start.to_string(), (extent.end - 1).to_string()]
                });
                format!("{}\nwould read up to {records} records", table(["source", "partition", ">from", ">to"], rows))
            },
        );
    }
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let counts =
        replay::run(home, &store, &plans, args.since.is_none() && args.source.is_none(), &app.out.progress()).await?;
    app.out.report(&json!({ "dry_run": false, "sources": counts }), || {
        let rows = counts.iter().map(|read| {
            [read.source.clone(), read.accepted.to_string(), read.refused.to_string(), read.skipped.to_string()]
        });
        format!("{}\nall applied", table(["source", ">accepted", ">refused", ">before count_from"], rows))
    })
}
