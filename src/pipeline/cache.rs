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
