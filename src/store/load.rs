//! Reading players from the store, many at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::{Event, Head, Player, Row, SumTree};
use crate::ports::{Cursor, Fault, Page, Result, Server, Store};
use crate::primitives::{Period, PlayerId, StoreId, Time};
use crate::retry::RetryPolicy;

/// Requests in flight from one caller.
const IN_FLIGHT: usize = 64;
/// Few enough for one coordinator to fan out, and for Cassandra's usual guardrail on `IN`.
const HEADS_PER_READ: usize = 20;
/// How many times an owner reads one tail at most. If the owner is itself the zombie, the tail may never stop growing.
const MAX_READS_OF_A_TAIL: usize = 4;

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
        self.with_tails(ids, 1).await
    }

    /// As [`Self::players`], with each tail as it stood at one moment. A zombie's write between two pages shows its
    /// later entries without its earlier ones, and levels judged from that would name the wrong match.
    pub async fn players_to_judge(&self, ids: &[PlayerId]) -> Result<Vec<Player>> {
        self.with_tails(ids, MAX_READS_OF_A_TAIL).await
    }

    pub async fn heads(&self, ids: &[PlayerId]) -> Result<BTreeMap<PlayerId, Head>> {
        let reads = ids.chunks(HEADS_PER_READ).map(|ids| self.retry_policy.retry(move || self.store.heads(ids)));
        let reads: Vec<_> = reads.collect();
        Ok(run_concurrently(reads).await?.into_iter().flatten().collect())
    }

    /// As [`Self::players`], but reads the ledger even where the head is missing.
    pub async fn player(&self, id: &PlayerId) -> Result<Player> {
        self.with_tail(id, Some(self.head(id).await?), 1).await
    }

    /// As [`Self::players_to_judge`], but reads the ledger even where the head is missing.
    pub async fn player_to_judge(&self, id: &PlayerId) -> Result<Player> {
        self.with_tail(id, Some(self.head(id).await?), MAX_READS_OF_A_TAIL).await
    }

    pub async fn head(&self, id: &PlayerId) -> Result<Head> {
        let mut heads = self.retry_policy.retry(|| self.store.heads(std::slice::from_ref(id))).await?;
        Ok(heads.pop().map(|(_, head)| head).unwrap_or_default())
    }

    async fn with_tails(&self, ids: &[PlayerId], reads_at_most: usize) -> Result<Vec<Player>> {
        let mut heads = self.heads(ids).await?;
        let reads: Vec<_> = ids.iter().map(|id| self.with_tail(id, heads.remove(id), reads_at_most)).collect();
        run_concurrently(reads).await
    }

    /// A tail of several pages is read again until it has not grown. Rows are only ever added, so it is then whole.
    async fn with_tail(&self, id: &PlayerId, head: Option<Head>, reads_at_most: usize) -> Result<Player> {
        let Some(head) = head else { return Ok(Player::default()) };
        let mut reads = 1;
        let mut rows_before = None;
        loop {
            let Pages { items: tail, count } = self.event_pages(id, head.rollup.cutoff.start()..Time::MAX).await?;
            if count == 1 || rows_before == Some(tail.len()) || reads == reads_at_most {
                return Ok(Player::new(head, &tail));
            }
            reads += 1;
            rows_before = Some(tail.len());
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
