//! A row of the `ledger` table, to and from its columns.

use std::collections::BTreeMap;

use prost::encoding::{decode_varint, encode_varint};
use scylla::deserialize::row::ColumnIterator;
use scylla::deserialize::value::DeserializeValue;
use scylla::serialize::SerializationError;
use scylla::serialize::row::{RowSerializationContext, SerializeRow};
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::RowWriter;
use scylla::value::{CqlTimestamp, MaybeUnset};
use smol_str::SmolStr;

use super::connection::{damaged, id};
use crate::ledger::{Award, Change, CopyRule, Event, Kind, Origin, Row};
use crate::ports::Result;
use crate::primitives::{PlayerId, Time};

/// All that a total needs. The first five, with the player, are the primary key.
pub const EVENT_COLUMNS: [&str; 7] =
    ["event_time", "kind", "event_id", "xp", "paid_levels", "across_days", "superseded"];

/// In the order in which [`RowValues`] writes them and [`read_row`] reads them.
pub fn columns() -> Vec<&'static str> {
    [&["player"][..], &EVENT_COLUMNS, &["arrived_at", "late", "changes"], &Origin::LABELS].concat()
}

/// A row to insert, with some or all of its event's awards.
pub struct RowValues<'a> {
    pub player: &'a PlayerId,
    pub row: &'a Row,
    pub awards: &'a [Award],
    pub changes: &'a [Change],
}

impl SerializeRow for RowValues<'_> {
    fn serialize(
        &self,
        context: &RowSerializationContext<'_>,
        writer: &mut RowWriter,
    ) -> Result<(), SerializationError> {
        let Row { event, origin, late, .. } = self.row;
        let xp: BTreeMap<&str, i64> = self.awards.iter().map(|award| (award.mini.as_str(), award.xp)).collect();
        let paid = self.awards.iter().filter(|award| award.paid_level > 0);
        let paid_levels: BTreeMap<&str, i32> =
            paid.map(|award| (award.mini.as_str(), award.paid_level.cast_signed())).collect();
        // What a row lacks is left unset, because a null would be a tombstone.
        let flag = |is_set: bool| MaybeUnset::from_option(is_set.then_some(true));
        let has_origin = !self.row.is_marker();
        let labels =
            origin.labels().map(|label| if label.is_empty() { MaybeUnset::Unset } else { MaybeUnset::Set(label) });

        let values: [&dyn SerializeValue; 11] = [
            &self.player.as_str(),
            &CqlTimestamp(event.time.millis()),
            &kind_code(event.kind),
            &event.id.as_str(),
            &xp,
            &paid_levels,
            &flag(event.rule == CopyRule::AcrossDays),
            &flag(event.is_superseded),
            &MaybeUnset::from_option(has_origin.then_some(CqlTimestamp(origin.arrived_at.millis()))),
            &flag(*late),
            &MaybeUnset::from_option(has_origin.then(|| encode_changes(self.changes))),
        ];
        let labels = labels.iter().map(|label| label as &dyn SerializeValue);
        for (value, column) in values.into_iter().chain(labels).zip(context.columns()) {
            value.serialize(column.typ(), writer.make_cell_writer())?;
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        false
    }
}

pub fn read_row<'a>(mut columns: ColumnIterator<'a, 'a>) -> Result<(PlayerId, Row)> {
    let columns = &mut columns;
    let player = id(next(columns)?)?;
    let event = read_event(columns)?;
    let arrived_at: Option<CqlTimestamp> = next(columns)?;
    let late: Option<bool> = next(columns)?;
    let changes: Option<&[u8]> = next(columns)?;
    let mut labels = Origin::LABELS.map(|_| SmolStr::default());
    for label in &mut labels {
        *label = next::<Option<&str>>(columns)?.unwrap_or_default().into();
    }
    let row = Row {
        event,
        origin: Origin::from_labels(Time::from_millis(arrived_at.map_or(0, |time| time.0)), labels).into(),
        late: late.unwrap_or(false),
        changes: decode_changes(changes.unwrap_or_default()),
    };
    Ok((player, row))
}

/// For a row that has the player, and then the [`EVENT_COLUMNS`].
pub fn read_players_event<'a>(mut columns: ColumnIterator<'a, 'a>) -> Result<(&'a str, Event)> {
    Ok((next(&mut columns)?, read_event(&mut columns)?))
}

/// Takes the [`EVENT_COLUMNS`].
pub fn read_event<'a>(columns: &mut ColumnIterator<'a, 'a>) -> Result<Event> {
    let time: CqlTimestamp = next(columns)?;
    let kind: i8 = next(columns)?;
    let event_id: &str = next(columns)?;
    let xp: BTreeMap<&str, i64> = next(columns)?;
    let paid_levels: BTreeMap<&str, i32> = next(columns)?;
    let across_days: Option<bool> = next(columns)?;
    let superseded: Option<bool> = next(columns)?;
    let paid_level = |mini: &str| paid_levels.get(mini).map_or(0, |level| level.cast_unsigned());
    let awards = xp.iter().map(|(mini, xp)| Ok(Award { mini: id(mini)?, xp: *xp, paid_level: paid_level(mini) }));
    Ok(Event {
        time: Time::from_millis(time.0),
        kind: kind_of(kind)?,
        id: id(event_id)?,
        awards: awards.collect::<Result<_>>()?,
        rule: if across_days == Some(true) { CopyRule::AcrossDays } else { CopyRule::SameDay },
        is_superseded: superseded == Some(true),
    })
}

pub fn kind_code(kind: Kind) -> i8 {
    match kind {
        Kind::Match => 0,
        Kind::Grant => 1,
        Kind::OutOfSeason => 2,
    }
}

fn kind_of(code: i8) -> Result<Kind> {
    let mut kinds = [Kind::Match, Kind::Grant, Kind::OutOfSeason].into_iter();
    kinds.find(|kind| kind_code(*kind) == code).ok_or_else(|| damaged(format!("a ledger row has the kind {code}")))
}

fn next<'a, T: DeserializeValue<'a, 'a>>(columns: &mut ColumnIterator<'a, 'a>) -> Result<T> {
    let column = columns.next().ok_or_else(|| damaged("a column is missing"))?.map_err(damaged)?;
    T::type_check(column.spec.typ()).map_err(damaged)?;
    T::deserialize(column.spec.typ(), column.slice).map_err(damaged)
}

/// Each total as a zigzag varint.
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
