//! Results on standard output, and progress and questions on standard error.

use std::io::{self, IsTerminal, Write, stderr, stdin, stdout};
use std::sync::Arc;

use anyhow::{Result, ensure};
use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde::Serialize;

pub use crate::ops::words::count;

/// Follows the report of a change that no instance has applied yet.
pub const PENDING: &str = "it is pending, and counts when an instance applies it: see `activity` and `status`";

/// Where a command's text goes.
#[derive(Clone)]
pub enum Stream {
    Stdout,
    Stderr,
    /// For a caller in the same process.
    Buffer(Arc<Mutex<Vec<u8>>>),
}

impl Stream {
    fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => stdout().is_terminal(),
            Self::Stderr => stderr().is_terminal(),
            Self::Buffer(_) => false,
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout => stdout().write(bytes),
            Self::Stderr => stderr().write(bytes),
            Self::Buffer(buffer) => buffer.lock().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stdout => stdout().flush(),
            Self::Stderr | Self::Buffer(_) => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct Output {
    pub json: bool,
    stdout: Stream,
    stderr: Stream,
    bar: Arc<Mutex<Option<ProgressBar>>>,
}

impl Output {
    pub fn new(json: bool, stdout: Stream, stderr: Stream) -> Self {
        Self { json, stdout, stderr, bar: Arc::default() }
    }

    /// For a result that is written piece by piece.
    pub fn stdout(&self) -> Stream {
        self.stdout.clone()
    }

    /// Prints one of the two forms of a result. Users' text in `text` must have been through [`plain`].
    pub fn report(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.print(&if self.json { serde_json::to_string(json)? } else { text() })
    }

    /// Prints a line that has no JSON form.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { self.print(text) }
    }

    pub fn print(&self, text: &str) -> Result<()> {
        self.clear_progress();
        Ok(writeln!(self.stdout(), "{text}")?)
    }

    pub fn warn(&self, text: &str) {
        self.remark(&format!("warning: {}", plain(text)));
    }

    /// For a person, where standard output is taken by a file. Users' text must have been through [`plain`].
    pub fn remark(&self, text: &str) {
        self.clear_progress();
        writeln!(self.stderr.clone(), "{text}").ok();
    }

    /// Draws on a terminal, and nowhere else.
    pub fn progress(&self) -> impl Fn(&'static str, f64) + Sync {
        const STEPS: f64 = 1000.0;
        |doing, share| {
            if !self.stderr.is_terminal() {
                return;
            }
            let style = || {
                ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}")
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
            };
            let mut bar = self.bar.lock();
            let bar = bar.get_or_insert_with(|| ProgressBar::new(STEPS as u64).with_style(style()));
            bar.set_message(doing);
            bar.set_position((share * STEPS) as u64);
        }
    }

    fn clear_progress(&self) {
        if let Some(bar) = self.bar.lock().take() {
            bar.finish_and_clear();
        }
    }

    pub fn can_ask(&self) -> bool {
        stdin().is_terminal() && self.stderr.is_terminal()
    }

    /// Fails unless the answer is yes.
    pub fn confirm(&self, question: &str) -> Result<()> {
        self.clear_progress();
        write!(self.stderr.clone(), "{question} [y/N] ")?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
        Ok(())
    }
}

/// Spells out whatever a terminal would obey, or would use to reorder a line.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            plain.extend(letter.escape_default());
        } else {
            plain.push(letter);
        }
    }
    plain
}

/// A header that starts with `>` is for a column of numbers.
pub fn table<const N: usize>(headers: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(headers.map(|header| header.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
    for (column, header) in table.column_iter_mut().zip(headers) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if header.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}
