//! `history`.

use anyhow::Result;
use clap::builder::RangedU64ValueParser;

use super::app::App;
use super::backend::Backend;
use super::output::{plain, table};
use super::rows;
use super::rows::{Csv, ENTRY_HEADER, kind};
use crate::ops::history::{Bookmark, History, HistoryQuery, Line, Lines, MAX_LIMIT};
use crate::ops::{history, loader};
use crate::ports::Order;
use crate::primitives::{MiniId, PlayerId, Time};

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
    /// Start with the latest
    #[arg(long)]
    newest_first: bool,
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

pub async fn run(
    app: &App<impl Backend>,
    Args { player, mini, since, until, newest_first, limit, cursor, csv }: Args,
) -> Result<()> {
    let order = if newest_first { Order::NewestFirst } else { Order::OldestFirst };
    let store = app.store().await?;
    let query = HistoryQuery { mini, event: None, since, until, order, after: cursor, limit };
    let loader = loader(&store);
    if !csv {
        let page = history::page(&loader, &player, &query).await?;
        return app.out.report(&page, || describe(&page));
    }
    let mut sheet = Csv::new(app.out.stdout(), &ENTRY_HEADER)?;
    let mut lines = Lines::new(&loader, &player, &query);
    while let Some(some) = lines.next().await? {
        some.iter().filter(|line| query.wants(line)).try_for_each(|line| sheet.row(rows::entry(line)))?;
    }
    sheet.finish()
}

fn describe(page: &History) -> String {
    if page.entries.is_empty() && page.next_cursor.is_none() {
        return format!("{} has no such entries", plain(page.player_id.as_str()));
    }
    let row = |line: &Line| {
        let flags = [(line.late, "late"), (line.conflict, "conflict"), (!line.counted, "not counted")];
        let notes = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag.to_string());
        let notes = notes.chain(line.paid_level.map(|level| format!("paid to level {level}")));
        let notes = notes.chain((!line.build.is_empty()).then(|| format!("build {}", line.build)));
        let notes: Vec<String> =
            notes.chain([&line.mode, &line.reason].map(ToString::to_string)).filter(|note| !note.is_empty()).collect();
        let event = format!("{} {}", kind(line), line.source_id);
        let from = format!("{}{}", line.datacenter, line.author);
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
