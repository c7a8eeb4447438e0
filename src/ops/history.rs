//! A player's ledger, an entry at a line.

use std::collections::VecDeque;
use std::ops::Range;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::ledger::{Award, Book, Day, EventId, Kind, Level, MiniId, PlayerId, Row, Time};
use crate::pipeline::load::Loader;
use crate::pipeline::ports::{Cursor, Outcome, Store};

pub const DEFAULT_LIMIT: usize = 100;
pub const MAX_LIMIT: usize = 1000;
/// A page ends early, with a cursor, once it has looked at this many entries.
const MAX_SCANNED: usize = 50_000;

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub mini: Option<MiniId>,
    pub since: Option<Time>,
    /// Not included.
    pub until: Option<Time>,
    pub after: Option<Bookmark>,
    pub limit: usize,
}

#[derive(Debug, Serialize)]
pub struct History {
    pub player_id: PlayerId,
    pub entries: Vec<Line>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub event_time: Time,
    pub kind: Kind,
    pub source_id: EventId,
    pub mini_id: MiniId,
    pub xp: i64,
    pub paid_level: Option<Level>,
    /// A total is the sum of the lines that are counted.
    pub counted: bool,
    /// The same day holds a copy with another time or amount.
    pub conflict: bool,
    pub late: bool,
    pub datacenter: SmolStr,
    pub mode: SmolStr,
    pub reason: SmolStr,
    pub author: SmolStr,
    pub arrived_at: Time,
}

/// A line's whole key, so that entries which arrive between two pages shift nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bookmark(i64, bool, SmolStr, SmolStr, i64, Option<Level>);

impl Line {
    fn bookmark(&self) -> Bookmark {
        let (event, mini) = (self.source_id.as_str().into(), self.mini_id.as_str().into());
        Bookmark(self.event_time.millis(), self.kind == Kind::Grant, event, mini, self.xp, self.paid_level)
    }
}

impl Bookmark {
    fn cursor(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).expect("strings and numbers always serialize"))
    }
}

impl FromStr for Bookmark {
    type Err = &'static str;

    fn from_str(cursor: &str) -> Result<Self, Self::Err> {
        let bookmark = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        bookmark.ok_or("is not a next_cursor from an earlier page")
    }
}

/// Oldest first.
pub async fn page<S: Store>(loader: &Loader<'_, S>, player: PlayerId, query: &Query) -> Outcome<History> {
    let span = query.since.unwrap_or(Time::MIN)..query.until.unwrap_or(Time::MAX);
    let first = query.after.as_ref().map_or(span.start, |after| Time::from_millis(after.0).max(span.start));
    // Whole days, because a copy anywhere in its day decides whether a line counts.
    let mut days = Days::new(loader, &player, first.day().start()..span.end.day().end());
    let (mut entries, mut scanned, mut last) = (Vec::new(), 0, None);
    while let Some((_, rows)) = days.next().await? {
        for line in lines(&rows).1 {
            let bookmark = line.bookmark();
            if query.after.as_ref().is_some_and(|after| bookmark <= *after) {
                continue;
            }
            let wanted =
                span.contains(&line.event_time) && query.mini.as_ref().is_none_or(|mini| *mini == line.mini_id);
            if (wanted && entries.len() == query.limit) || scanned == MAX_SCANNED {
                return Ok(History {
                    player_id: player.clone(),
                    entries,
                    next_cursor: last.as_ref().map(Bookmark::cursor),
                });
            }
            entries.extend(wanted.then_some(line));
            (scanned, last) = (scanned + 1, Some(bookmark));
        }
    }
    Ok(History { player_id: player.clone(), entries, next_cursor: None })
}

/// One day's book, and its distinct entries in order.
pub fn lines(rows: &[Row]) -> (Book, Vec<Line>) {
    let book: Book = rows.iter().map(|row| &row.event).collect();
    let line = |row: &Row, award: &Award| {
        let copies = book.copies(&row.event, award);
        Line {
            event_time: row.event.time,
            kind: row.event.kind,
            source_id: row.event.id.clone(),
            mini_id: award.mini.clone(),
            xp: award.xp,
            paid_level: Some(award.paid_level).filter(|level| *level > 0),
            counted: copies.first().is_some_and(|first| first.award == *award && first.time == row.event.time),
            conflict: copies.len() > 1,
            late: row.late,
            datacenter: row.origin.datacenter.clone(),
            mode: row.origin.mode.clone(),
            reason: row.origin.reason.clone(),
            author: row.origin.author.clone(),
            arrived_at: row.origin.arrived_at,
        }
    };
    let mut lines: Vec<Line> =
        rows.iter().flat_map(|row| row.event.awards.iter().map(|award| line(row, award))).collect();
    lines.sort_by_cached_key(|line| (line.bookmark(), line.arrived_at));
    lines.dedup_by_key(|line| line.bookmark());
    (book, lines)
}

/// Reads a ledger a day at a time, holding one day and one page.
pub struct Days<'a, S> {
    loader: &'a Loader<'a, S>,
    player: &'a PlayerId,
    span: Range<Time>,
    rows: VecDeque<Row>,
    from: Option<Cursor>,
    more: bool,
}

impl<'a, S: Store> Days<'a, S> {
    pub fn new(loader: &'a Loader<'a, S>, player: &'a PlayerId, span: Range<Time>) -> Self {
        Self { loader, player, more: !span.is_empty(), span, rows: VecDeque::new(), from: None }
    }

    pub async fn next(&mut self) -> Outcome<Option<(Day, Vec<Row>)>> {
        let day_of = |row: Option<&Row>| row.map(|row| row.event.time.day());
        while self.more && day_of(self.rows.front()) == day_of(self.rows.back()) {
            let read = || self.loader.store.rows(self.player, self.span.clone(), self.from.as_ref());
            let page = self.loader.patience.retry(read).await?;
            self.rows.extend(page.items);
            (self.more, self.from) = (page.next.is_some(), page.next);
        }
        let Some(day) = day_of(self.rows.front()) else { return Ok(None) };
        let count = self.rows.partition_point(|row| row.event.time.day() == day);
        Ok(Some((day, self.rows.drain(..count).collect())))
    }
}
