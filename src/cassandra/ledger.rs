//! The `ledger` table.

use std::collections::BTreeMap;
use std::ops::Range;

use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlTimestamp, MaybeUnset};

use super::connection::{Connection, Step, convert, id};
use crate::ledger::{Award, Event, Kind, Origin, PlayerId, Row, Time};
use crate::pipeline::ports::{Cursor, Outcome, Page};

/// A key holds at most 64 KiB, and a mini's id may be in it twice.
const AWARDS_PER_ROW: usize = 100;

const EVENT: &str = "event_time, kind, event_id, xp, paid_levels";
const ORIGIN: &str = "arrived_at, datacenter, mode, reason, author, late";

type StoredEvent<'a> = (CqlTimestamp, i8, &'a str, BTreeMap<&'a str, i64>, BTreeMap<&'a str, i32>);

#[derive(scylla::DeserializeRow)]
struct LedgerRow<'a> {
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
}

pub struct Ledger {
    append: PreparedStatement,
    rows: PreparedStatement,
    events: PreparedStatement,
    players: PreparedStatement,
}

impl Ledger {
    pub async fn prepare(db: &Connection) -> Outcome<Self> {
        const SPAN: &str = "FROM {keyspace}.ledger WHERE player = ? AND event_time >= ? AND event_time < ?";
        let append = format!(
            "INSERT INTO {{keyspace}}.ledger (player, {EVENT}, {ORIGIN}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        Ok(Self {
            append: db.prepare("append to the ledger", &append).await?,
            rows: db.prepare("read ledger rows", &format!("SELECT {EVENT}, {ORIGIN} {SPAN}")).await?,
            events: db.prepare("read events", &format!("SELECT {EVENT} {SPAN}")).await?,
            players: db.prepare("list players", "SELECT DISTINCT player, token(player) FROM {keyspace}.ledger").await?,
        })
    }

    pub fn append<'a>(&'a self, player: &'a PlayerId, Row { event, origin, late }: &'a Row, steps: &mut Vec<Step<'a>>) {
        // A null would be a tombstone.
        let text = |text: &'a str| if text.is_empty() { MaybeUnset::Unset } else { MaybeUnset::Set(text) };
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
    ) -> Outcome<Page<Row>> {
        let (page, next) = db.page("read_rows", &self.rows, within(player, span), from).await?;
        Ok(Page { items: convert(&[page], row)?, next })
    }

    pub async fn events(
        &self,
        db: &Connection,
        player: &PlayerId,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> Outcome<Page<Event>> {
        let (page, next) = db.page("read_rows", &self.events, within(player, span), from).await?;
        Ok(Page { items: convert(&[page], event)?, next })
    }

    /// In token order, which is a hash of the id.
    pub async fn players(
        &self,
        db: &Connection,
        limit: usize,
        from: Option<&Cursor>,
    ) -> Outcome<(Page<PlayerId>, f64)> {
        let mut statement = self.players.clone();
        statement.set_page_size(limit.clamp(1, 5000) as i32);
        let (page, next) = db.page("list_players", &statement, (), from).await?;
        let players = convert(&[page], |(player, token): (&str, i64)| Ok((id(player)?, token)))?;
        let last_token = players.last().filter(|_| next.is_some()).map_or(i64::MAX, |(_, token)| *token);
        let seen = last_token as f64 / u64::MAX as f64 + 0.5;
        Ok((Page { items: players.into_iter().map(|(player, _)| player).collect(), next }, seen))
    }
}

fn within(player: &PlayerId, span: Range<Time>) -> (&str, CqlTimestamp, CqlTimestamp) {
    (player.as_str(), CqlTimestamp(span.start.millis()), CqlTimestamp(span.end.millis()))
}

fn event((time, kind, event_id, xp, paid_levels): StoredEvent<'_>) -> Outcome<Event> {
    let paid_level = |mini: &str| paid_levels.get(mini).map_or(0, |level| level.cast_unsigned());
    let awards = xp.iter().map(|(mini, xp)| Ok(Award { mini: id(mini)?, xp: *xp, paid_level: paid_level(mini) }));
    Ok(Event {
        time: Time::from_millis(time.0),
        kind: if kind == 0 { Kind::Match } else { Kind::Grant },
        id: id(event_id)?,
        awards: awards.collect::<Outcome<_>>()?,
    })
}

fn row(stored: LedgerRow<'_>) -> Outcome<Row> {
    let event = event((stored.event_time, stored.kind, stored.event_id, stored.xp, stored.paid_levels))?;
    let origin = Origin {
        arrived_at: Time::from_millis(stored.arrived_at.map_or(0, |time| time.0)),
        datacenter: stored.datacenter.unwrap_or_default().into(),
        mode: stored.mode.unwrap_or_default().into(),
        reason: stored.reason.unwrap_or_default().into(),
        author: stored.author.unwrap_or_default().into(),
    };
    Ok(Row { event, origin: origin.into(), late: stored.late.unwrap_or(false) })
}
