//! `standby`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use crate::ops::standby_repair;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say that every node of the standby has had a full repair since its last outage
    #[command(after_help = "Example:\n  xpledger standby repaired")]
    Repaired {
        #[command(flatten)]
        author: AuthorArg,
    },
}

pub async fn run(app: &App<impl Backend>, Command::Repaired { author }: Command) -> Result<()> {
    let deployment = app.deployment().await?;
    let plan = standby_repair::plan(&deployment).await.map_err(explain)?;
    let was_due = standby_repair::execute(&deployment, &plan, &app.author(&author.author)).await.map_err(explain)?;
    let said = if was_due { "the standby counts as whole again" } else { "no repair was due" };
    app.out.report(&json!({ "changed": was_due }), || said.to_owned())
}
