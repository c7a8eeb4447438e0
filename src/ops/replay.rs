//! Reading sources again, outside their consumer groups.

use serde::Serialize;

use super::verify::Verifier;
use super::wait::{self, remaining};
use super::{Progress, loader, players};
use crate::ledger::Time;
use crate::pipeline::Home;
use crate::pipeline::ports::{Extents, Log, Outcome, Positions, Scan, Store};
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
    progress: Progress<'_>,
) -> Outcome<Replayed> {
    let (mut replayed, mut read) =
        (Replayed { source: feed.source.name.clone(), ..Replayed::default() }, Positions::new());
    let total = remaining(extents, |_| None).max(1);
    let mut scan = feed.log.scan(extents)?;
    while let Some(chunk) = scan.next().await? {
        let sorted = route::sort(home, &feed.source, &chunk.records, true);
        Patience::Brief.retry(|| home.log.send(&sorted.parcels)).await?;
        replayed.accepted += sorted.event_times.len();
        replayed.refused += sorted.refused.len();
        replayed.skipped += sorted.skipped;
        read.extend(chunk.positions);
        progress("reading", 1.0 - remaining(extents, |place| read.get(place).copied()) as f64 / total as f64);
    }
    Ok(replayed)
}

/// Replays, and returns once it is all applied. Give the grants first, so that what an import has
/// paid and a grant has taken back is known before any match is judged. `whole` says that this is
/// all of every source, which closes the gaps that retention left.
pub async fn run<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    plans: &[(&Feed<L>, Extents)],
    whole: bool,
    progress: Progress<'_>,
) -> Outcome<Vec<Replayed>> {
    let store_id = loader(store).store_id().await?;
    let mut counts = Vec::new();
    for (feed, extents) in plans {
        counts.push(resend(home, feed, extents, progress).await?);
    }
    wait::applied(home, store, progress).await?;
    let gaps = store.gaps(store_id).await?;
    if whole && !gaps.is_empty() {
        // The lost records may have moved a cutoff further than the sources do, and a zombie may write
        // such a rollup, stale. Rolling everyone up as far beats one to come; the repair, one that came.
        players::roll_up(home, store, home.now().day(), progress).await?;
        wait::applied(home, store, progress).await?;
        Verifier { home, store, repair: true, progress }.run(None, &mut drop).await?;
        for partition in gaps.into_keys() {
            store.set_gap(store_id, partition, None).await?;
        }
    }
    Ok(counts)
}
