//! Knowing when a write is on disk. Neither server says, so a write counts as *durable* once the servers have
//! kept one [incarnation](crate::ports::Incarnation) for longer than they take to flush it.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use super::follow::read_whole;
use crate::ports::{Fault, Fingerprint, Interruption, Log, Nodes, Offset, Result, Store, TopicPartition};

/// Positions that were reached under one incarnation, oldest first. It holds one for each call within `flush_time`.
pub struct Unflushed<T> {
    flush_time: Duration,
    waiting: VecDeque<(Instant, T)>,
}

impl<T> Unflushed<T> {
    pub fn new(flush_time: Duration) -> Self {
        Self { flush_time, waiting: VecDeque::new() }
    }

    /// Adds a position whose writes are all acknowledged, and returns the latest that has waited long enough.
    /// That one is durable only if the incarnation is found unchanged *after* this call.
    pub fn advance(&mut self, reached: T) -> Option<T> {
        self.waiting.push_back((Instant::now(), reached));
        let flushed = self.waiting.partition_point(|(reached_at, _)| reached_at.elapsed() >= self.flush_time);
        self.waiting.drain(..flushed).next_back().map(|(_, position)| position)
    }
}

/// Fails if a node has stopped or restarted since these were seen.
pub async fn check_nodes<S: Store>(store: &S, seen: Nodes) -> Result<()> {
    if store.nodes().await? == seen { Ok(()) } else { Err(Fault::Interrupted(Interruption::ServerRestarted)) }
}

/// Whether Kafka has lost a record that was once read. One that retention has taken was not lost.
pub async fn is_lost<L: Log>(
    log: &L,
    partition: &TopicPartition,
    retained: &Range<Offset>,
    record: Fingerprint,
) -> Result<bool> {
    if record.offset < retained.start {
        return Ok(false);
    }
    // The record may have been written since `retained` was looked up.
    if record.offset >= retained.end && record.offset >= log.end(partition).await? {
        return Ok(true);
    }
    let found = read_whole(log, partition.clone(), record.offset..record.offset + 1).await?;
    Ok(found.first().map(Fingerprint::of) != Some(record))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_position_is_given_out_once_it_has_waited_and_only_the_latest_such() {
        let mut unflushed = Unflushed::new(Duration::from_secs(10));
        for (seconds_later, position, wanted) in
            [(0, 1, None), (4, 2, None), (5, 3, None), (6, 4, Some(2)), (1, 5, None)]
        {
            tokio::time::advance(Duration::from_secs(seconds_later)).await;
            assert_eq!(unflushed.advance(position), wanted);
        }
    }
}
