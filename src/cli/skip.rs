//! `skip`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, Author};
use crate::ops::activity::AuditEntry;
use crate::ops::skip;
use crate::ports::TopicPartition;

#[derive(clap::Args)]
pub struct Args {
    /// As `status` names it
    topic: String,
    partition: i32,
    offset: i64,
    #[command(flatten)]
    author: Author,
}

pub async fn run(app: &App, Args { topic, partition, offset, author }: Args) -> Result<()> {
    let skipped = TopicPartition::new(&topic, partition);
    let home = app.checked_home().await?;
    let audit_entry = AuditEntry::new("skip", format!("Skipped offset {offset} of {skipped}"));
    app.record(app.store().await.as_ref(), (&author.author, audit_entry), skip::run(home, &skipped, offset), |_| true)
        .await?;
    app.out.report(&json!({ "topic": topic, "partition": partition, "offset": offset }), || {
        format!("the record at offset {offset} of {skipped} is passed over, which opens a gap: run `xpledger replay`")
    })
}
