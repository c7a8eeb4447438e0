//! The level-ups as a subscriber takes them who pays each id once.

use std::collections::{BTreeMap, BTreeSet};

use xpledger::primitives::Time;
use xpledger::wire::{level_up, v1};

use super::upsets::Split;
use crate::world::World;

/// After a crash of Kafka, and while two regions are split, levels may overtake each other. Those are sorted here.
pub fn level_ups(world: &World, kafka_crashed_at: Option<Time>, split: Option<Split>) -> Vec<v1::LevelUp> {
    let mut level_ups = world.stamped_level_ups();
    if let Some(crashed_at) = kafka_crashed_at {
        level_ups.sort_by_key(|(at, up)| (*at >= crashed_at).then_some((up.round, up.level)));
    } else if let Some(Split { from, to }) = split {
        check_each_region_by_itself(world);
        let is_split = |at: &Time| (from..=to).contains(at);
        let mut seen = BTreeSet::new();
        level_ups.retain(|(at, up)| !is_split(at) || seen.insert(up.id.clone()));
        level_ups.sort_by_key(|(at, up)| (if is_split(at) { from } else { *at }, up.round, up.level));
    }
    level_ups.into_iter().map(|(_, up)| up).collect()
}

/// Split regions may repeat each other, but neither may repeat itself.
fn check_each_region_by_itself(world: &World) {
    for (region, broker, _) in &world.sources {
        let cluster = broker.get();
        let mut highest = BTreeMap::new();
        let mut records = Vec::from_iter(cluster.committed_records(&world.names.level_up));
        records.sort_by_key(|record| record.stamped_at);
        for up in records.into_iter().map(|record| level_up::decode(&record.value).unwrap()) {
            let before = highest.insert((up.player_id.clone(), up.mini_id.clone(), up.round), up.level);
            assert!(before < Some(up.level), "announced twice, or out of order, in {region}: {up:?}");
        }
    }
}
