//! `init --take-over`, up to where an ordinary `init` goes on.

use anyhow::Result;
use uuid::Uuid;

use super::app::App;
use crate::cassandra::Cassandra;
use crate::kafka::Kafka;
use crate::ops::activity::AuditEntry;
use crate::ops::regions::{Plan, TakeOver};
use crate::ports::RegionStore;
use crate::primitives::Time;

#[derive(clap::Args)]
#[group(id = "taking_over")]
pub struct Args {
    /// Make the configured datacenter and Kafka cluster the home
    #[arg(long, conflicts_with_all = ["curve", "after_restore"])]
    pub take_over: bool,
    /// Leave the former home alone, even if it answers
    #[arg(long, requires = "take_over")]
    no_drain: bool,
    /// The standby is known to hold all that was stored before this time [default: worked out]
    #[arg(long, value_name = "TIME", requires = "take_over")]
    since: Option<Time>,
    /// Do not ask first
    #[arg(long, short, requires = "take_over")]
    yes: bool,
}

pub async fn run(app: &App, store: &Cassandra, author: &str, Args { no_drain, since, yes, .. }: &Args) -> Result<()> {
    let App { home, out, .. } = app;
    let feeds = &app.feeds();
    let progress = &out.progress();
    let take_over = TakeOver { home, store, feeds, drains: !no_drain, since: *since, new_id: Uuid::now_v7(), progress };
    let Some(plan) = take_over.plan().await? else {
        out.remark("this is the home already");
        return Ok(());
    };
    describe(&plan, store.datacenter(), &app.config.home.brokers).iter().for_each(|line| out.remark(line));
    if !yes && out.can_ask() {
        out.confirm("Take over?")?;
    }
    let audit_entry = AuditEntry::new("take_over", format!("Moved the home to {}", store.datacenter()));
    for lost in app.record(Ok(store), (author, audit_entry), take_over.run(plan), |_| true).await? {
        out.warn(&format!("{lost}: run status"));
    }
    Ok(())
}

fn describe(plan: &Plan<Kafka>, datacenter: &str, brokers: &str) -> [String; 4] {
    let Plan { former_datacenter, read_from, .. } = plan;
    let standby = match plan.standby_ends {
        Some(end) => format!("The data here ends at {end}, and the sources will be read again from {read_from}."),
        None => "The data here is not a whole store, so nothing will be announced until `replay` has filled it.".into(),
    };
    let former = if plan.drains() {
        "The former home answers, so it will be stopped and drained first. No level-up will repeat."
    } else {
        "The former home will not be drained. Level-ups whose marks had not arrived here will repeat, under the same \
         ids. Its last grants, erasures and changes of curve wait until its Kafka is back, and `replay` has run."
    };
    [
        format!("The home will move from {former_datacenter} to {datacenter}, with Kafka at {brokers}."),
        standby,
        former.into(),
        "Subscribers must read the level-up topic here too. Versions of xpledger that cannot move will stop.".into(),
    ]
}
