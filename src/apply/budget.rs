//! How many bytes of input an owner takes into its next batch.

use std::time::Duration;

/// A batch that takes longer halves the next, so that a slow store meets smaller pieces of work.
const SLOW_BATCH: Duration = Duration::from_secs(5);
/// A large batch saves requests only when it holds each player many times, and its memory grows with its players.
const PLAYERS_PER_BATCH: usize = 16_000;
/// About what one match takes for one of its players.
const BYTES_PER_NEWCOMER: usize = 100;

pub struct Budget {
    most: usize,
    /// What the store has shown that it can take in good time.
    by_time: usize,
    /// What would hold [`PLAYERS_PER_BATCH`] players, if they were like those of the last batch.
    by_players: usize,
}

impl Budget {
    pub fn new(most: usize) -> Self {
        Self { most, by_time: most, by_players: PLAYERS_PER_BATCH * BYTES_PER_NEWCOMER }
    }

    pub fn bytes(&self) -> usize {
        self.by_time.min(self.by_players)
    }

    pub fn took(&mut self, time: Duration) {
        self.by_time = self.most.min(if time > SLOW_BATCH { self.by_time / 2 } else { self.by_time * 2 + 1 });
    }

    pub fn held(&mut self, bytes: usize, players: usize) {
        if let Some(each) = bytes.checked_div(players) {
            self.by_players = each.saturating_mul(PLAYERS_PER_BATCH);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_batch_halves_the_next_and_quick_ones_grow_back_from_nothing() {
        let mut budget = Budget::new(4);
        let after = |seconds| {
            budget.took(Duration::from_secs(seconds));
            budget.bytes()
        };
        assert_eq!([5, 6, 6, 6, 0, 0, 0].map(after), [4, 2, 1, 0, 1, 3, 4]);
    }

    #[test]
    fn a_batch_is_large_only_while_its_players_come_many_times() {
        let mut budget = Budget::new(4_000_000);
        assert_eq!(budget.bytes(), 1_600_000);
        let after = |(bytes, players)| {
            budget.held(bytes, players);
            budget.bytes()
        };
        let batches = [(8000, 100), (0, 0), (20_000, 100), (90_000, 100), (8000, 100)];
        assert_eq!(batches.map(after), [1_280_000, 1_280_000, 3_200_000, 4_000_000, 1_280_000]);
    }
}
