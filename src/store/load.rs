//! Reading players from the store, many at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::{Event, Head, Player, Row, Sum, SumTree};
use crate::ports::{Cursor, Fault, Page, ReadFor, Result, Server, Store};
use crate::primitives::{Day, Period, PlayerId, StoreId, Time};
use crate::retry::RetryPolicy;

/// Requests in flight from one caller.
const IN_FLIGHT: usize = 64;
/// Few enough for one coordinator to fan out, and for Cassandra's usual guardrail on `IN`.
const PLAYERS_PER_READ: usize = 20;
/// How many times an owner reads one tail at most. If the owner is itself the zombie, the tail may never stop growing.
const MAX_READS_OF_A_TAIL: usize = 4;
/// With the longest grace, a tail has this many days.
const DAYS_OF_A_TAIL: i32 = 31;

/// Runs a bounded number of calls at once, and returns their results in order.
pub async fn run_concurrently<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffered(IN_FLIGHT).try_collect().await
}

/// What some pages held, and how many they were.
struct Pages<T> {
    items: Vec<T>,
    count: usize,
}

/// A store whose reads are retried.
pub struct Loader<'a, S> {
    pub store: &'a S,
    pub retry_policy: RetryPolicy,
}

impl<S: Store> Loader<'_, S> {
    /// The rollup, the marks and then the tail of each player. A new player costs no read of the ledger.
    pub async fn players(&self, ids: &[PlayerId]) -> Result<Vec<Player>> {
        self.with_tails(ids, self.heads(ids).await?, ReadFor::Totals).await
    }

    /// As [`Self::players`], with all that their owner needs.
    pub async fn players_to_apply(&self, ids: &[PlayerId]) -> Result<Vec<Player>> {
        self.with_tails(ids, self.heads_for(ids, ReadFor::Apply).await?, ReadFor::Apply).await
    }

    /// As [`Self::players`], but reads the ledger even where the head is missing.
    pub async fn player(&self, id: &PlayerId) -> Result<Player> {
        self.player_for(id, ReadFor::Totals).await
    }

    /// As [`Self::players_to_apply`], but reads the ledger even where the head is missing.
    pub async fn player_to_apply(&self, id: &PlayerId) -> Result<Player> {
        self.player_for(id, ReadFor::Apply).await
    }

    pub async fn heads(&self, ids: &[PlayerId]) -> Result<BTreeMap<PlayerId, Head>> {
        self.heads_for(ids, ReadFor::Totals).await
    }

    pub async fn head(&self, id: &PlayerId) -> Result<Head> {
        Ok(self.heads(std::slice::from_ref(id)).await?.remove(id).unwrap_or_default())
    }

    async fn heads_for(&self, ids: &[PlayerId], purpose: ReadFor) -> Result<BTreeMap<PlayerId, Head>> {
        let read = |ids| self.retry_policy.retry(move || self.store.heads(ids, purpose));
        let reads: Vec<_> = ids.chunks(PLAYERS_PER_READ).map(read).collect();
        Ok(run_concurrently(reads).await?.into_iter().flatten().collect())
    }

    async fn player_for(&self, id: &PlayerId, purpose: ReadFor) -> Result<Player> {
        let ids = std::slice::from_ref(id);
        let mut heads = self.heads_for(ids, purpose).await?;
        heads.entry(id.clone()).or_default();
        Ok(self.with_tails(ids, heads, purpose).await?.pop().unwrap_or_default())
    }

    async fn with_tails(
        &self,
        ids: &[PlayerId],
        mut heads: BTreeMap<PlayerId, Head>,
        purpose: ReadFor,
    ) -> Result<Vec<Player>> {
        let mut tails = self.short_tails(&heads).await?;
        let player = |id| {
            let head = heads.remove(id);
            let tail = tails.remove(id);
            async move {
                match (head, tail, purpose) {
                    (None, ..) => Ok(Player::default()),
                    (Some(head), Some(tail), _) => Ok(Player::new(head, &tail)),
                    (Some(head), None, ReadFor::Totals) => Box::pin(self.with_sums_of_long_tail(id, head)).await,
                    (Some(head), None, ReadFor::Apply) => Box::pin(self.with_whole_long_tail(id, head)).await,
                }
            }
        };
        let players: Vec<_> = ids.iter().map(player).collect();
        run_concurrently(players).await
    }

    /// Players with the same cutoff share a request.
    async fn short_tails(&self, heads: &BTreeMap<PlayerId, Head>) -> Result<BTreeMap<PlayerId, Vec<Event>>> {
        let mut by_cutoff = BTreeMap::<Day, Vec<PlayerId>>::new();
        for (id, head) in heads {
            by_cutoff.entry(head.rollup.cutoff).or_default().push(id.clone());
        }
        let mut reads = Vec::new();
        for (cutoff, ids) in &by_cutoff {
            for ids in ids.chunks(PLAYERS_PER_READ) {
                reads.push(self.retry_policy.retry(move || self.store.short_tails(ids, cutoff.start())));
            }
        }
        Ok(run_concurrently(reads).await?.into_iter().flatten().collect())
    }

    /// Takes each large day from its stored sum, so that a guild costs a reader little more than a player does.
    async fn with_sums_of_long_tail(&self, id: &PlayerId, head: Head) -> Result<Player> {
        let cutoff = head.rollup.cutoff;
        let months = cutoff.up_to(cutoff.plus(DAYS_OF_A_TAIL)).map(|day| day.period().parent()).collect();
        let SumTree(sums) = self.sums(id, &months).await?;
        let days = sums.into_iter().filter_map(|(period, sum)| Some((period.first_day()?, sum)));
        let large_days: Vec<(Day, Sum)> = days.filter(|(day, sum)| *day >= cutoff && sum.is_of_a_large_day()).collect();

        let starts = [cutoff.start()].into_iter().chain(large_days.iter().map(|(day, _)| day.end()));
        let ends = large_days.iter().map(|(day, _)| day.start()).chain([Time::MAX]);
        let between: Vec<Range<Time>> = starts.zip(ends).map(|(start, end)| start..end).collect();
        let mut events = Vec::new();
        for span in between.into_iter().filter(|span| !span.is_empty()) {
            events.append(&mut self.events(id, span).await?);
        }
        Ok(Player::new(head, &events).with_day_sums(large_days))
    }

    /// A zombie's write between two pages shows its later entries without its earlier ones, and levels judged from that
    /// would name the wrong match. So the tail is read again until it has not grown. It is then whole.
    async fn with_whole_long_tail(&self, id: &PlayerId, head: Head) -> Result<Player> {
        let mut reads = 1;
        let mut rows_before = None;
        loop {
            let Pages { items: tail, count } = self.event_pages(id, head.rollup.cutoff.start()..Time::MAX).await?;
            if count == 1 || rows_before == Some(tail.len()) || reads == MAX_READS_OF_A_TAIL {
                return Ok(Player::new(head, &tail));
            }
            reads += 1;
            rows_before = Some(tail.len());
        }
    }

    /// Gives `each` the events of one day after another, and so holds only a day and a page at a time.
    pub async fn each_day(&self, id: &PlayerId, span: Range<Time>, mut each: impl FnMut(&[Event])) -> Result<()> {
        let same_day = |event: &Event, next: &Event| event.time.day() == next.time.day();
        let mut events = Vec::new();
        let mut from = None;
        loop {
            let page = self.retry_policy.retry(|| self.store.events(id, span.clone(), from.as_ref())).await?;
            events.extend(page.items);
            from = page.next;
            let last_day = events.last().map(|event| event.time.day()).filter(|_| from.is_some());
            let finished = events.partition_point(|event| Some(event.time.day()) != last_day);
            events[..finished].chunk_by(same_day).for_each(&mut each);
            events.drain(..finished);
            if from.is_none() {
                return Ok(());
            }
        }
    }

    pub async fn events(&self, id: &PlayerId, span: Range<Time>) -> Result<Vec<Event>> {
        Ok(self.event_pages(id, span).await?.items)
    }

    async fn event_pages(&self, id: &PlayerId, span: Range<Time>) -> Result<Pages<Event>> {
        let span = &span;
        self.all_pages(|from| async move { self.store.events(id, span.clone(), from.as_ref()).await }).await
    }

    pub async fn rows(&self, id: &PlayerId, span: Range<Time>) -> Result<Vec<Row>> {
        let span = &span;
        Ok(self.all_pages(|from| async move { self.store.rows(id, span.clone(), from.as_ref()).await }).await?.items)
    }

    async fn all_pages<T, F: Future<Output = Result<Page<T>>>>(
        &self,
        read: impl Fn(Option<Cursor>) -> F,
    ) -> Result<Pages<T>> {
        let mut pages = Pages { items: Vec::new(), count: 0 };
        let mut from = None;
        loop {
            let page = self.retry_policy.retry(|| read(from.clone())).await?;
            pages.items.extend(page.items);
            pages.count += 1;
            from = page.next;
            if from.is_none() {
                return Ok(pages);
            }
        }
    }

    pub async fn sums(&self, id: &PlayerId, branches: &BTreeSet<Period>) -> Result<SumTree> {
        if branches.is_empty() {
            return Ok(SumTree::default());
        }
        self.retry_policy.retry(|| self.store.sums(id, Some(branches))).await
    }

    pub async fn store_id(&self) -> Result<StoreId> {
        let missing = || Fault::Unavailable(Server::Cassandra, "the keyspace has no store id: run init".into());
        self.retry_policy.retry(|| self.store.id()).await?.ok_or_else(missing)
    }
}
