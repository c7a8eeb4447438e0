//! The `ledger` table.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use prost::encoding::{decode_varint, encode_varint};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlTimestamp, MaybeUnset};

use super::connection::{Connection, Step, convert, id};
use crate::ledger::{Award, Change, Event, Kind, Origin, Row};
use crate::ports::{Cursor, Fault, Order, Page, PlayerPage, Result, RowKey, Token};
use crate::primitives::{PlayerId, Time};

/// A key holds at most 64 KiB, and a mini's id may be in it twice.
const AWARDS_PER_ROW: usize = 100;

const EVENT: &str = "event_time, kind, event_id, xp, paid_levels";
const ORIGIN: &str = "arrived_at, datacenter, mode, reason, author, late, changes, build";

type StoredEvent<'a> = (CqlTimestamp, i8, &'a str, BTreeMap<&'a str, i64>, BTreeMap<&'a str, i32>);

#[derive(scylla::DeserializeRow)]
struct LedgerRow<'a> {
    player: &'a str,
    event_time: CqlTimestamp,
    kind: i8,
    event_id: &'a str,
    xp: BTreeMap<&'a str, i64>,
    paid_levels: BTreeMap<&'a str, i32>,
    arrived_at: Option<CqlTimestamp>,
    datacenter: Option<&'a str>,
    mode: Option<&'a str>,
    reason: Option<&'a str>,
    author: Option<&'a str>,
    late: Option<bool>,
    changes: Option<&'a [u8]>,
    build: Option<&'a str>,
}

pub struct Ledger {
    append: PreparedStatement,
    rows: PreparedStatement,
    events: PreparedStatement,
    forwards: PreparedStatement,
    backwards: PreparedStatement,
    scan: PreparedStatement,
    scan_span: Option<PreparedStatement>,
    players: PreparedStatement,
}

impl Ledger {
    pub async fn prepare(db: &Connection) -> Result<Self> {
        const SPAN: &str = "FROM {keyspace}.ledger WHERE player = ? AND event_time >= ? AND event_time < ?";
        let append = format!(
            "INSERT INTO {{keyspace}}.ledger (player, {EVENT}, {ORIGIN}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        let players = "SELECT DISTINCT token(player), player FROM {keyspace}.ledger WHERE token(player) >= ? LIMIT ?";
        let rows = format!("SELECT player, {EVENT}, {ORIGIN}");
        let from_key = format!("{rows} FROM {{keyspace}}.ledger WHERE player = ? AND (event_time, kind, event_id)");
        let scan = format!("{rows} FROM {{keyspace}}.ledger WHERE token(player) >= ? AND token(player) <= ?");
        let scan_span = format!("{scan} AND event_time >= ? AND event_time < ? ALLOW FILTERING");
        Ok(Self {
            forwards: db.prepare("read on from a row", &format!("{from_key} >= (?, ?, ?)")).await?,
            backwards: db
                .prepare("read back from a row", &format!("{from_key} <= (?, ?, ?) ORDER BY event_time DESC"))
                .await?,
            scan: db.prepare("scan the ledger", &scan).await?,
            // A guardrail may forbid the filter, and nothing else needs it.
            scan_span: db.prepare("scan some days of the ledger", &scan_span).await.ok(),
            append: db.prepare("append to the ledger", &append).await?,
            rows: db.prepare("read ledger rows", &format!("{rows} {SPAN}")).await?,
            events: db.prepare("read events", &format!("SELECT {EVENT} {SPAN}")).await?,
            players: db.prepare("list players", players).await?,
        })
    }

    pub fn append<'a>(
        &'a self,
        player: &'a PlayerId,
        Row { event, origin, late, changes }: &'a Row,
        steps: &mut Vec<Step<'a>>,
    ) {
        // A null would be a tombstone.
        let text = |text: &'a str| if text.is_empty() { MaybeUnset::Unset } else { MaybeUnset::Set(text) };
        let mut changes = changes.chunks(AWARDS_PER_ROW);
        for awards in event.awards.chunks(AWARDS_PER_ROW) {
            let paid = awards.iter().filter(|award| award.paid_level > 0);
            let values = (
                player.as_str(),
                CqlTimestamp(event.time.millis()),
                i8::from(event.kind == Kind::Grant),
                event.id.as_str(),
                awards.iter().map(|award| (award.mini.as_str(), award.xp)).collect::<BTreeMap<_, _>>(),
                paid.map(|award| (award.mini.as_str(), award.paid_level.cast_signed())).collect::<BTreeMap<_, _>>(),
                CqlTimestamp(origin.arrived_at.millis()),
                text(&origin.datacenter),
                text(&origin.mode),
                text(&origin.reason),
                text(&origin.author),
                if *late { MaybeUnset::Set(true) } else { MaybeUnset::Unset },
                encode_changes(changes.next().unwrap_or_default()),
                text(&origin.build),
            );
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
        Ok(Page { items: convert(&[page], row)?, next })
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
        let key = (player.as_str(), CqlTimestamp(time.millis()), i8::from(*kind == Kind::Grant), event_id.as_str());
        let (page, next) = db.page("read_rows", statement, key, from).await?;
        Ok(Page { items: convert(&[page], row)?, next })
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
        let mut items = convert(&[page], |stored: LedgerRow<'_>| Ok((id(stored.player)?, row(stored)?)))?;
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
        Ok(Page { items: convert(&[page], event)?, next })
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

fn encode_changes(changes: &[Change]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 * changes.len());
    for total in changes.iter().flat_map(|change| [change.before, change.after]) {
        encode_varint(((total << 1) ^ (total >> 63)).cast_unsigned(), &mut bytes);
    }
    bytes
}

fn decode_changes(mut bytes: &[u8]) -> Vec<Change> {
    let mut total =
        || decode_varint(&mut bytes).ok().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
    std::iter::from_fn(|| Some(Change { before: total()?, after: total()? })).collect()
}

fn within(player: &PlayerId, span: Range<Time>) -> (&str, CqlTimestamp, CqlTimestamp) {
    (player.as_str(), CqlTimestamp(span.start.millis()), CqlTimestamp(span.end.millis()))
}

fn event((time, kind, event_id, xp, paid_levels): StoredEvent<'_>) -> Result<Event> {
    let paid_level = |mini: &str| paid_levels.get(mini).map_or(0, |level| level.cast_unsigned());
    let awards = xp.iter().map(|(mini, xp)| Ok(Award { mini: id(mini)?, xp: *xp, paid_level: paid_level(mini) }));
    Ok(Event {
        time: Time::from_millis(time.0),
        kind: if kind == 0 { Kind::Match } else { Kind::Grant },
        id: id(event_id)?,
        awards: awards.collect::<Result<_>>()?,
    })
}

fn row(stored: LedgerRow<'_>) -> Result<Row> {
    let event = event((stored.event_time, stored.kind, stored.event_id, stored.xp, stored.paid_levels))?;
    let origin = Origin {
        arrived_at: Time::from_millis(stored.arrived_at.map_or(0, |time| time.0)),
        datacenter: stored.datacenter.unwrap_or_default().into(),
        mode: stored.mode.unwrap_or_default().into(),
        build: stored.build.unwrap_or_default().into(),
        reason: stored.reason.unwrap_or_default().into(),
        author: stored.author.unwrap_or_default().into(),
    };
    Ok(Row {
        event,
        origin: origin.into(),
        late: stored.late.unwrap_or(false),
        changes: decode_changes(stored.changes.unwrap_or_default()),
    })
}
