//! What every part of an owner shares: its servers, its name and its limits.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use uuid::Uuid;

use crate::control::Home;
use crate::ledger::PlayerLimits;
use crate::wire::Format;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub cache_bytes: usize,
    pub batch_bytes: usize,
    /// Players whom a batch holds in memory besides the cache, and players in a page of the walk.
    pub players_at_once: usize,
    /// In one transaction. Revocations and progress records count too.
    pub level_ups_at_once: usize,
    /// A dead owner's open transaction holds up its successor for this long, and then until the
    /// broker's next sweep, which comes every 10 s.
    pub transaction_timeout: Duration,
    pub player: PlayerLimits,
}

impl Limits {
    pub fn with_cache(cache_bytes: usize) -> Self {
        Self {
            cache_bytes,
            batch_bytes: 4 << 20,
            players_at_once: 500,
            level_ups_at_once: 20_000,
            transaction_timeout: Duration::from_secs(3),
            player: PlayerLimits::default(),
        }
    }
}

pub struct Owner<L, S> {
    pub home: Home<L>,
    pub store: S,
    /// Unique among running processes.
    pub instance: String,
    pub format: Format,
    pub publishes_progress: bool,
    pub limits: Limits,
    /// Set while it has partition 0, which picks one instance for work that any could do.
    pub leads: Arc<AtomicBool>,
}

impl<L, S> Owner<L, S> {
    /// What its commits call it.
    pub fn name(&self) -> u64 {
        Uuid::new_v5(&Uuid::nil(), self.instance.as_bytes()).as_u64_pair().0
    }
}
