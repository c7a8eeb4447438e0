//! How much is waiting in a topic, and for how long.

use std::time::Duration;

use serde::Serialize;

use crate::ledger::Time;
use crate::ops::wait::remaining;
use crate::pipeline::ports::{Extents, Fault, Log, Outcome, Positions, Scan, TopicPartition};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Backlog {
    pub lag: i64,
    /// How long the oldest record has been waiting.
    pub behind_seconds: f64,
}

/// What lies past the positions. Transaction markers alone are no backlog.
pub async fn backlog<L: Log>(log: &L, extents: &Extents, positions: &Positions, now: Time) -> Outcome<Backlog> {
    const LOOK: Duration = Duration::from_secs(3);
    let unread = |(partition, extent): (&TopicPartition, &std::ops::Range<i64>)| {
        (
            partition.clone(),
            positions.get(partition).map_or(extent.start, |position| extent.start.max(*position))..extent.end,
        )
    };
    let unread: Extents = extents.iter().map(unread).collect();
    let mut scan = log.scan(&unread)?;
    let oldest = async {
        while let Some(chunk) = scan.next().await? {
            if let Some(oldest) = chunk.records.iter().map(|record| record.stamped_at).min() {
                return Ok::<_, Fault>(Some(oldest));
            }
        }
        Ok(None)
    };
    // Behind an open transaction there is a backlog, of an age that cannot be seen.
    let oldest = tokio::time::timeout(LOOK, oldest).await.unwrap_or(Ok(Some(now)))?;
    let backlog =
        |oldest: Time| Backlog { lag: remaining(&unread, |_| None), behind_seconds: now.since(oldest).as_secs_f64() };
    Ok(oldest.map(backlog).unwrap_or_default())
}
