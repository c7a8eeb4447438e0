//! The order in which each mini got its entries, and when the by-player topic fails to show it.

use std::collections::{BTreeMap, BTreeSet};

use xpledger::ports::Offset;
use xpledger::primitives::Time;
use xpledger::wire::journal::Fact;
use xpledger::wire::parcel;

use super::entries::{self, Entry, Mini};
use super::upsets::Upsets;
use crate::world::{MOST_MINIS, World};

/// What one entry did to its mini.
#[derive(Clone, Debug)]
pub struct Step {
    pub entry: Entry,
    pub before: i64,
    pub after: i64,
    /// The highest level that imports have paid so far.
    pub paid_level: u32,
}

/// A by-player partition of one region.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    region: &'static str,
    partition: i32,
}

/// Each check adds the records that are new. So a time of disorder leaves the steps after it exact.
#[derive(Clone, Default)]
pub struct Order {
    steps: Vec<Step>,
    /// The records that are in `steps`. A topic that is made again uses its offsets again, at later times.
    read: BTreeSet<(Place, Offset, Time)>,
    /// There has ever been a repartition, a move, a crash of Kafka or a loss of XP.
    pub was_rearranged: bool,
    /// The journal's closings of gaps, and ends of pauses.
    closings: BTreeSet<Fact>,
    recent: Recent,
}

/// What has happened since the last check that found no zombie and no write on its way.
#[derive(Clone, Default)]
struct Recent {
    first_step: usize,
    earlier_closings: BTreeSet<Fact>,
    /// The order of every player's entries is unknown.
    is_shuffled: bool,
    /// Players who had an entry again, or any item from a command.
    resent_players: BTreeSet<String>,
    places_of_players: BTreeMap<String, BTreeSet<Place>>,
}

impl Order {
    pub fn read_on(&mut self, world: &World, upsets: &Upsets) {
        let is_shuffled = upsets.home_moved || upsets.kafka_crashed_at.is_some();
        self.was_rearranged |= is_shuffled || world.home().topology.was_rearranged();
        self.recent.is_shuffled |= is_shuffled;
        if upsets.offsets_lost {
            self.recent.first_step = 0;
            self.recent.earlier_closings.clear();
            self.recent.is_shuffled |= self.was_rearranged;
        }
        let is_closing = |fact: &&Fact| matches!(fact, Fact::Closed { .. } | Fact::Resumed { .. });
        self.closings = world.keyspace.memory.tables().facts.iter().filter(is_closing).cloned().collect();

        for (region, broker, _) in &world.sources {
            for record in broker.get().committed_records(&world.names.by_player) {
                let place = Place { region, partition: record.partition.number };
                if !self.read.insert((place, record.offset, record.stamped_at)) {
                    continue;
                }
                let Ok(parcel) = parcel::decode(&record.value) else { continue };
                for item in &parcel.items {
                    let player = item.player.to_string();
                    self.recent.places_of_players.entry(player.clone()).or_default().insert(place);
                    if parcel.resent {
                        self.recent.resent_players.insert(player);
                    }
                    if let Some(event) = item.work.event().filter(|event| event.awards.len() <= MOST_MINIS) {
                        Entry::all_of(&item.player, event).into_iter().for_each(|entry| self.step(entry));
                    }
                }
            }
        }
    }

    /// After a loss of XP the topic holds entries that never counted, so the steps start again from those that do.
    pub fn start_again_from(&mut self, entries: &[Entry]) {
        self.steps.clear();
        entries.iter().for_each(|entry| self.step(entry.clone()));
        self.was_rearranged = true;
        self.recent = Recent { is_shuffled: true, ..Recent::default() };
    }

    /// Call it after a check, if no process can still act on what it knew before.
    pub fn end_exemptions(&mut self) {
        let earlier_closings = self.closings.clone();
        self.recent = Recent { first_step: self.steps.len(), earlier_closings, ..Recent::default() };
    }

    fn step(&mut self, entry: Entry) {
        let last = self.steps_of(&entry.mini).last();
        let before = last.map_or(0, |step| step.after);
        let paid_level = last.map_or(0, |step| step.paid_level).max(entry.paid_level);
        let earlier = || self.steps_of(&entry.mini).map(|step| &step.entry);
        let after = if earlier().any(|other| other.is_a_copy_of(&entry)) {
            let after = entries::counted(earlier().chain([&entry]), i64::MAX).values().sum();
            self.recent.resent_players.insert(entry.mini.player.clone());
            after
        } else {
            before + entry.xp
        };
        self.steps.push(Step { entry, before, after, paid_level });
    }

    pub fn steps_of(&self, mini: &Mini) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.entry.mini == *mini)
    }

    /// Whether the player's recent entries may have been judged in another order than the steps show. That takes a
    /// move, a crash of Kafka, entries in two partitions, or an entry that was sent again after any of those.
    pub fn is_unknown_for(&self, player: &str) -> bool {
        let Recent { is_shuffled, resent_players, places_of_players, .. } = &self.recent;
        let changed_place = places_of_players.get(player).is_some_and(|places| places.len() > 1);
        *is_shuffled || changed_place || (self.was_rearranged && resent_players.contains(player))
    }

    /// A level may name no cause if a gap or a pause held it back, or if the mini lost XP while it was in flight.
    pub fn excuses_no_cause_for(&self, mini: &Mini) -> bool {
        let mut recent_steps = self.steps[self.recent.first_step..].iter();
        !self.closings.is_subset(&self.recent.earlier_closings)
            || recent_steps.any(|step| step.entry.mini == *mini && step.after < step.before)
    }
}
