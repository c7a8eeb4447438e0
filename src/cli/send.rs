//! `send`: JSON Lines of matches, checked whole and then produced in the source's format.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::app::{App, explain, named, read_file};
use super::backend::Backend;
use crate::ops::send;

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// One match on each line, or - for standard input
    file: PathBuf,
    /// The source to produce to [default: the first]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The topic [default: the source's first that is not a pattern]
    #[arg(long)]
    topic: Option<String>,
}

pub async fn run(app: &App<impl Backend>, args: Args) -> Result<()> {
    let feed = args.source.map_or(Ok(&app.sources[0]), |name| named(&app.sources, &name))?;
    let file = read_file(&args.file, MAX_FILE_BYTES)?;
    let plan = send::plan(&feed.source, args.topic.as_deref(), &file, app.home.now());
    let plan = plan.map_err(explain).with_context(|| args.file.display().to_string())?;
    drop(file);
    send::execute(feed, &plan, &app.out.progress()).await.map_err(explain)?;
    let sent = plan.matches.len();
    let topic = &plan.topic;
    app.out.report(&json!({ "sent": sent, "source": feed.source.name, "topic": topic }), || {
        format!("sent {sent} to {topic}")
    })
}
