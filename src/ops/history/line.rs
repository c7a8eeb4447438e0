//! An entry, with what explains it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::curves::Level;
use crate::ledger::{Award, Book, Kind, Row};
use crate::ports::RowKey;
use crate::primitives::{Day, EventId, MiniId, Time};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct Line {
    pub event_time: Time,
    pub kind: Kind,
    pub source_id: EventId,
    pub mini_id: MiniId,
    pub xp: i64,
    pub paid_level: Option<Level>,
    /// A total is the sum of the lines that are counted.
    pub counted: bool,
    /// The same day holds a copy with another time or amount, or a copy in another day counts instead.
    pub conflict: bool,
    /// It arrived behind the player's rollup.
    pub late: bool,
    #[schemars(with = "String")]
    pub datacenter: SmolStr,
    #[schemars(with = "String")]
    pub mode: SmolStr,
    #[schemars(with = "String")]
    pub reason: SmolStr,
    #[schemars(with = "String")]
    pub author: SmolStr,
    pub arrived_at: Time,
    #[schemars(with = "String")]
    pub build: SmolStr,
    /// The match ended outside the mini's season, which `reason` gives.
    pub out_of_season: bool,
}

/// A line's time, the kind of its row, its event, mini, amount and paid level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LineKey(i64, Kind, SmolStr, SmolStr, i64, Option<Level>);

impl Line {
    pub(super) fn key(&self) -> LineKey {
        let event = self.source_id.as_str().into();
        let mini = self.mini_id.as_str().into();
        LineKey(self.event_time.millis(), self.kind_of_row(), event, mini, self.xp, self.paid_level)
    }

    /// As [`Self::key`], without copying.
    fn order(&self) -> impl Ord {
        (self.event_time, self.kind_of_row(), &self.source_id, &self.mini_id, self.xp, self.paid_level)
    }

    fn kind_of_row(&self) -> Kind {
        if self.out_of_season { Kind::OutOfSeason } else { self.kind }
    }
}

impl LineKey {
    pub fn day(&self) -> Day {
        Time::from_millis(self.0).day()
    }

    pub fn row(&self) -> RowKey {
        (Time::from_millis(self.0), self.1, self.2.clone())
    }
}

/// One day's book, and its distinct entries in order.
pub fn lines<'a>(rows: impl IntoIterator<Item = &'a Row> + Clone) -> (Book, Vec<Line>) {
    let book: Book = rows.clone().into_iter().map(|row| &row.event).collect();
    let line = |Row { event, origin, late, .. }: &Row, award: &Award| Line {
        event_time: event.time,
        kind: if event.kind == Kind::OutOfSeason { Kind::Match } else { event.kind },
        out_of_season: event.kind == Kind::OutOfSeason,
        source_id: event.id.clone(),
        mini_id: award.mini.clone(),
        xp: award.xp,
        paid_level: Some(award.paid_level).filter(|level| *level > 0),
        counted: book.counts(event, award),
        conflict: event.kind != Kind::OutOfSeason
            && (book.copies(event, award).len() > 1 || !book.counts(event, award)),
        late: *late,
        datacenter: origin.datacenter.clone(),
        mode: origin.mode.clone(),
        reason: origin.reason.clone(),
        author: origin.author.clone(),
        arrived_at: origin.arrived_at,
        build: origin.build.clone(),
    };
    let mut rows = Vec::from_iter(rows);
    // Of an entry's rows, the first to arrive explains it. A marker has no origin, so it goes last.
    rows.sort_by_key(|row| (row.is_marker(), row.origin.arrived_at));
    let mut lines: Vec<Line> =
        rows.into_iter().flat_map(|row| row.event.awards.iter().map(|award| line(row, award))).collect();
    lines.sort_by(|one, other| one.order().cmp(&other.order()));
    lines.dedup_by(|one, other| one.order() == other.order());
    (book, lines)
}
