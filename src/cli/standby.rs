//! `standby`.

use anyhow::Result;
use serde_json::json;

use super::app::{App, Author};
use crate::ops::activity::AuditEntry;
use crate::ops::standby;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say that every node of the standby has had a full repair since its last outage
    #[command(after_help = "Example:\n  xpledger standby repaired")]
    Repaired {
        #[command(flatten)]
        author: Author,
    },
}

pub async fn run(app: &App, Command::Repaired { author }: Command) -> Result<()> {
    let (home, store) = futures::try_join!(app.checked_home(), app.store())?;
    let audit_entry = AuditEntry::new("standby_repaired", "Confirmed a repair of the standby");
    let confirm = standby::confirm_repair(home, &store);
    let was_due = app.record(Ok(&store), (&author.author, audit_entry), confirm, |was_due| *was_due).await?;
    let said = if was_due { "the standby counts as whole again" } else { "no repair was due" };
    app.out.report(&json!({ "changed": was_due }), || said.to_owned())
}
