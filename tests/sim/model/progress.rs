//! The progress topic, as a reader takes it who keeps the last record of each key.

use std::collections::BTreeMap;

use prost::Message;
use serde_json::Value;
use xpledger::wire::v1;

use super::entries::Mini;
use crate::world::World;

/// Of the home's present topic. It also checks that no key is in two partitions.
pub fn last_records(world: &World) -> BTreeMap<Mini, v1::Progress> {
    let cluster = world.broker.get();
    let mut partitions = BTreeMap::new();
    let mut last = BTreeMap::new();
    for record in cluster.retained_records(&world.names.progress) {
        let (player, id) = serde_json::from_slice(&record.key).unwrap();
        let mini = Mini { player, id };
        let number = record.partition.number;
        assert_eq!(*partitions.entry(mini.clone()).or_insert(number), number, "{mini:?} is in two partitions");
        match record.value.first() {
            None => last.remove(&mini),
            Some(b'{') => last.insert(mini, from_json(&serde_json::from_slice(&record.value).unwrap())),
            Some(_) => last.insert(mini, v1::Progress::decode(&record.value[..]).unwrap()),
        };
    }
    last
}

fn from_json(json: &Value) -> v1::Progress {
    let text = |name: &str| json[name].as_str().unwrap().to_owned();
    let number = |name: &str| json[name].as_u64().unwrap() as u32;
    v1::Progress {
        player_id: text("player_id"),
        mini_id: text("mini_id"),
        total_xp: text("total_xp").parse().unwrap(),
        level: number("level"),
        curve: text("curve"),
        curve_version: number("curve_version"),
    }
}
