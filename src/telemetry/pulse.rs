//! Tells a loop that is stuck from one that is waiting for a server: waiting keeps a pulse.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Longer than any call to a server may take.
const STUCK_AFTER: Duration = Duration::from_secs(120);

tokio::task_local! {
    static CURRENT: Pulse;
}

#[derive(Clone)]
pub struct Pulse(Arc<Mutex<Instant>>);

impl Pulse {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    /// Runs a loop whose calls to [`beat`] are this pulse.
    pub fn watch<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub fn is_stuck(&self) -> bool {
        self.0.lock().elapsed() > STUCK_AFTER
    }
}

/// Does nothing outside a watched loop.
pub fn beat() {
    CURRENT.try_with(|pulse| *pulse.0.lock() = Instant::now()).ok();
}
