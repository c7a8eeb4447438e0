//! What every use case works on.

use std::sync::Arc;

use super::privacy::erased::ErasedCache;
use crate::control::Home;
use crate::ledger::Erased;
use crate::ports::{Log, Result, Store};
use crate::route::Feed;

/// The servers of one deployment, as a command or a request has reached them. It is cheap to make and to clone.
#[derive(Clone)]
pub struct Deployment<L, S> {
    /// As the journal has it, unless the use case says that the configured home will do.
    pub home: Home<L>,
    /// Or why Cassandra could not be reached. Some use cases work without it.
    pub store: Result<S>,
    pub grants: Feed<L>,
    pub sources: Vec<Feed<L>>,
    /// Shared by the whole process.
    pub erased_cache: Arc<ErasedCache>,
}

impl<L: Log, S: Store> Deployment<L, S> {
    pub fn store(&self) -> Result<&S> {
        self.store.as_ref().map_err(Clone::clone)
    }

    /// All that Route reads: the grants topic and the sources.
    pub fn feeds(&self) -> Vec<Feed<L>> {
        std::iter::once(&self.grants).chain(&self.sources).cloned().collect()
    }

    /// For whatever shows records of Kafka, which may name erased players.
    pub async fn erased(&self) -> Result<Arc<Erased>> {
        self.erased_cache.current(&self.home, async { self.store.clone() }).await
    }
}
