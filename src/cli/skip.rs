//! `skip`.

use anyhow::Result;
use serde_json::json;

use super::app::App;
use crate::ops::skip;
use crate::pipeline::ports::TopicPartition;

#[derive(clap::Args)]
pub struct Args {
    /// As `status` names it
    topic: String,
    partition: i32,
    offset: i64,
}

pub async fn run(app: &App, Args { topic, partition, offset }: Args) -> Result<()> {
    let skipped = TopicPartition::new(&topic, partition);
    skip::run(app.checked_home().await?, &skipped, offset).await?;
    app.out.report(&json!({ "topic": topic, "partition": partition, "offset": offset }), || {
        format!("the record at offset {offset} of {skipped} is passed over, which opens a gap: run `xpledger replay`")
    })
}
