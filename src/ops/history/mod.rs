//! A player's ledger, with one line for each entry.

mod bookmark;
mod line;
mod rows;

pub use bookmark::Bookmark;
use bookmark::KnownDay;
use line::LineKey;
pub use line::{Line, lines};
pub use rows::Rows;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ports::{Order, Result, Store};
use crate::primitives::{Day, EventId, MiniId, PlayerId, Time};
use crate::store::load::Loader;

pub const DEFAULT_LIMIT: usize = 100;
pub const MAX_LIMIT: usize = 1000;
/// A page ends early, with a cursor, once it has looked at this many entries.
const MAX_SCANNED: usize = 50_000;

#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    pub mini: Option<MiniId>,
    /// The id of a match or a grant.
    pub event: Option<EventId>,
    pub since: Option<Time>,
    /// Not included.
    pub until: Option<Time>,
    pub order: Order,
    pub after: Option<Bookmark>,
    pub limit: usize,
}

impl HistoryQuery {
    pub fn wants(&self, line: &Line) -> bool {
        self.since.is_none_or(|since| line.event_time >= since)
            && self.until.is_none_or(|until| line.event_time < until)
            && self.mini.as_ref().is_none_or(|mini| *mini == line.mini_id)
            && self.event.as_ref().is_none_or(|event| *event == line.source_id)
    }

    /// Whole days, because a copy anywhere in its day decides whether a line counts.
    fn days(&self) -> std::ops::RangeInclusive<Day> {
        self.since.unwrap_or(Time::MIN).day()..=self.until.unwrap_or(Time::MAX).day()
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct History {
    pub player_id: PlayerId,
    pub entries: Vec<Line>,
    /// A page may be short, or empty, and still have one.
    pub next_cursor: Option<String>,
}

pub async fn page<S: Store>(loader: &Loader<'_, S>, player: &PlayerId, query: &HistoryQuery) -> Result<History> {
    let mut lines = Lines::new(loader, player, query);
    let mut scanned = 0;
    let mut last = None;
    let mut page = History { player_id: player.clone(), entries: Vec::new(), next_cursor: None };
    while let Some(some) = lines.next().await? {
        for line in some {
            let wanted = query.wants(&line);
            if (wanted && page.entries.len() == query.limit) || scanned == MAX_SCANNED {
                return Ok(History { next_cursor: last.as_ref().map(Bookmark::to_string), ..page });
            }
            scanned += 1;
            last = Some(Bookmark { line: line.key(), day: lines.day.clone() });
            if wanted {
                page.entries.push(line);
            }
        }
    }
    Ok(page)
}

/// The lines of a query's days, from its bookmark on. The caller picks out those that it wants.
pub struct Lines<'a, S> {
    rows: Rows<'a, S>,
    query: &'a HistoryQuery,
    last: Option<LineKey>,
    /// What is known of the day of the last line.
    day: Option<KnownDay>,
    /// It resumes that day at the bookmark, and has not read the rows of the day before that.
    resumes: bool,
}

impl<'a, S: Store> Lines<'a, S> {
    pub fn new(loader: &'a Loader<'a, S>, player: &'a PlayerId, query: &'a HistoryQuery) -> Self {
        let days = query.days();
        let last = query.after.as_ref().map(|after| after.line.clone());
        let start = match (query.order, last.as_ref().map(LineKey::day)) {
            (Order::OldestFirst, day) => day.unwrap_or_default().max(*days.start()),
            (Order::NewestFirst, day) => day.unwrap_or(*days.end()).min(*days.end()),
        };
        let resumed = query.after.as_ref().filter(|after| after.day.is_some() && after.line.day() == start);
        let rows = match resumed {
            Some(after) => Rows::from_key(loader, player, after.line.row(), query.order),
            None => Rows::from_day(loader, player, start, query.order),
        };
        Self { rows, query, last, day: resumed.and_then(|after| after.day.clone()), resumes: resumed.is_some() }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Line>>> {
        let Some(day) = self.rows.day_ahead().await?.filter(|day| self.query.days().contains(day)) else {
            return Ok(None);
        };
        self.resumes &= self.last.as_ref().is_some_and(|last| last.day() == day);
        let mut found = if self.resumes {
            let rows = self.rows.next_event().await?;
            if !self.day.as_ref().is_some_and(|known| known.vouches_for(&rows)) {
                self.rows = self.rows.again_from(day);
                self.resumes = false;
                return Ok(Some(Vec::new()));
            }
            let (_, found) = lines(&rows);
            found
        } else {
            let (_, rows) = self.rows.next_day().await?.unwrap_or_default();
            let (_, found) = lines(&rows);
            self.day = KnownDay::of(&found);
            found
        };
        let is_ahead = if self.query.order == Order::OldestFirst { LineKey::gt } else { LineKey::lt };
        found.retain(|line| self.last.as_ref().is_none_or(|last| is_ahead(&line.key(), last)));
        if self.query.order == Order::NewestFirst {
            found.reverse();
        }
        self.last = found.last().map(Line::key).or(self.last.take());
        Ok(Some(found))
    }
}
