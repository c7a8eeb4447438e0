//! `history`.

use std::io::stdout;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;

use super::app::App;
use super::output::{plain, table};
use crate::ledger::{Kind, MiniId, PlayerId, Time};
use crate::ops::history::{self, Bookmark, History, Line, MAX_LIMIT, Query};
use crate::ops::loader;

#[derive(clap::Args)]
pub struct Args {
    player: PlayerId,
    /// Only this mini's entries
    #[arg(long)]
    mini: Option<MiniId>,
    /// From this event time on
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Before this event time
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// Entries in the page
    #[arg(long, default_value_t = MAX_LIMIT, value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_LIMIT as u64))]
    limit: usize,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<Bookmark>,
    /// Print every page, as CSV
    #[arg(long, conflicts_with_all = ["json", "limit"])]
    csv: bool,
}

pub async fn run(app: &App, Args { player, mini, since, until, limit, cursor, csv }: Args) -> Result<()> {
    let (store, mut query) = (app.store().await?, Query { mini, since, until, after: cursor, limit });
    let mut page = history::page(&loader(&store), player.clone(), &query).await?;
    if !csv {
        return app.out.report(&page, || describe(&page));
    }
    let mut sheet = csv::Writer::from_writer(stdout());
    let mut write = |row: &[String]| sheet.write_record(row).map_err(std::io::Error::from).and_then(|()| sheet.flush());
    write(&CSV_HEADER.map(String::from))?;
    loop {
        page.entries.iter().try_for_each(|line| write(&csv_row(line)))?;
        query.after = page.next_cursor.and_then(|cursor| cursor.parse().ok());
        if query.after.is_none() {
            return Ok(());
        }
        page = history::page(&loader(&store), player.clone(), &query).await?;
    }
}

fn kind(line: &Line) -> &'static str {
    if line.kind == Kind::Match { "match" } else { "grant" }
}

fn describe(page: &History) -> String {
    if page.entries.is_empty() && page.next_cursor.is_none() {
        return format!("{} has no such entries", plain(page.player_id.as_str()));
    }
    let row = |line: &Line| {
        let flags = [(line.late, "late"), (line.conflict, "conflict"), (!line.counted, "not counted")];
        let notes = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag.to_string());
        let notes = notes.chain(line.paid_level.map(|level| format!("paid to level {level}")));
        let notes: Vec<String> =
            notes.chain([&line.mode, &line.reason].map(ToString::to_string)).filter(|note| !note.is_empty()).collect();
        let (event, from) =
            (format!("{} {}", kind(line), line.source_id), format!("{}{}", line.datacenter, line.author));
        [
            line.event_time.to_string(),
            line.mini_id.to_string(),
            line.xp.to_string(),
            event,
            from,
            line.arrived_at.to_string(),
            notes.join(", "),
        ]
    };
    let entries = table(["event time", "mini", ">XP", "for", "from", "arrived", "notes"], page.entries.iter().map(row));
    page.next_cursor.iter().fold(entries, |entries, cursor| format!("{entries}\nthere is more: --cursor {cursor}"))
}

const CSV_HEADER: [&str; 14] = [
    "event_time",
    "kind",
    "source_id",
    "mini_id",
    "xp",
    "paid_level",
    "counted",
    "conflict",
    "late",
    "datacenter",
    "mode",
    "reason",
    "author",
    "arrived_at",
];

fn csv_row(line: &Line) -> [String; 14] {
    [
        line.event_time.to_string(),
        kind(line).to_owned(),
        inert(line.source_id.as_str()),
        inert(line.mini_id.as_str()),
        line.xp.to_string(),
        line.paid_level.map(|level| level.to_string()).unwrap_or_default(),
        line.counted.to_string(),
        line.conflict.to_string(),
        line.late.to_string(),
        inert(&line.datacenter),
        inert(&line.mode),
        inert(&line.reason),
        inert(&line.author),
        line.arrived_at.to_string(),
    ]
}

/// An apostrophe stops a spreadsheet from taking text for a formula.
fn inert(text: &str) -> String {
    format!("{}{}", if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" }, plain(text))
}
