//! The players that an owner keeps in memory, bounded in bytes.

use hashlink::LinkedHashMap;

use crate::ledger::Player;
use crate::primitives::PlayerId;

/// A player of this size has thousands of entries in their tail, and takes long to load again.
const LARGE_BYTES: usize = 1 << 20;
/// Room for several players at the limit of entries in a day.
const BYTES_FOR_LARGE_PLAYERS: usize = 128 << 20;

/// Large players have a cache of their own, so that a bot neither drives out everyone else nor is
/// driven out by them.
pub struct Cache {
    ordinary: Lru,
    large: Lru,
}

struct Lru {
    /// With their sizes, the least recently used first.
    players: LinkedHashMap<PlayerId, (Player, usize)>,
    bytes: usize,
    limit: usize,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        let lru = |limit: usize| Lru { players: LinkedHashMap::new(), bytes: 0, limit };
        Self { ordinary: lru(limit), large: lru(BYTES_FOR_LARGE_PLAYERS) }
    }

    pub fn take(&mut self, id: &PlayerId) -> Option<Player> {
        self.ordinary.take(id).or_else(|| self.large.take(id))
    }

    /// Keeps a player who was taken out or loaded, and drops the oldest until the rest fit.
    pub fn put(&mut self, id: PlayerId, player: Player) {
        let bytes = player.bytes();
        let lru = if bytes < LARGE_BYTES { &mut self.ordinary } else { &mut self.large };
        lru.bytes += bytes;
        lru.players.insert(id, (player, bytes));
        while lru.bytes > lru.limit
            && let Some((_, (_, bytes))) = lru.players.pop_front()
        {
            lru.bytes -= bytes;
        }
    }

    pub fn bytes(&self) -> usize {
        self.ordinary.bytes + self.large.bytes
    }
}

impl Lru {
    fn take(&mut self, id: &PlayerId) -> Option<Player> {
        let (player, bytes) = self.players.remove(id)?;
        self.bytes -= bytes;
        Some(player)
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

    #[test]
    fn the_least_recently_used_are_dropped_until_the_rest_fit() {
        let ids = ids();
        let mut cache = Cache::new(3 * Player::default().bytes());
        for index in [0, 1, 2, 0, 3] {
            let player = cache.take(&ids[index]).unwrap_or_default();
            cache.put(ids[index].clone(), player);
        }
        assert_eq!(ids.map(|id| cache.take(&id).is_some()), [true, false, true, true]);
        assert_eq!(cache.bytes(), 0);
    }

    #[test]
    fn a_bot_at_the_limits_stays_and_drives_out_nobody() {
        let limits = PlayerLimits::default();
        let event = |number: usize| {
            let award = |mini: usize| Award { mini: format!("mini-{mini}").parse().unwrap(), xp: 1, paid_level: 0 };
            let awards = (0..limits.entries_in_a_day / limits.events_in_a_day).map(award).collect();
            Event { time: Time::MIN, kind: Kind::Match, id: format!("{number:036}").parse().unwrap(), awards }
        };
        let bot = Player::new(Head::default(), &Vec::from_iter((0..limits.events_in_a_day).map(event)));
        assert!(3 * bot.bytes() < BYTES_FOR_LARGE_PLAYERS, "{}", bot.bytes());
        let ids = ids();
        let mut cache = Cache::new(2 * Player::default().bytes());
        cache.put(ids[0].clone(), Player::default());
        cache.put(ids[1].clone(), bot);
        cache.put(ids[2].clone(), Player::default());
        assert_eq!(ids.map(|id| cache.take(&id).is_some()), [true, true, true, false]);
    }
}
