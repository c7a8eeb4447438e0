//! The ledger and what is derived from it. A read sees every write acknowledged before it began.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::TryFutureExt;

use super::{Call, Offset};
use crate::ledger::{Curves, Event, Head, Marks, Period, PlayerId, Row, StoreId, SumTree, Time, Write};

pub type Cursor = Vec<u8>;

pub trait Store: Clone + Send + Sync + 'static {
    /// `None` until `init` has finished.
    fn id(&self) -> impl Call<Option<StoreId>>;

    /// Leaves out players who have neither a rollup nor marks.
    fn heads(&self, players: &[PlayerId]) -> impl Call<Vec<(PlayerId, Head)>>;

    /// Oldest first. An event with many awards may come as several rows.
    fn rows(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> impl Call<Page<Row>>;

    /// As [`Self::rows`], but only what a total needs, which a store may read faster.
    fn events(&self, player: &PlayerId, span: Range<Time>, from: Option<&Cursor>) -> impl Call<Page<Event>> {
        let events =
            |page: Page<Row>| Page { items: page.items.into_iter().map(|row| row.event).collect(), next: page.next };
        self.rows(player, span, from).map_ok(events)
    }

    /// The children of these periods, or with `None` every sum.
    fn sums(&self, player: &PlayerId, branches: Option<&BTreeSet<Period>>) -> impl Call<SumTree>;

    /// Adds the rows, and keeps the greater of each sum and of the rollup. A player's write that fails
    /// may land in part, but no part lands before those ahead of it. Several players' writes must
    /// be small together: a few thousand bytes.
    fn write(&self, writes: &[(PlayerId, Write)]) -> impl Call<()>;

    /// Keeps the higher of each mark. Several players' marks must be small together too.
    fn raise_marks(&self, marks: &[(&PlayerId, &Marks)]) -> impl Call<()>;

    /// Players with ledger rows, in an order that has nothing to do with their play, so that the
    /// first few are a fair sample. With the page comes the share of all players seen so far.
    fn players(&self, limit: usize, from: Option<&Cursor>) -> impl Call<(Page<PlayerId>, f64)>;

    fn checkpoints(&self, store: StoreId) -> impl Call<BTreeMap<i32, Checkpoint>>;

    fn save_checkpoints(&self, store: StoreId, checkpoints: &BTreeMap<i32, Checkpoint>) -> impl Call<()>;

    /// For each partition, input that retention deleted before this store had it.
    fn gaps(&self, store: StoreId) -> impl Call<BTreeMap<i32, Range<Offset>>>;

    fn set_gap(&self, store: StoreId, partition: i32, gap: Option<Range<Offset>>) -> impl Call<()>;

    fn curves(&self) -> impl Call<Curves>;

    fn save_curves(&self, curves: &Curves) -> impl Call<()>;

    fn last_events(&self) -> impl Call<BTreeMap<String, LastEvent>>;

    /// Keeps the later arrival.
    fn save_last_event(&self, source: &str, heard: LastEvent) -> impl Call<()>;
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

/// How much of one partition a store holds. It is true whenever it lands, so it needs no fencing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// Every by-player record before this is applied and committed.
    pub input: Offset,
    /// Past `input` while the store lacks records that were committed before.
    pub refill_to: Offset,
    /// Every level-up before this is in the marks.
    pub level_up: Offset,
    /// The last curve under which every player's levels were announced.
    pub curve_walked: u32,
    pub saved_at: Time,
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self { input: 0, refill_to: 0, level_up: 0, curve_walked: 1, saved_at: Time::MIN }
    }
}

/// The last event applied from a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LastEvent {
    pub arrived_at: Time,
    pub event_time: Time,
}
