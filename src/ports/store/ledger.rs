//! Players' data: ledger rows, and the sums, rollups and marks that are derived from them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use futures::TryFutureExt;
use smol_str::SmolStr;

use super::page::{Cursor, Page};
use crate::ledger::{Event, Head, Kind, Marks, Row, SumTree, Write};
use crate::ports::error::{Call, Result};
use crate::primitives::{Period, PlayerId, Time};

pub trait LedgerStore {
    /// Leaves out players who have neither a rollup nor marks. It takes up to twenty players.
    fn heads(&self, players: &[PlayerId], purpose: ReadFor) -> impl Call<Vec<(PlayerId, Head)>>;

    /// Each player's events from this time on, as they stood at one moment. It takes up to twenty players, and leaves
    /// out those with many events, whom [`Self::events`] reads by pages.
    fn short_tails(&self, players: &[PlayerId], from: Time) -> impl Call<BTreeMap<PlayerId, Vec<Event>>>;

    /// Oldest first. An event with many awards may come as several rows.
    fn rows(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> impl Call<Page<Row>>;

    /// As [`Self::rows`], but only what a total needs, which a store may read faster.
    fn events(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> impl Call<Page<Event>> {
        let events =
            |page: Page<Row>| Page { items: page.items.into_iter().map(|row| row.event).collect(), next: page.next };
        self.rows(player, span, from).map_ok(events)
    }

    /// From this key on, the key included, to either end of the player's ledger.
    fn rows_from(&self, player: &PlayerId, key: &RowKey, order: Order, from: Option<&Cursor>) -> impl Call<Page<Row>>;

    /// The rows of every player with these tokens. A player's are together, oldest first.
    fn rows_of_all(
        &self,
        tokens: RangeInclusive<Token>,
        span: Range<Time>,
        from: Option<&Cursor>,
    ) -> impl Call<Page<(PlayerId, Row)>>;

    /// The children of these periods, or with `None` every sum.
    fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> impl Call<SumTree>;

    /// Adds the rows, and keeps the greater of each sum and of the rollup. A row that is superseded stays so. A player's
    /// write that fails may land in part, but no part lands before those ahead of it. Several players' writes must
    /// be small together: a few thousand bytes.
    fn write(&self, writes: &[(PlayerId, Write)]) -> impl Call<()>;

    /// Keeps the higher of each mark. Several players' marks must be small together too.
    fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> impl Call<()>;

    fn token(&self, player: &PlayerId) -> Result<Token>;

    /// Players with ledger rows, from this token on. The order has nothing to do with their play, so
    /// the first few are a fair sample.
    fn players(&self, from: Token, limit: usize) -> impl Call<PlayerPage>;

    /// As [`Self::players`], of those with sums, a rollup or marks. After a restore they may be others.
    fn players_with_heads(&self, from: Token, limit: usize) -> impl Call<PlayerPage>;
}

/// Why a player is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadFor {
    Totals,
    /// To apply their items, which also needs the ids of their recent events.
    Apply,
}

/// A hash of a player's id, which is the order in which a store lists players.
pub type Token = i64;

/// A place in a player's ledger: a time, a kind and an event's id.
pub type RowKey = (Time, Kind, SmolStr);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    OldestFirst,
    NewestFirst,
}

#[derive(Debug)]
pub struct PlayerPage {
    pub players: Vec<(Token, PlayerId)>,
    /// Where the next page starts. Every player with a lower token has been listed.
    pub next: Option<Token>,
}

impl PlayerPage {
    /// From the first `limit + 1` players. Those who share a token stay on one page.
    pub fn cut(mut players: Vec<(Token, PlayerId)>, limit: usize) -> Self {
        let next = players
            .get(limit)
            .and_then(|(over, _)| if players[0].0 < *over { Some(*over) } else { over.checked_add(1) });
        players.retain(|(token, _)| next.is_none_or(|next| *token < next));
        Self { players, next }
    }

    /// Of two pages that start at one token. It ends where the shorter does.
    pub fn merged_with(self, other: Self) -> Self {
        let next = self.next.into_iter().chain(other.next).min();
        let mut players = [self.players, other.players].concat();
        players.retain(|(token, _)| next.is_none_or(|next| *token < next));
        players.sort();
        players.dedup();
        Self { players, next }
    }
}
