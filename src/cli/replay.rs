//! `replay`.

use anyhow::{Context, Result};
use serde_json::json;

use super::Verdict;
use super::app::{App, Author, named};
use super::output::{count, plain, table};
use crate::kafka::Kafka;
use crate::ops::activity::AuditEntry;
use crate::ops::replay;
use crate::ops::replay::{Replay, Report, Scope};
use crate::ops::wait::remaining;
use crate::primitives::Time;
use crate::route::Feed;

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
    /// Also close the gaps that it cannot fill, and record the loss
    #[arg(long, conflicts_with_all = ["since", "source", "dry_run"])]
    accept_loss: bool,
    #[command(flatten)]
    author: Author,
}

pub async fn run(app: &App, args: Args) -> Result<Verdict> {
    let all = app.feeds();
    let feeds = args.source.as_ref().map_or(Ok(&all[..]), |name| named(&all, name).map(std::slice::from_ref))?;
    if args.dry_run {
        return dry_run(app, feeds, args.since).await.map(|()| Verdict::Fine);
    }
    let is_whole = args.since.is_none() && args.source.is_none();
    let scope = match is_whole {
        true => Scope::Whole { loss_accepted_by: args.accept_loss.then(|| args.author.author.clone()) },
        false => Scope::Part { since: args.since },
    };
    let home = app.checked_home().await?;
    let store = app.store().await?;
    let summary = if args.accept_loss { "Replayed the sources, and accepted any loss" } else { "Replayed the sources" };
    let audit_entry = AuditEntry::new("replay", summary);
    let progress = app.out.progress();
    let replay = Replay { home, store: &store, feeds, scope, progress: &progress };
    let report = app.record(Ok(&store), (&args.author.author, audit_entry), replay.run(), |_| true).await?;
    let Report { sources, gaps_closed, lost, open_gaps, .. } = &report;
    let summary = json!({ "dry_run": false, "sources": sources, "gaps_closed": gaps_closed, "lost": lost, "open_gaps": open_gaps });
    app.out.report(&summary, || describe(&report))?;
    Ok(Verdict::fine_if(open_gaps.is_empty() || !is_whole))
}

fn describe(Report { sources, gaps_closed, lost, open_gaps, holds_back }: &Report) -> String {
    let rows = sources.iter().map(|read| {
        [read.source.clone(), read.accepted.to_string(), read.refused.to_string(), read.skipped.to_string()]
    });
    let list = |lines: &[String]| lines.iter().map(|line| format!("\n  {}", plain(line))).collect::<String>();
    let closed = count(gaps_closed, "gap");
    let (so, and) =
        if *holds_back { (", so level-ups are held back", " and level-ups are held back") } else { ("", "") };
    let outcome = match (lost.is_empty(), open_gaps.is_empty()) {
        (true, true) if *gaps_closed == 0 => "all applied".to_owned(),
        (true, true) => format!("all applied; {closed} filled, and the level-ups that were held back are announced"),
        (false, true) => format!("{closed} closed, and this is recorded as lost:{}", list(lost)),
        (true, false) => format!("A gap is open{so}. Run `xpledger replay`, with no filter:{}", list(open_gaps)),
        (false, false) => format!(
            "No replay can bring this back, so a gap stays open{and}:{}\n\
             If it cannot be had from anywhere else, run `xpledger replay --accept-loss`.",
            list(lost)
        ),
    };
    let dismissed = match sources.iter().map(|read| read.dismissed).sum::<usize>() {
        0 => String::new(),
        records => format!("left out {}\n", count(records, "dismissed dead letter")),
    };
    format!("{}\n{dismissed}{outcome}", table(["source", ">accepted", ">refused", ">before count_from"], rows))
}

async fn dry_run(app: &App, feeds: &[Feed<Kafka>], since: Option<Time>) -> Result<()> {
    let mut plans = Vec::new();
    for feed in feeds {
        plans.push((feed, replay::plan(feed, since).await.with_context(|| format!("source {}", feed.source.name))?));
    }
    let partitions = plans
        .iter()
        .flat_map(|(feed, extents)| extents.iter().map(|(partition, extent)| (&feed.source.name, partition, extent)));
    let partitions: Vec<_> = partitions.filter(|(.., extent)| !extent.is_empty()).collect();
    let records: i64 = plans.iter().map(|(_, extents)| remaining(extents, |_| None)).sum();
    let listed = partitions.iter().map(|(source, partition, extent)| {
            json!({ "source": source, "topic": partition.topic, "partition": partition.number, "from": extent.start, "to": extent.end - 1 })
        });
    app.out.report(&json!({ "dry_run": true, "records": records, "partitions": listed.collect::<Vec<_>>() }), || {
        let rows = partitions.iter().map(|(source, partition, extent)| {
            [source.to_string(), partition.to_string(), extent.start.to_string(), (extent.end - 1).to_string()]
        });
        format!("{}\nwould read up to {records} records", table(["source", "partition", ">from", ">to"], rows))
    })
}
