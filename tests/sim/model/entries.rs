//! The entries that the model reads from the twins, and what they add up to.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use xpledger::ledger::{Event, Kind};
use xpledger::primitives::PlayerId;
use xpledger::wire::v1;

use crate::world::{MATCHES, MOST_MINIS, SEASON_MS, SEASONAL_MINI, World};

const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mini {
    pub player: String,
    pub id: String,
}

/// An event in one day.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventKey {
    pub kind: Kind,
    pub id: String,
    day: i64,
}

/// One copy of one award.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub mini: Mini,
    pub event: EventKey,
    pub at_ms: i64,
    pub xp: i64,
    pub paid_level: u32,
}

impl Entry {
    /// Whether they are copies of one award, in days that are near enough for only one to count.
    pub fn is_a_copy_of(&self, other: &Self) -> bool {
        (self.event.day - other.event.day).abs() <= 14
            && (self.event.kind, &self.event.id, &self.mini) == (other.event.kind, &other.event.id, &other.mini)
    }

    fn rank(&self) -> (i64, u32, i64) {
        (self.xp, self.paid_level, self.at_ms)
    }

    pub fn all_of(player: &PlayerId, event: &Event) -> Vec<Self> {
        let at_ms = event.time.millis();
        let entries = event.awards.iter().filter(|_| event.kind != Kind::OutOfSeason).map(|award| Self {
            mini: Mini { player: player.to_string(), id: award.mini.to_string() },
            event: EventKey { kind: event.kind, id: event.id.to_string(), day: at_ms / DAY_MS },
            at_ms,
            xp: award.xp,
            paid_level: award.paid_level,
        });
        entries.collect()
    }
}

/// Each entry that was ever on a source or the grants topic, with how often it was sent.
pub fn sent(world: &World) -> BTreeMap<Entry, usize> {
    let mut sent = BTreeMap::new();
    let mut add = |kind: Kind, id: String, at: prost_types::Timestamp, awards: Vec<v1::Award>| {
        let at_ms = at.seconds * 1000 + i64::from(at.nanos) / 1_000_000;
        for award in &awards {
            let minis_of_player = awards.iter().filter(|other| other.player_id == award.player_id).count();
            let is_out_of_season = kind == Kind::Match && award.mini_id == SEASONAL_MINI && !SEASON_MS.contains(&at_ms);
            if minis_of_player > MOST_MINIS || is_out_of_season {
                continue;
            }
            let entry = Entry {
                mini: Mini { player: award.player_id.clone(), id: award.mini_id.clone() },
                event: EventKey { kind, id: id.clone(), day: at_ms / DAY_MS },
                at_ms,
                xp: award.xp.into(),
                paid_level: award.paid_level(),
            };
            *sent.entry(entry).or_default() += 1;
        }
    };
    for record in world.records(MATCHES) {
        let Ok(message) = v1::MatchEnded::decode(&record.value[..]) else { continue };
        add(Kind::Match, message.match_id, message.ended_at.unwrap(), message.awards);
    }
    for record in world.records(&world.names.grants) {
        let message = v1::XpGranted::decode(&record.value[..]).unwrap();
        add(Kind::Grant, message.grant_id, message.granted_at.unwrap(), message.awards);
    }
    sent
}

/// The entries in the ledger's rows.
pub fn stored(world: &World) -> BTreeSet<Entry> {
    let tables = world.keyspace.memory.tables();
    let of_player = |(player, rows): (_, &BTreeMap<Event, _>)| {
        Vec::from_iter(rows.keys().flat_map(|event| Entry::all_of(player, event)))
    };
    tables.ledger.iter().flat_map(of_player).collect()
}

/// What each award gives in each day, by the entries up to a time: nothing if it has a lower copy. A copy in the same
/// day is seen only once its time has come.
pub fn counted<'a>(entries: impl Iterator<Item = &'a Entry>, until_ms: i64) -> BTreeMap<(&'a Mini, &'a EventKey), i64> {
    let entries: BTreeSet<&Entry> = entries.collect();
    let mut counted = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.at_ms <= until_ms) {
        let is_seen = |other: &Entry| other.at_ms <= until_ms || other.event.day != entry.event.day;
        let has_a_lower_copy =
            entries.iter().any(|other| other.rank() < entry.rank() && other.is_a_copy_of(entry) && is_seen(other));
        *counted.entry((&entry.mini, &entry.event)).or_default() += if has_a_lower_copy { 0 } else { entry.xp };
    }
    counted
}

/// The most that these can add to a total, in any order of arrival: each award's highest copy, and nothing taken back.
pub fn most_xp<'a>(entries: impl Iterator<Item = &'a Entry>) -> i64 {
    let mut highest = BTreeMap::new();
    for entry in entries {
        let xp = highest.entry(&entry.event).or_insert(0);
        *xp = entry.xp.max(*xp);
    }
    highest.values().sum()
}

/// The highest level of a mini that an import among these has paid.
pub fn paid_level<'a>(entries: impl IntoIterator<Item = &'a Entry>, mini: &Mini) -> u32 {
    entries.into_iter().filter(|entry| entry.mini == *mini).map(|entry| entry.paid_level).max().unwrap_or(0)
}
