//! `repartition`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, Author};
use crate::ops::activity::AuditEntry;
use crate::ops::repartition;

#[derive(clap::Args)]
pub struct Args {
    /// The new count, which can never be lowered again
    #[arg(value_name = "N")]
    partitions: u32,
    #[command(flatten)]
    author: Author,
}

pub async fn run(app: &App, Args { partitions, author }: Args) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let audit_entry = AuditEntry::new("repartition", format!("Raised the partition count to {partitions}"));
    let progress = app.out.progress();
    let raise = repartition::run(home, &store, partitions, &progress);
    let changed = app.record(Ok(&store), (&author.author, audit_entry), raise, |changed| *changed).await?;
    if changed {
        app.out.remark("versions of xpledger that cannot repartition no longer run on this deployment");
    }
    app.out.report(&json!({ "partitions": partitions, "changed": changed }), || {
        let next = if app.config.partitions == partitions { "" } else { ": set kafka.partitions to that" };
        format!(
            "the players are {} shared among {partitions} partitions{next}",
            if changed { "now" } else { "already" }
        )
    })
}
