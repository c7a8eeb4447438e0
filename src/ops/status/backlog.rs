//! How much is waiting in a topic, and for how long.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::timeout;

use super::TOO_FAR_BEHIND;
use crate::ledger::Time;
use crate::ops::wait::remaining;
use crate::pipeline::ports::{Chunk, Extents, Fault, Log, Outcome, Positions, Scan, Server};

/// Longer than one fetch from a distant cluster may take.
const LOOK: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Backlog {
    pub lag: i64,
    /// How long the oldest record has been waiting.
    pub behind_seconds: f64,
    /// Where a producer's open transaction starts, if it has kept readers waiting for longest.
    pub open_transaction: Option<String>,
}

/// What lies past the positions. Transaction markers alone are no backlog. It fails if it cannot tell the age.
pub async fn backlog<L: Log>(log: &L, extents: &Extents, positions: &Positions, now: Time) -> Outcome<Backlog> {
    let mut unread = extents.clone();
    for (partition, extent) in &mut unread {
        extent.start = extent.start.max(positions.get(partition).copied().unwrap_or(0));
    }
    let (lag, open) = (remaining(&unread, |_| None), log.open_transactions(&unread).await?);
    // Only what can be read now. The rest of a partition with an open transaction is as old as that is.
    for (partition, offset, _) in &open {
        unread.entry(partition.clone()).and_modify(|extent| extent.end = *offset);
    }
    let too_slow = |_| {
        let problem = format!("{lag} records wait, and Kafka took over {} s to show how old they are", LOOK.as_secs());
        Fault::Unavailable(Server::Kafka, problem)
    };
    let oldest = timeout(LOOK, oldest_stamp(log, unread, now)).await.map_err(too_slow)??;
    let open = open.into_iter().min_by_key(|(.., since)| *since);
    let open = open.filter(|(.., since)| oldest.is_none_or(|oldest| *since <= oldest));
    let backlog = |oldest: Time| Backlog {
        lag,
        behind_seconds: now.since(oldest).as_secs_f64(),
        open_transaction: open.as_ref().map(|(partition, offset, _)| format!("offset {offset} of {partition}")),
    };
    Ok(open.as_ref().map(|(.., since)| *since).or(oldest).map(backlog).unwrap_or_default())
}

/// A chunk may lack the one partition that is stuck, so this reads until each has shown a record. It stops early
/// at one that is old enough for a finding, because the start of every partition of a long backlog is much to read.
async fn oldest_stamp<L: Log>(log: &L, mut unseen: Extents, now: Time) -> Outcome<Option<Time>> {
    unseen.retain(|_, extent| !extent.is_empty());
    let (mut scan, mut oldest) = (log.scan(&unseen)?, None::<Time>);
    while !unseen.is_empty() && oldest.is_none_or(|oldest| now.since(oldest) <= TOO_FAR_BEHIND) {
        let Some(Chunk { records, positions, .. }) = scan.next().await? else { break };
        oldest = records.iter().map(|record| record.stamped_at).chain(oldest).min();
        records.iter().for_each(|record| _ = unseen.remove(&record.partition));
        unseen.retain(|partition, extent| positions.get(partition).is_none_or(|reached| *reached < extent.end));
    }
    Ok(oldest)
}
