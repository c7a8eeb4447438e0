//! `init --take-over`, up to where an ordinary `init` goes on.

use anyhow::Result;
use uuid::Uuid;

use super::app::{App, explain};
use super::backend::Backend;
use crate::ops::regions::take_over::{self, FormerHome, TakeOverPlan, TakeOverRequest};
use crate::ops::{Author, Deployment};
use crate::ports::{Log, Store};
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

pub async fn run<L: Log, S: Store>(
    app: &App<impl Backend>,
    deployment: &Deployment<L, S>,
    author: &Author,
    args: &Args,
) -> Result<()> {
    let out = &app.out;
    let former_home = if args.no_drain { FormerHome::LeaveAlone } else { FormerHome::DrainIfItAnswers };
    let request = TakeOverRequest { former_home, since: args.since, new_id: Uuid::now_v7() };
    let Some(plan) = take_over::plan(deployment, request).await.map_err(explain)? else {
        out.remark("this is the home already");
        return Ok(());
    };
    for line in describe(&plan, deployment.store()?.datacenter(), &app.config.home.brokers) {
        out.remark(&line);
    }
    if !args.yes && out.can_ask() {
        out.confirm("Take over?")?;
    }
    for lost in take_over::execute(deployment, &plan, author, &out.progress()).await.map_err(explain)? {
        out.warn(&format!("{lost}: run status"));
    }
    Ok(())
}

fn describe<L: Log>(plan: &TakeOverPlan<L>, datacenter: &str, brokers: &str) -> [String; 4] {
    let TakeOverPlan { former_datacenter, read_from, .. } = plan;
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
        "Subscribers must read the level-up topic here too.".into(),
    ]
}
