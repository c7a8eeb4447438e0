//! Reading sources again, outside their consumer groups.

use serde::Serialize;

use super::wait::{self, remaining};
use super::{OnProgress, loader};
use crate::ledger::Time;
use crate::pipeline::Home;
use crate::pipeline::lockstep::Lockstep;
use crate::pipeline::ports::{Chunk, Extents, Log, Outcome, Scan, Store};
use crate::pipeline::retry::Patience;
use crate::pipeline::route::{self, Feed};

#[derive(Debug, Default, Serialize)]
pub struct Replayed {
    pub source: String,
    pub accepted: usize,
    /// Route has written, or will write, their dead letters.
    pub refused: usize,
    pub skipped: u64,
}

/// What a replay of this source would read now.
pub async fn plan<L: Log>(feed: &Feed<L>, since: Option<Time>) -> Outcome<Extents> {
    let extents = feed.log.extents(&feed.source.topics).await?;
    match since {
        Some(time) => feed.log.since(extents, time).await,
        None => Ok(extents),
    }
}

/// Routes the extents again. An entry that the ledger has is a duplicate, so this is always safe.
pub async fn resend<L: Log>(
    home: &Home<L>,
    feed: &Feed<L>,
    extents: &Extents,
    progress: OnProgress<'_>,
) -> Outcome<Replayed> {
    let mut replayed = Replayed { source: feed.source.name.clone(), ..Replayed::default() };
    let total = remaining(extents, |_| None).max(1);
    let (mut scan, mut lockstep) = (feed.log.scan(extents)?, Lockstep::default());
    loop {
        let chunk = match scan.next().await? {
            Some(chunk) => lockstep.pass(chunk, true),
            None if lockstep.is_empty() => return Ok(replayed),
            None => lockstep.pass(Chunk::default(), false),
        };
        let packed = route::pack(home, &feed.source, &chunk.records, true);
        Patience::Brief.retry(|| home.log.send(&packed.parcels)).await?;
        replayed.accepted += packed.event_times.len();
        replayed.refused += packed.refused.len();
        replayed.skipped += packed.skipped;
        let left = remaining(extents, |partition| chunk.positions.get(partition).copied());
        progress("reading", 1.0 - left as f64 / total as f64);
    }
}

/// Replays, and returns once it is all applied. Give the grants first, so that what an import has
/// paid and a grant has taken back is known before any match is judged. `whole` says that this is
/// all of every source, which closes the gaps that retention left.
pub async fn run<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    plans: &[(&Feed<L>, Extents)],
    whole: bool,
    progress: OnProgress<'_>,
) -> Outcome<Vec<Replayed>> {
    let store_id = loader(store).store_id().await?;
    let mut counts = Vec::new();
    for (feed, extents) in plans {
        counts.push(resend(home, feed, extents, progress).await?);
    }
    wait::applied(home, store, progress).await?;
    if whole {
        for partition in store.gaps(store_id).await?.into_keys() {
            store.set_gap(store_id, partition, None).await?;
        }
    }
    Ok(counts)
}
