//! The players that an owner keeps in memory, bounded in bytes.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use hashlink::LinkedHashMap;

use crate::ledger::{Marks, Player, PlayerId};
use crate::telemetry;

/// Marks that a batch raised. They are alive until the store has them.
pub type RaisedMarks = Arc<BTreeMap<PlayerId, Marks>>;

pub struct Cache {
    /// With their sizes, the least recently used first.
    players: LinkedHashMap<PlayerId, (Player, usize)>,
    bytes: usize,
    limit: usize,
    /// A player may be dropped and loaded again before their marks are stored.
    unsaved: Vec<Weak<BTreeMap<PlayerId, Marks>>>,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { players: LinkedHashMap::new(), bytes: 0, limit, unsaved: Vec::new() }
    }

    pub fn take(&mut self, id: &PlayerId) -> Option<Player> {
        let (player, bytes) = self.players.remove(id)?;
        self.bytes -= bytes;
        Some(player)
    }

    /// Keeps a player who was taken out or loaded, and drops the oldest until the rest fit.
    pub fn put(&mut self, id: PlayerId, player: Player) {
        let bytes = player.bytes();
        self.bytes += bytes;
        self.players.insert(id, (player, bytes));
        while self.bytes > self.limit
            && let Some((_, (_, bytes))) = self.players.pop_front()
        {
            self.bytes -= bytes;
        }
    }

    pub fn track(&mut self, marks: &RaisedMarks) {
        self.unsaved.retain(|marks| marks.strong_count() > 0);
        self.unsaved.push(Arc::downgrade(marks));
        telemetry::cache_size(self.bytes);
    }

    /// Take these before a load: marks that are stored while it runs are in neither place after it.
    pub fn unsaved(&self) -> Vec<RaisedMarks> {
        self.unsaved.iter().filter_map(Weak::upgrade).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_are_dropped_until_the_rest_fit() {
        let ids = ["a", "b", "c", "d"].map(|id| id.parse::<PlayerId>().unwrap());
        let mut cache = Cache::new(3 * Player::default().bytes());
        for index in [0, 1, 2, 0, 3] {
            let player = cache.take(&ids[index]).unwrap_or_default();
            cache.put(ids[index].clone(), player);
        }
        assert_eq!(ids.map(|id| cache.take(&id).is_some()), [true, false, true, true]);
        assert_eq!(cache.bytes, 0);
    }

    #[test]
    fn marks_are_tracked_until_they_are_stored_and_no_longer() {
        let (mut cache, waiting) = (Cache::new(0), RaisedMarks::default());
        cache.track(&waiting);
        (0..10).for_each(|_| cache.track(&RaisedMarks::default()));
        assert_eq!((cache.unsaved().len(), cache.unsaved.len()), (1, 2));
    }
}
