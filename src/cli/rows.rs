//! Rows of CSV in which users' text stays text.

use std::io::{self, Write};

use anyhow::Result;

use super::output::plain;
use crate::ledger::Kind;
use crate::ops::history::Line;
use crate::sheet;

pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    pub fn new(to: W, header: &[&str]) -> Result<Self> {
        let mut sheet = Self(csv::Writer::from_writer(to));
        sheet.row(header)?;
        Ok(sheet)
    }

    /// The error is that of the file itself, so that a closed pipe is known for one.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
        self.0.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => io::Error::other(format!("{other:?}")).into(),
        })
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Safe in a spreadsheet and on a terminal.
pub fn inert(text: &str) -> String {
    sheet::guarded(&plain(text))
}

/// For a sheet that a command takes back.
pub fn id(text: &str) -> String {
    sheet::id_cell(&plain(text))
}

pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn kind(line: &Line) -> &'static str {
    if line.kind == Kind::Match { "match" } else { "grant" }
}

pub const ENTRY_HEADER: [&str; 15] = [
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
    "build",
];

pub fn entry(line: &Line) -> [String; 15] {
    [
        line.event_time.with_millis(),
        kind(line).to_owned(),
        inert(line.source_id.as_str()),
        inert(line.mini_id.as_str()),
        line.xp.to_string(),
        or_empty(line.paid_level),
        line.counted.to_string(),
        line.conflict.to_string(),
        line.late.to_string(),
        inert(&line.datacenter),
        inert(&line.mode),
        inert(&line.reason),
        inert(&line.author),
        line.arrived_at.with_millis(),
        inert(&line.build),
    ]
}
