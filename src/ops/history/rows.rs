//! Reading one player's ledger in either direction, a day or an event at a time.

use std::collections::VecDeque;

use crate::ledger::{Event, Kind, Row};
use crate::ports::{Cursor, Order, Result, RowKey, Store};
use crate::primitives::{Day, PlayerId};
use crate::store::load::Loader;

/// It holds one day and one page.
pub struct Rows<'a, S> {
    loader: &'a Loader<'a, S>,
    player: &'a PlayerId,
    start: RowKey,
    order: Order,
    ahead: VecDeque<Row>,
    next_page: Option<Cursor>,
    more: bool,
}

impl<'a, S: Store> Rows<'a, S> {
    pub fn all(loader: &'a Loader<'a, S>, player: &'a PlayerId) -> Self {
        Self::from_day(loader, player, Day::default(), Order::OldestFirst)
    }

    pub fn from_day(loader: &'a Loader<'a, S>, player: &'a PlayerId, day: Day, order: Order) -> Self {
        // No event has an empty id, so this key lies between two days.
        let midnight = if order == Order::OldestFirst { day.start() } else { day.end() };
        Self::from_key(loader, player, (midnight, Kind::Match, Default::default()), order)
    }

    pub fn from_key(loader: &'a Loader<'a, S>, player: &'a PlayerId, start: RowKey, order: Order) -> Self {
        Self { loader, player, start, order, ahead: VecDeque::new(), next_page: None, more: true }
    }

    pub fn again_from(&self, day: Day) -> Self {
        Self::from_day(self.loader, self.player, day, self.order)
    }

    /// The day of the next row.
    pub async fn day_ahead(&mut self) -> Result<Option<Day>> {
        while self.more && self.ahead.is_empty() {
            self.read_page().await?;
        }
        Ok(self.ahead.front().map(|row| row.event.time.day()))
    }

    pub async fn next_day(&mut self) -> Result<Option<(Day, Vec<Row>)>> {
        let rows = self.next_run(|one, other| one.time.day() == other.time.day()).await?;
        Ok(rows.first().map(|row| row.event.time.day()).map(|day| (day, rows)))
    }

    /// The rows that share the next time, kind and id.
    pub async fn next_event(&mut self) -> Result<Vec<Row>> {
        self.next_run(|one, other| (one.time, one.kind, &one.id) == (other.time, other.kind, &other.id)).await
    }

    async fn next_run(&mut self, together: fn(&Event, &Event) -> bool) -> Result<Vec<Row>> {
        let length = |rows: &VecDeque<Row>| rows.partition_point(|row| together(&rows[0].event, &row.event));
        while self.more && length(&self.ahead) == self.ahead.len() {
            self.read_page().await?;
        }
        Ok(self.ahead.drain(..length(&self.ahead)).collect())
    }

    async fn read_page(&mut self) -> Result<()> {
        let read = || self.loader.store.rows_from(self.player, &self.start, self.order, self.next_page.as_ref());
        let page = self.loader.retry_policy.retry(read).await?;
        self.ahead.extend(page.items);
        self.more = page.next.is_some();
        self.next_page = page.next;
        Ok(())
    }
}
