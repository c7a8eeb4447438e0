//! Waiting for a condition, with a deadline.

use std::cell::RefCell;
use std::fmt::Display;
use std::time::{Duration, Instant};

pub const DEADLINE: Duration = Duration::from_secs(120);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MAX_NOTES: usize = 8;
const MAX_NOTE_CHARS: usize = 3000;

thread_local! {
    /// What the condition that this thread is checking has read. `None` outside a check.
    static SEEN: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Notes what a command, a request or a log said, for the message of a wait that fails.
pub fn saw(what: impl Display) {
    SEEN.with_borrow_mut(|seen| {
        if let Some(notes) = seen {
            if notes.len() == MAX_NOTES {
                notes.remove(0);
            }
            notes.push(what.to_string().chars().take(MAX_NOTE_CHARS).collect());
        }
    });
}

#[track_caller]
pub fn wait_for(what: &str, condition: impl FnMut() -> bool) {
    if let Err(seen) = wait_until(Instant::now() + DEADLINE, condition) {
        panic!("timed out waiting for {what}; the last check saw:\n{seen}");
    }
}

/// At the deadline, returns what the last check noted with [`saw`].
pub fn wait_until(deadline: Instant, mut condition: impl FnMut() -> bool) -> Result<(), String> {
    loop {
        let started = Instant::now();
        let outer_notes = SEEN.replace(Some(Vec::new()));
        let holds = condition();
        let notes = SEEN.replace(outer_notes).unwrap_or_default();
        if holds {
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(notes.join("\n"));
        }
        // A check that starts a process takes the CPU from the work that it waits for, so it is repeated less often.
        std::thread::sleep((started.elapsed() * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}
