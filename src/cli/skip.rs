//! `skip`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, AuthorArg, explain};
use super::backend::Backend;
use crate::ops::skip;
use crate::ports::TopicPartition;

#[derive(clap::Args)]
pub struct Args {
    /// As `status` names it
    topic: String,
    partition: i32,
    offset: i64,
    #[command(flatten)]
    author: AuthorArg,
}

pub async fn run(app: &App<impl Backend>, Args { topic, partition, offset, author }: Args) -> Result<()> {
    let skipped = TopicPartition::new(&topic, partition);
    let deployment = app.deployment().await?;
    let plan = skip::plan(&deployment, skipped.clone(), offset).await.map_err(explain)?;
    skip::execute(&deployment, &plan, &app.author(&author.author)).await.map_err(explain)?;
    app.out.report(&json!({ "topic": topic, "partition": partition, "offset": offset }), || {
        format!("the record at offset {offset} of {skipped} is passed over, which opens a gap: run `xpledger replay`")
    })
}
