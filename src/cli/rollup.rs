//! `rollup`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::app::App;
use super::output::count;
use crate::ops::{players, wait};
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

pub async fn run(app: &App, args: Args) -> Result<()> {
    let through = args.through.unwrap_or(app.home.now());
    ensure!(through <= app.home.now(), "--through {through} is in the future");
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let cutoff = through.day();
    let progress = app.out.progress();
    let players = players::roll_up(home, &store, cutoff, &progress).await?;
    if args.wait {
        wait::applied(home, &store, &progress).await?;
    }
    app.out.report(&json!({ "players": players, "cutoff": cutoff.start(), "applied": args.wait }), || {
        format!(
            "{} {} to {}",
            if args.wait { "rolled up" } else { "asked to roll up" },
            count(players, "player"),
            cutoff.start()
        )
    })
}
