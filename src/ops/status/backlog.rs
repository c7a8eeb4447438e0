//! How much is waiting in a topic, and for how long.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::Time;
use crate::ops::wait::remaining;
use crate::pipeline::ports::{Extents, Fault, Log, Outcome, Positions, Scan, TopicPartition};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Backlog {
    pub lag: i64,
    /// How long the oldest record has been waiting.
    pub behind_seconds: f64,
    /// Where a producer's open transaction starts, if it has kept readers waiting for longest.
    pub open_transaction: Option<String>,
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
    let open = log.open_transaction(&unread).await?;
    // Only what can be read now. The rest of a partition with an open transaction is as old as that is.
    let mut readable = unread.clone();
    if let Some((partition, offset, _)) = &open {
        readable.entry(partition.clone()).and_modify(|extent| extent.end = *offset);
    }
    let mut scan = log.scan(&readable)?;
    let oldest = async {
        while let Some(chunk) = scan.next().await? {
            if let Some(oldest) = chunk.records.iter().map(|record| record.stamped_at).min() {
                return Ok::<_, Fault>(Some(oldest));
            }
        }
        Ok(None)
    };
    // Behind another open transaction there is a backlog too, which is younger.
    let oldest = tokio::time::timeout(LOOK, oldest).await.unwrap_or(Ok(Some(now)))?;
    let open = open.filter(|(.., since)| oldest.is_none_or(|oldest| *since <= oldest));
    let backlog = |oldest: Time| Backlog {
        lag: remaining(&unread, |_| None),
        behind_seconds: now.since(oldest).as_secs_f64(),
        open_transaction: open.as_ref().map(|(partition, offset, _)| format!("offset {offset} of {partition}")),
    };
    Ok(open.as_ref().map(|(.., since)| *since).or(oldest).map(backlog).unwrap_or_default())
}
