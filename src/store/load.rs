//! Reading players from the store, many at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::{Event, Head, Player, Row, StoreId, SumTree};
use crate::ports::{Cursor, Fault, Outcome, Page, Server, Store};
use crate::primitives::{Period, PlayerId, Time};
use crate::retry::Patience;

/// Requests in flight from one caller.
const IN_FLIGHT: usize = 64;
/// Few enough for one coordinator to fan out, and for Cassandra's usual guardrail on `IN`.
const HEADS_PER_READ: usize = 20;
/// The most that an owner reads one tail. If the owner is itself the zombie, the tail may never stop growing.
const OWNERS_READS: usize = 4;

/// Runs calls side by side, and keeps their order.
pub async fn side_by_side<T>(calls: Vec<impl Future<Output = Outcome<T>>>) -> Outcome<Vec<T>> {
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
    pub patience: Patience,
}

impl<S: Store> Loader<'_, S> {
    /// The rollup, the marks and then the tail of each player. A new player costs no read of the ledger.
    pub async fn players(&self, ids: &[PlayerId]) -> Outcome<Vec<Player>> {
        self.with_tails(ids, 1).await
    }

    /// As [`Self::players`], with each tail as it stood at one moment. A zombie's write between two pages shows its
    /// later entries without its earlier ones, and levels judged from that would name the wrong match.
    pub async fn players_to_judge(&self, ids: &[PlayerId]) -> Outcome<Vec<Player>> {
        self.with_tails(ids, OWNERS_READS).await
    }

    pub async fn heads(&self, ids: &[PlayerId]) -> Outcome<BTreeMap<PlayerId, Head>> {
        let reads = ids.chunks(HEADS_PER_READ).map(|ids| self.patience.retry(move || self.store.heads(ids)));
        let reads: Vec<_> = reads.collect();
        Ok(side_by_side(reads).await?.into_iter().flatten().collect())
    }

    /// As [`Self::players`], but reads the ledger even where the head is missing.
    pub async fn player(&self, id: &PlayerId) -> Outcome<Player> {
        self.with_tail(id, Some(self.head(id).await?), 1).await
    }

    /// As [`Self::players_to_judge`], but reads the ledger even where the head is missing.
    pub async fn player_to_judge(&self, id: &PlayerId) -> Outcome<Player> {
        self.with_tail(id, Some(self.head(id).await?), OWNERS_READS).await
    }

    pub async fn head(&self, id: &PlayerId) -> Outcome<Head> {
        let mut heads = self.patience.retry(|| self.store.heads(std::slice::from_ref(id))).await?;
        Ok(heads.pop().map(|(_, head)| head).unwrap_or_default())
    }

    async fn with_tails(&self, ids: &[PlayerId], reads_at_most: usize) -> Outcome<Vec<Player>> {
        let mut heads = self.heads(ids).await?;
        let reads: Vec<_> = ids.iter().map(|id| self.with_tail(id, heads.remove(id), reads_at_most)).collect();
        side_by_side(reads).await
    }

    /// A tail of several pages is read again until it has not grown. Rows are only ever added, so it is then whole.
    async fn with_tail(&self, id: &PlayerId, head: Option<Head>, reads_at_most: usize) -> Outcome<Player> {
        let Some(head) = head else { return Ok(Player::default()) };
        let (mut reads, mut rows_before) = (1, None);
        loop {
            let Pages { items: tail, count } = self.event_pages(id, head.rollup.cutoff.start()..Time::MAX).await?;
            if count == 1 || rows_before == Some(tail.len()) || reads == reads_at_most {
                return Ok(Player::new(head, &tail));
            }
            (reads, rows_before) = (reads + 1, Some(tail.len()));
        }
    }

    pub async fn events(&self, id: &PlayerId, span: Range<Time>) -> Outcome<Vec<Event>> {
        Ok(self.event_pages(id, span).await?.items)
    }

    async fn event_pages(&self, id: &PlayerId, span: Range<Time>) -> Outcome<Pages<Event>> {
        let span = &span;
        self.all_pages(|from| async move { self.store.events(id, span.clone(), from.as_ref()).await }).await
    }

    pub async fn rows(&self, id: &PlayerId, span: Range<Time>) -> Outcome<Vec<Row>> {
        let span = &span;
        Ok(self.all_pages(|from| async move { self.store.rows(id, span.clone(), from.as_ref()).await }).await?.items)
    }

    async fn all_pages<T, F: Future<Output = Outcome<Page<T>>>>(
        &self,
        read: impl Fn(Option<Cursor>) -> F,
    ) -> Outcome<Pages<T>> {
        let (mut pages, mut from) = (Pages { items: Vec::new(), count: 0 }, None);
        loop {
            let page = self.patience.retry(|| read(from.clone())).await?;
            pages.items.extend(page.items);
            pages.count += 1;
            from = page.next;
            if from.is_none() {
                return Ok(pages);
            }
        }
    }

    pub async fn sums(&self, id: &PlayerId, branches: &BTreeSet<Period>) -> Outcome<SumTree> {
        if branches.is_empty() {
            return Ok(SumTree::default());
        }
        self.patience.retry(|| self.store.sums(id, Some(branches))).await
    }

    pub async fn store_id(&self) -> Outcome<StoreId> {
        let missing = || Fault::Unavailable(Server::Cassandra, "the keyspace has no store id: run init".into());
        self.patience.retry(|| self.store.id()).await?.ok_or_else(missing)
    }
}
