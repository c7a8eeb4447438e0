//! Finding where to resume. A takeover, a lost keyspace and a restore all take this one path.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Home;
use super::announce::raise_marks;
use super::load::Loader;
use super::ports::{
    Checkpoint, Committed, Extents, Fault, Log, Member, Outcome, Positions, Record, Scan, Store, TopicPartition,
};
use super::retry::Patience;
use crate::ledger::{Marks, PlayerId, StoreId};
use crate::telemetry;
use crate::wire::level_up;

/// How far an owner has come in its by-player partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub applied: Positions,
    /// The group's offsets when the owner took over. `applied` is behind them while a store is refilled.
    pub inherited: Positions,
    /// The last curve under which all of these partitions' players were announced.
    pub curve_walked: u32,
}

impl Standing {
    const WALKED: &str = "curve_walked=";

    /// What to commit. Offsets never move back.
    pub fn offsets(&self) -> BTreeMap<TopicPartition, Committed> {
        let metadata = format!("{}{}", Self::WALKED, self.curve_walked);
        let commit = |(partition, applied): (&TopicPartition, &i64)| {
            let offset = self.inherited.get(partition).map_or(*applied, |inherited| *inherited.max(applied));
            (partition.clone(), Committed { offset, metadata: metadata.clone() })
        };
        self.applied.iter().map(commit).collect()
    }

    /// Records that are committed, but not yet back in the store.
    pub fn to_refill(&self) -> i64 {
        self.inherited
            .values()
            .zip(self.applied.values())
            .map(|(inherited, applied)| (inherited - applied).max(0))
            .sum()
    }
}

pub struct Recovered {
    pub store_id: StoreId,
    pub standing: Standing,
    pub level_up_ends: Positions,
}

pub async fn recover<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    member: &mut L::Member,
    partitions: &[TopicPartition],
) -> Outcome<Recovered> {
    let store_id = Loader { store, patience: Patience::Endless }.store_id().await?;
    // First, because it waits for a predecessor that is past the point where it can be fenced.
    let committed = home.log.committed(&home.names.apply_group(), partitions).await?;
    let mut checkpoints = store.checkpoints(store_id).await?;
    let inputs = home.extents(&home.names.by_player).await?;
    let level_ups = home.extents(&home.names.level_up).await?;

    let mut standing = Standing { applied: Positions::new(), inherited: Positions::new(), curve_walked: u32::MAX };
    let mut unread = Extents::new();
    for partition in partitions {
        let checkpoint = checkpoints.entry(partition.number).or_default();
        let level_up_partition = TopicPartition::new(&home.names.level_up, partition.number);
        let (Some(input), Some(level_up)) = (inputs.get(partition), level_ups.get(&level_up_partition)) else {
            return Err(Fault::Fatal(format!(
                "{partition} and {level_up_partition} must both exist: the partition count has changed"
            )));
        };
        if checkpoint.input > input.end || checkpoint.level_up > level_up.end {
            let fix = "Kafka was recreated, so stop every instance and run init --after-restore";
            return Err(Fault::Fatal(format!("the checkpoint of {partition} is past the end of its topic: {fix}")));
        }
        let committed = committed.get(partition).filter(|committed| committed.offset <= input.end);
        let inherited = committed.map_or(0, |committed| committed.offset);
        // Input is only lost if the store does not hold it. A group that was reset has lost nothing.
        if checkpoint.input < input.start {
            store.set_gap(store_id, partition.number, Some(checkpoint.input..input.start)).await?;
            telemetry::input_gap(partition, checkpoint.input..input.start);
        }
        standing.applied.insert(partition.clone(), checkpoint.input.min(inherited).max(input.start));
        standing.inherited.insert(partition.clone(), inherited);
        checkpoint.refill_to = inherited;
        let walked = committed.and_then(|committed| committed.metadata.strip_prefix(Standing::WALKED)?.parse().ok());
        standing.curve_walked = standing.curve_walked.min(walked.unwrap_or(1));
        unread.insert(level_up_partition, checkpoint.level_up.max(level_up.start)..level_up.end);
    }

    // To the true end: committed level-ups may lie behind a zombie's open transaction.
    let mut scan = home.log.scan(&unread)?;
    while let Some(chunk) = scan.next().await? {
        raise_marks(store, announced(&chunk.records).iter().collect()).await?;
        // After a lost keyspace this reads the whole topic, so it saves its place and stays in the group.
        let saved = chunk.positions.iter().filter_map(|(partition, &level_up)| {
            Some((
                partition.number,
                Checkpoint { level_up, saved_at: home.now(), ..*checkpoints.get(&partition.number)? },
            ))
        });
        let saved: BTreeMap<i32, Checkpoint> = saved.collect();
        store.save_checkpoints(store_id, &saved).await?;
        member.poll(0, Duration::ZERO).await?;
        telemetry::pulse::beat();
    }
    let level_up_ends = unread.into_iter().map(|(partition, extent)| (partition, extent.end)).collect();
    Ok(Recovered { store_id, standing, level_up_ends })
}

/// The marks that these records of the level-up topic stand for.
pub fn announced(records: &[Record]) -> BTreeMap<PlayerId, Marks> {
    let mut marks = BTreeMap::<PlayerId, Marks>::new();
    for level_up in records.iter().filter_map(|record| level_up::decode(&record.value)) {
        if let (Ok(player), Ok(mini)) = (level_up.player_id.parse(), level_up.mini_id.parse()) {
            marks.entry(player).or_default().raise(&mini, level_up.level);
        }
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_stand_still_while_a_store_is_refilled() {
        let at = |offsets: [i64; 2]| (0..).map(|partition| TopicPartition::new("t", partition)).zip(offsets).collect();
        let standing = Standing { applied: at([3, 9]), inherited: at([8, 4]), curve_walked: 1 };
        assert_eq!(standing.to_refill(), 5);
        assert_eq!(Vec::from_iter(standing.offsets().values().map(|committed| committed.offset)), [8, 9]);
    }
}
