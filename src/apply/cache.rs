//! The players that an owner keeps in memory, bounded in bytes.

use hashlink::LinkedHashMap;

use crate::ledger::{MiniNumbers, Player};
use crate::primitives::PlayerId;

/// A player of this size has over a thousand entries or minis in memory. Unpacking them for each batch would be slow,
/// and so would reading their day again for each duplicate.
const LARGE_BYTES: usize = 256 << 10;
/// Room for several players at the limit of entries in a day.
const BYTES_FOR_LARGE_PLAYERS: usize = 128 << 20;
/// What a player costs besides their id and their packed bytes: a node of the list, a slot, and the allocator's rounding.
const BYTES_PER_SLOT: usize = 104;

/// Ordinary players are packed. Large ones stay as they are, in a part of their own, so that a bot neither drives out
/// everyone else nor is driven out by them.
pub struct Cache {
    ordinary: Lru<Box<[u8]>>,
    large: Lru<Player>,
    minis: MiniNumbers,
}

/// The least recently used first, which is also the order of their batches.
struct Lru<T> {
    players: LinkedHashMap<PlayerId, Slot<T>>,
    bytes: usize,
    limit: usize,
}

struct Slot<T> {
    player: T,
    bytes: u32,
    /// The last batch that had them. It counts from 1 in each assignment, and stays at its greatest value.
    batch: u32,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { ordinary: Lru::new(limit), large: Lru::new(BYTES_FOR_LARGE_PLAYERS), minis: MiniNumbers::default() }
    }

    pub fn take(&mut self, id: &PlayerId) -> Option<Player> {
        match self.ordinary.take(id) {
            Some(packed) => self.minis.unpack(&packed),
            None => self.large.take(id),
        }
    }

    pub fn remove(&mut self, id: &PlayerId) {
        self.ordinary.take(id);
        self.large.take(id);
    }

    /// Keeps a player who was taken out or loaded for this batch, and drops the oldest until the rest fit.
    pub fn put(&mut self, id: PlayerId, player: Player, batch: usize) {
        let batch = u32::try_from(batch).unwrap_or(u32::MAX);
        let bytes = player.bytes();
        if bytes >= LARGE_BYTES {
            return self.large.put(id, player, bytes, batch);
        }
        let packed = self.minis.pack(&player);
        let bytes = BYTES_PER_SLOT + id.as_str().len() + packed.len();
        self.ordinary.put(id, packed, bytes, batch);
    }

    /// Starts another assignment. It keeps the players who are `wanted`, unless a batch after the first `batches_saved`
    /// had them: what such a batch did may never have been stored or announced.
    pub fn carry_over(&mut self, batches_saved: usize, wanted: impl Fn(&PlayerId) -> bool) {
        let last_saved = batches_saved.min(u32::MAX as usize - 1) as u32;
        self.ordinary.carry_over(last_saved, &wanted);
        self.large.carry_over(last_saved, &wanted);
    }

    pub fn bytes(&self) -> usize {
        self.ordinary.bytes + self.large.bytes
    }
}

impl<T> Lru<T> {
    fn new(limit: usize) -> Self {
        Self { players: LinkedHashMap::new(), bytes: 0, limit }
    }

    fn take(&mut self, id: &PlayerId) -> Option<T> {
        let slot = self.players.remove(id)?;
        self.bytes -= slot.bytes as usize;
        Some(slot.player)
    }

    fn put(&mut self, id: PlayerId, player: T, bytes: usize, batch: u32) {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        self.bytes += bytes as usize;
        self.players.insert(id, Slot { player, bytes, batch });
        while self.bytes > self.limit
            && let Some((_, oldest)) = self.players.pop_front()
        {
            self.bytes -= oldest.bytes as usize;
        }
    }

    fn carry_over(&mut self, last_saved: u32, wanted: impl Fn(&PlayerId) -> bool) {
        self.players.retain(|id, slot| std::mem::take(&mut slot.batch) <= last_saved && wanted(id));
        self.bytes = self.players.values().map(|slot| slot.bytes as usize).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Award, Event, Head, Kind, PlayerLimits};
    use crate::primitives::Time;

    fn ids() -> [PlayerId; 4] {
        ["a", "b", "c", "d"].map(|id| id.parse().unwrap())
    }

    fn room_for(players: usize) -> Cache {
        let mut one = Cache::new(usize::MAX);
        one.put(ids()[0].clone(), Player::default(), 1);
        Cache::new(players * one.bytes())
    }

    #[test]
    fn the_least_recently_used_are_dropped_until_the_rest_fit() {
        let ids = ids();
        let mut cache = room_for(3);
        for index in [0, 1, 2, 0, 3] {
            let player = cache.take(&ids[index]).unwrap_or_default();
            cache.put(ids[index].clone(), player, 1);
        }
        assert_eq!(ids.map(|id| cache.take(&id).is_some()), [true, false, true, true]);
        assert_eq!(cache.bytes(), 0);
    }

    #[test]
    fn another_assignment_keeps_the_wanted_players_whose_last_batch_was_saved() {
        let ids = ids();
        let mut cache = room_for(4);
        for (id, batch) in ids.iter().zip([1, 1, 2, 3]) {
            cache.put(id.clone(), Player::default(), batch);
        }
        cache.carry_over(2, |id| *id != ids[1]);
        cache.carry_over(0, |_| true);
        assert_eq!(ids.map(|id| cache.take(&id).is_some()), [true, false, true, false]);
        assert_eq!(cache.bytes(), 0);
    }

    #[test]
    fn a_bot_at_the_limits_stays_and_drives_out_nobody() {
        let limits = PlayerLimits::default();
        let event = |number: usize| {
            let award = |mini: usize| Award { mini: format!("mini-{mini}").parse().unwrap(), xp: 1, paid_level: 0 };
            let awards = (0..limits.entries_in_a_day / limits.events_in_a_day).map(award).collect();
            Event::new(Time::MIN, Kind::Match, format!("{number:036}").parse().unwrap(), awards)
        };
        let tail: Vec<Event> = (0..limits.events_in_a_day).map(event).collect();
        let ids = ids();
        let mut cache = room_for(2);
        cache.put(ids[0].clone(), Player::default(), 1);
        cache.put(ids[1].clone(), Player::new(Head::default(), &tail), 1);
        cache.put(ids[2].clone(), Player::new(Head::default(), &tail), 1);
        cache.put(ids[3].clone(), Player::default(), 1);
        assert_eq!(ids.map(|id| cache.take(&id).is_some()), [true; 4]);
    }
}
