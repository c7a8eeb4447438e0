//! Reading players from the store, many at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use super::ports::{Cursor, Fault, Outcome, Page, Server, Store};
use super::retry::Patience;
use crate::ledger::{Event, Head, Period, Player, PlayerId, Row, StoreId, SumTree, Time};

/// Requests in flight from one caller.
const IN_FLIGHT: usize = 64;
/// Few enough for one coordinator to fan out, and for Cassandra's usual guardrail on `IN`.
const HEADS_PER_READ: usize = 20;

/// Runs calls side by side, and keeps their order.
pub async fn side_by_side<T>(calls: Vec<impl Future<Output = Outcome<T>>>) -> Outcome<Vec<T>> {
    stream::iter(calls).buffered(IN_FLIGHT).try_collect().await
}

/// A store whose reads are retried.
pub struct Loader<'a, S> {
    pub store: &'a S,
    pub patience: Patience,
}

impl<S: Store> Loader<'_, S> {
    /// The rollup, the marks and then the tail of each player. A new player costs no read of the ledger.
    pub async fn players(&self, ids: &[PlayerId]) -> Outcome<Vec<Player>> {
        let mut heads = self.heads(ids).await?;
        let reads: Vec<_> = ids.iter().map(|id| self.with_tail(id, heads.remove(id))).collect();
        side_by_side(reads).await
    }

    pub async fn heads(&self, ids: &[PlayerId]) -> Outcome<BTreeMap<PlayerId, Head>> {
        let reads = ids.chunks(HEADS_PER_READ).map(|ids| self.patience.retry(move || self.store.heads(ids)));
        let reads: Vec<_> = reads.collect();
        Ok(side_by_side(reads).await?.into_iter().flatten().collect())
    }

    /// As [`Self::players`], but reads the ledger even where the head is missing.
    pub async fn player(&self, id: &PlayerId) -> Outcome<Player> {
        self.with_tail(id, Some(self.head(id).await?)).await
    }

    pub async fn head(&self, id: &PlayerId) -> Outcome<Head> {
        let mut heads = self.patience.retry(|| self.store.heads(std::slice::from_ref(id))).await?;
        Ok(heads.pop().map(|(_, head)| head).unwrap_or_default())
    }

    async fn with_tail(&self, id: &PlayerId, head: Option<Head>) -> Outcome<Player> {
        let Some(head) = head else { return Ok(Player::default()) };
        let tail = self.events(id, head.rollup.cutoff.start()..Time::MAX).await?;
        Ok(Player::new(head, &tail))
    }

    pub async fn events(&self, id: &PlayerId, span: Range<Time>) -> Outcome<Vec<Event>> {
        let span = &span;
        self.all_pages(|from| async move { self.store.events(id, span.clone(), from.as_ref()).await }).await
    }

    pub async fn rows(&self, id: &PlayerId, span: Range<Time>) -> Outcome<Vec<Row>> {
        let span = &span;
        self.all_pages(|from| async move { self.store.rows(id, span.clone(), from.as_ref()).await }).await
    }

    async fn all_pages<T, F: Future<Output = Outcome<Page<T>>>>(
        &self,
        read: impl Fn(Option<Cursor>) -> F,
    ) -> Outcome<Vec<T>> {
        let (mut items, mut from) = (Vec::new(), None);
        loop {
            let page = self.patience.retry(|| read(from.clone())).await?;
            items.extend(page.items);
            from = page.next;
            if from.is_none() {
                return Ok(items);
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
