//! `repartition`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use crate::ops::repartition;

#[derive(clap::Args)]
pub struct Args {
    /// The new count, which can never be lowered again
    #[arg(value_name = "N")]
    partitions: u32,
    #[command(flatten)]
    author: AuthorArg,
}

pub async fn run(app: &App<impl Backend>, Args { partitions, author }: Args) -> Result<()> {
    let deployment = app.deployment().await?;
    let plan = repartition::plan(&deployment, partitions).await.map_err(explain)?;
    let author = app.author(&author.author);
    let changed = repartition::execute(&deployment, &plan, &author, &app.out.progress()).await.map_err(explain)?;
    app.out.report(&json!({ "partitions": partitions, "changed": changed }), || {
        let next = if app.config.partitions == partitions { "" } else { ": set kafka.partitions to that" };
        format!(
            "the players are {} shared among {partitions} partitions{next}",
            if changed { "now" } else { "already" }
        )
    })
}
