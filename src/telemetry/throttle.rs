//! Keeps an outage or a flood of bad messages from flooding the log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const QUIET: Duration = Duration::from_secs(10);

/// When each kind of line was last logged, and how many were held back since. Keys are enums and
/// names from the configuration, so the map is bounded.
type LastLogged = BTreeMap<(&'static str, String), (Instant, u64)>;
static LINES: Mutex<LastLogged> = Mutex::new(BTreeMap::new());

/// Allows one line of a kind every ten seconds, and says how many went unlogged before it.
pub fn allow(kind: &'static str, subject: &str) -> Option<u64> {
    let mut lines = LINES.lock();
    let key = (kind, subject.to_owned());
    match lines.get_mut(&key) {
        Some((last, unlogged)) if last.elapsed() < QUIET => {
            *unlogged += 1;
            None
        }
        _ => Some(lines.insert(key, (Instant::now(), 0)).map_or(0, |(_, unlogged)| unlogged)),
    }
}
