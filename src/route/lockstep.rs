//! Puts the partitions of a source's backlog back in step.
//!
//! A fetch may bring weeks of one partition, and then the same weeks of the next. Routed like that,
//! most of a backfill would be late, and each of its days would be read back and summed many times.
//! Totals do not depend on the order, so this only saves work.

use std::collections::{BTreeMap, VecDeque};

use crate::ports::{Chunk, Offset, Positions, Record, TopicPartition};
use crate::primitives::Time;

/// A producer's largest usual batch, of 1 MB, from each of a dozen partitions. Past this, entries are late.
const HOLD_BYTES: usize = 16 << 20;
/// What is held goes on in steps of this size.
const STEP_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    MoreIsComing,
    Over,
}

#[derive(Default)]
pub struct Lockstep {
    /// No lane is empty.
    lanes: BTreeMap<TopicPartition, VecDeque<Held>>,
    bytes: usize,
    read: Positions,
}

/// All that routing needs of a record, in a third of the room besides its value.
struct Held {
    offset: Offset,
    stamped_at: Time,
    value: Box<[u8]>,
}

impl Held {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.value.len()
    }
}

impl Lockstep {
    /// Takes in a chunk, and gives out the records that were produced first, each partition's in its
    /// own order and without keys or headers. Records are only held back while more of a backlog is
    /// coming, and no position passes a record that is held.
    pub fn pass(&mut self, chunk: Chunk, backlog: Backlog) -> Chunk {
        let keep = match backlog {
            Backlog::MoreIsComing => HOLD_BYTES,
            Backlog::Over => self.bytes.saturating_sub(STEP_BYTES),
        };
        self.read.extend(chunk.positions);
        for Record { partition, offset, stamped_at, value, .. } in chunk.records {
            let held = Held { offset, stamped_at, value: value.into() };
            self.bytes += held.bytes();
            self.lanes.entry(partition).or_default().push_back(held);
        }
        let records = std::iter::from_fn(|| if self.bytes > keep { self.take_first() } else { None }).collect();
        let mut positions = self.read.clone();
        positions
            .extend(self.lanes.iter().filter_map(|(partition, lane)| Some((partition.clone(), lane.front()?.offset))));
        Chunk { records, positions, full: false }
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    fn take_first(&mut self) -> Option<Record> {
        let (partition, lane) =
            self.lanes.iter_mut().min_by_key(|(_, lane)| lane.front().map(|held| held.stamped_at))?;
        let partition = partition.clone();
        let held = lane.pop_front()?;
        if lane.is_empty() {
            self.lanes.remove(&partition);
        }
        self.bytes -= held.bytes();
        let Held { offset, stamped_at, value } = held;
        Some(Record { partition, offset, stamped_at, key: Vec::new(), value: value.into(), headers: Vec::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records of a quarter of a step each, from offset 0, with a marker behind them.
    fn chunk(partition: i32, stamps: &[i64]) -> Chunk {
        let partition = TopicPartition::new("t", partition);
        let record = |(offset, stamp): (i64, &i64)| {
            let (key, headers) = Default::default();
            let value = vec![0; STEP_BYTES / 4 - size_of::<Held>()];
            Record { partition: partition.clone(), offset, stamped_at: Time::from_millis(*stamp), key, value, headers }
        };
        let records = (0..).zip(stamps).map(record).collect();
        Chunk { records, positions: [(partition, stamps.len() as i64 + 1)].into(), full: false }
    }

    fn stamps_and_positions(chunk: Chunk) -> (Vec<i64>, Vec<i64>) {
        let stamps = chunk.records.iter().map(|record| record.stamped_at.millis());
        (stamps.collect(), chunk.positions.into_values().collect())
    }

    #[test]
    fn with_no_backlog_a_chunk_passes_whole() {
        let passed = Lockstep::default().pass(chunk(0, &[6, 5, 4, 3, 2, 1]), Backlog::Over);
        assert_eq!(stamps_and_positions(passed), (vec![6, 5, 4, 3, 2, 1], vec![7]));
    }

    #[test]
    fn a_backlog_is_merged_by_time_and_no_position_passes_a_held_record() {
        let mut lockstep = Lockstep::default();
        assert_eq!(
            stamps_and_positions(lockstep.pass(chunk(0, &[2, 4, 0, 9]), Backlog::MoreIsComing)),
            (vec![], vec![0])
        );
        assert_eq!(stamps_and_positions(lockstep.pass(chunk(1, &[1, 5]), Backlog::MoreIsComing)), (vec![], vec![0, 0]));
        assert_eq!(
            stamps_and_positions(lockstep.pass(Chunk::default(), Backlog::Over)),
            (vec![1, 2, 4, 0], vec![3, 1])
        );
        assert!(!lockstep.is_empty());
        assert_eq!(stamps_and_positions(lockstep.pass(Chunk::default(), Backlog::Over)), (vec![5, 9], vec![5, 3]));
        assert!(lockstep.is_empty());
    }

    #[test]
    fn what_is_held_has_a_bound() {
        let stamps = Vec::from_iter(0..HOLD_BYTES as i64 / (STEP_BYTES as i64 / 4) + 2);
        assert_eq!(
            stamps_and_positions(Lockstep::default().pass(chunk(0, &stamps), Backlog::MoreIsComing)),
            (vec![0, 1], vec![2])
        );
    }
}
