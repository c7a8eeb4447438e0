//! `repartition`.

use anyhow::Result;
use serde_json::json;

use super::app::App;
use crate::ops::repartition;

#[derive(clap::Args)]
pub struct Args {
    /// The new count, which can never be lowered again
    #[arg(value_name = "N")]
    partitions: u32,
}

pub async fn run(app: &App, Args { partitions }: Args) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let changed = repartition::run(home, &store, partitions, &app.out.progress()).await?;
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
