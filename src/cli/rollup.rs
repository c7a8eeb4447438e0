//! `rollup`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, explain};
use super::backend::Backend;
use super::output::count;
use crate::ops::{rollup, wait};
use crate::primitives::Time;

#[derive(clap::Args)]
pub struct Args {
    /// Roll up to the midnight UTC at or before this past time [default: now]
    #[arg(long, value_name = "TIME")]
    through: Option<Time>,
    /// Return only when the running instances have done it
    #[arg(long)]
    wait: bool,
}

pub async fn run(app: &App<impl Backend>, args: Args) -> Result<()> {
    let plan = rollup::plan(args.through, app.home.now()).map_err(explain)?;
    let deployment = app.deployment().await?;
    let progress = app.out.progress();
    let players = rollup::execute(&deployment, &plan, &progress).await.map_err(explain)?;
    if args.wait {
        wait::applied(&deployment.home, deployment.store()?, &progress).await?;
    }
    let cutoff = plan.cutoff;
    app.out.report(&json!({ "players": players, "cutoff": cutoff.start(), "applied": args.wait }), || {
        format!(
            "{} {} to {}",
            if args.wait { "rolled up" } else { "asked to roll up" },
            count(players, "player"),
            cutoff.start()
        )
    })
}
