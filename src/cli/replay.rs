//! `replay`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use super::output::{Output, count, plain, table};
use super::verdict::Verdict;
use crate::ops::replay;
use crate::ops::replay::{ReplayPlan, ReplayScope, Replayed, Unfillable};
use crate::ports::Log;
use crate::primitives::Time;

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
    author: AuthorArg,
}

pub async fn run(app: &App<impl Backend>, args: Args) -> Result<Verdict> {
    let unfillable = if args.accept_loss { Unfillable::IsAccepted } else { Unfillable::StaysOpen };
    let is_whole = args.since.is_none() && args.source.is_none();
    let scope = if is_whole {
        ReplayScope::Whole(unfillable)
    } else {
        ReplayScope::Part { source: args.source, since: args.since }
    };
    // A dry run reads only the sources, so it works whatever state the home is in.
    let deployment =
        if args.dry_run { app.deployment_of(app.home.clone(), app.store().await) } else { app.deployment().await? };
    let plan = replay::plan(&deployment, scope).map_err(explain)?;
    if args.dry_run {
        show_plan(&app.out, &plan).await?;
        return Ok(Verdict::Fine);
    }
    let author = app.author(&args.author.author);
    let replayed = replay::execute(&deployment, plan, &author, &app.out.progress()).await.map_err(explain)?;
    let Replayed { sources, gaps_closed, lost, open_gaps, .. } = &replayed;
    let summary = json!({ "dry_run": false, "sources": sources, "gaps_closed": gaps_closed, "lost": lost, "open_gaps": open_gaps });
    app.out.report(&summary, || describe(&replayed))?;
    Ok(Verdict::fine_if(open_gaps.is_empty() || !is_whole))
}

fn describe(Replayed { sources, gaps_closed, lost, open_gaps, holds_back }: &Replayed) -> String {
    let rows = sources.iter().map(|read| {
        [read.source.clone(), read.accepted.to_string(), read.refused.to_string(), read.skipped.to_string()]
    });
    let list = |lines: &[String]| lines.iter().map(|line| format!("\n  {}", plain(line))).collect::<String>();
    let closed = count(gaps_closed, "gap");
    let outcome = if lost.is_empty() && open_gaps.is_empty() {
        match gaps_closed {
            0 => "all applied".to_owned(),
            _ => format!("all applied; {closed} filled, and the level-ups that were held back are announced"),
        }
    } else if open_gaps.is_empty() {
        format!("{closed} closed, and this is recorded as lost:{}", list(lost))
    } else if lost.is_empty() {
        let held_back = if *holds_back { ", so level-ups are held back" } else { "" };
        format!("A gap is open{held_back}. Run `xpledger replay`, with no filter:{}", list(open_gaps))
    } else {
        let held_back = if *holds_back { " and level-ups are held back" } else { "" };
        format!(
            "No replay can bring this back, so a gap stays open{held_back}:{}\n\
             If it cannot be had from anywhere else, run `xpledger replay --accept-loss`.",
            list(lost)
        )
    };
    let dismissed = match sources.iter().map(|read| read.dismissed).sum::<usize>() {
        0 => String::new(),
        records => format!("left out {}\n", count(records, "dismissed dead letter")),
    };
    format!("{}\n{dismissed}{outcome}", table(["source", ">accepted", ">refused", ">before count_from"], rows))
}

async fn show_plan<L: Log>(out: &Output, plan: &ReplayPlan<L>) -> Result<()> {
    let mut records = 0;
    let mut partitions = Vec::new();
    let mut rows = Vec::new();
    for feed in &plan.feeds {
        let source = &feed.source.name;
        for (partition, extent) in plan.extents(feed).await.map_err(explain)? {
            if extent.is_empty() {
                continue;
            }
            let from = extent.start;
            let to = extent.end - 1;
            records += extent.end - extent.start;
            partitions.push(json!({ "source": source, "topic": partition.topic, "partition": partition.number, "from": from, "to": to }));
            rows.push([source.clone(), partition.to_string(), from.to_string(), to.to_string()]);
        }
    }
    out.report(&json!({ "dry_run": true, "records": records, "partitions": partitions }), || {
        format!("{}\nwould read up to {records} records", table(["source", "partition", ">from", ">to"], rows))
    })
}
