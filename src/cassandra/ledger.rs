//! The statements of the `ledger` table.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::connection::{Connection, Step, convert, id};
use super::ledger_row::{self, EVENT_COLUMNS, RowValues, kind_code, read_event, read_players_event, read_row};
use crate::ledger::{Event, Row};
use crate::ports::{Cursor, Fault, Order, Page, PlayerPage, Result, RowKey, Token};
use crate::primitives::{PlayerId, Time};

/// A key holds at most 64 KiB, and a mini's id may be in it twice.
const AWARDS_PER_ROW: usize = 100;
/// A tail of this many rows is not short.
const ROWS_OF_A_LONG_TAIL: usize = 100;

pub struct Ledger {
    append: PreparedStatement,
    rows: PreparedStatement,
    events: PreparedStatement,
    tails: PreparedStatement,
    forwards: PreparedStatement,
    backwards: PreparedStatement,
    scan: PreparedStatement,
    scan_span: Option<PreparedStatement>,
    players: PreparedStatement,
}

impl Ledger {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        const SPAN: &str = "FROM {keyspace}.ledger WHERE player = ? AND event_time >= ? AND event_time < ?";
        let columns = ledger_row::columns().join(", ");
        let markers = vec!["?"; ledger_row::columns().len()].join(", ");
        let append = format!("INSERT INTO {{keyspace}}.ledger ({columns}) VALUES ({markers})");
        let players = "SELECT DISTINCT token(player), player FROM {keyspace}.ledger WHERE token(player) >= ? LIMIT ?";
        let rows = format!("SELECT {columns}");
        let from_key = format!("{rows} FROM {{keyspace}}.ledger WHERE player = ? AND (event_time, kind, event_id)");
        let scan = format!("{rows} FROM {{keyspace}}.ledger WHERE token(player) >= ? AND token(player) <= ?");
        let scan_span = format!("{scan} AND event_time >= ? AND event_time < ? ALLOW FILTERING");
        let tails = format!(
            "SELECT player, {} FROM {{keyspace}}.ledger WHERE player IN ? AND event_time >= ? \
             PER PARTITION LIMIT {ROWS_OF_A_LONG_TAIL}",
            EVENT_COLUMNS.join(", ")
        );
        Ok(Self {
            tails: db.prepare("read tails", &tails).await?,
            forwards: db.prepare("read on from a row", &format!("{from_key} >= (?, ?, ?)")).await?,
            backwards: db
                .prepare("read back from a row", &format!("{from_key} <= (?, ?, ?) ORDER BY event_time DESC"))
                .await?,
            scan: db.prepare("scan the ledger", &scan).await?,
            // A guardrail may forbid the filter, and nothing else needs it.
            scan_span: db.prepare("scan some days of the ledger", &scan_span).await.ok(),
            append: db.prepare("append to the ledger", &append).await?,
            rows: db.prepare("read ledger rows", &format!("{rows} {SPAN}")).await?,
            events: db.prepare("read events", &format!("SELECT {} {SPAN}", EVENT_COLUMNS.join(", "))).await?,
            players: db.prepare("list players", players).await?,
        })
    }

    pub fn append<'a>(&'a self, player: &'a PlayerId, row: &'a Row, steps: &mut Vec<Step<'a>>) {
        let mut changes = row.changes.chunks(AWARDS_PER_ROW);
        for awards in row.event.awards.chunks(AWARDS_PER_ROW) {
            let values = RowValues { player, row, awards, changes: changes.next().unwrap_or_default() };
            steps.push(Step { statement: &self.append, values: Box::new(values), weight: awards.len() });
        }
    }

    pub async fn rows(
        &self,
        db: &Connection,
        player: &PlayerId,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> Result<Page<Row>> {
        let (page, next) = db.page("read_rows", &self.rows, within(player, span), from).await?;
        Ok(Page { items: convert(&[page], |columns| read_row(columns).map(|(_, row)| row))?, next })
    }

    pub async fn rows_from(
        &self,
        db: &Connection,
        player: &PlayerId,
        (time, kind, event_id): &RowKey,
        order: Order,
        from: Option<&Cursor>,
    ) -> Result<Page<Row>> {
        let statement = if order == Order::OldestFirst { &self.forwards } else { &self.backwards };
        let key = (player.as_str(), CqlTimestamp(time.millis()), kind_code(*kind), event_id.as_str());
        let (page, next) = db.page("read_rows", statement, key, from).await?;
        Ok(Page { items: convert(&[page], |columns| read_row(columns).map(|(_, row)| row))?, next })
    }

    pub async fn scan(
        &self,
        db: &Connection,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> Result<Page<(PlayerId, Row)>> {
        let (first, last) = tokens.into_inner();
        let times = [span.start, span.end].map(|time| CqlTimestamp(time.millis()));
        let (page, next) = match self.scan_span.as_ref().filter(|_| span != (Time::MIN..Time::MAX)) {
            Some(scan_span) => db.page("scan", scan_span, (first, last, times[0], times[1]), from).await?,
            None => db.page("scan", &self.scan, (first, last), from).await?,
        };
        let mut items = convert(&[page], read_row)?;
        items.retain(|(_, row)| span.contains(&row.event.time));
        Ok(Page { items, next })
    }

    pub async fn events(
        &self,
        db: &Connection,
        player: &PlayerId,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> Result<Page<Event>> {
        let (page, next) = db.page("read_rows", &self.events, within(player, span), from).await?;
        Ok(Page { items: convert(&[page], |mut columns| read_event(&mut columns))?, next })
    }

    pub async fn short_tails(
        &self,
        db: &Connection,
        players: &[PlayerId],
        from: Time,
    ) -> Result<BTreeMap<PlayerId, Vec<Event>>> {
        let ids: Vec<&str> = players.iter().map(PlayerId::as_str).collect();
        let result = [db.unpaged("read_rows", &self.tails, (&ids, CqlTimestamp(from.millis()))).await?];
        let mut found = BTreeMap::<&str, Vec<Event>>::new();
        for (player, event) in convert(&result, read_players_event)? {
            found.entry(player).or_default().push(event);
        }
        let tails = players.iter().map(|player| (player.clone(), found.remove(player.as_str()).unwrap_or_default()));
        Ok(tails.filter(|(_, tail)| tail.len() < ROWS_OF_A_LONG_TAIL).collect())
    }

    /// What `token(player)` gives in CQL.
    pub fn token(&self, player: &PlayerId) -> Result<Token> {
        let token = self.rows.calculate_token(&within(player, Time::MIN..Time::MAX)).ok().flatten();
        let unknown = || Fault::Fatal("the driver cannot work out the tokens of the ledger table".into());
        token.map(|token| token.value()).ok_or_else(unknown)
    }

    pub async fn players(&self, db: &Connection, from: Token, limit: usize) -> Result<PlayerPage> {
        let pages = db.pages("list_players", &self.players, (from, limit as i32 + 1)).await?;
        Ok(PlayerPage::cut(convert(&pages, |(token, player): (Token, &str)| Ok((token, id(player)?)))?, limit))
    }
}

fn within(player: &PlayerId, span: Range<Time>) -> (&str, CqlTimestamp, CqlTimestamp) {
    (player.as_str(), CqlTimestamp(span.start.millis()), CqlTimestamp(span.end.millis()))
}
