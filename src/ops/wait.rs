//! Waiting for the running instances to get through what has been sent.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{OnProgress, loader};
use crate::pipeline::Home;
use crate::pipeline::ports::{Extents, Fault, Log, Offset, Outcome, Store, TopicPartition};
use crate::pipeline::retry::Patience;
use crate::pipeline::route::Feed;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Twice what a takeover may take.
const NOBODY_THERE: Duration = Duration::from_secs(30);

/// Returns once everything now in the by-player topic is applied and announced.
pub async fn applied<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Outcome<()> {
    let ends = home.extents(&home.names.by_player).await?;
    let mut watch = Watch::new("applying", progress);
    loop {
        let id = loader(store).store_id().await?;
        let checkpoints = Patience::Brief.retry(|| store.checkpoints(id)).await?;
        let checkpoint = |partition: &TopicPartition| checkpoints.get(&partition.number).copied().unwrap_or_default();
        let behind = ends.iter().filter(|(partition, extent)| checkpoint(partition).input < extent.end);
        // An owner that is busy with something else still saves checkpoints.
        let sign_of_life = behind.map(|(partition, _)| checkpoint(partition).saved_at.millis()).max().unwrap_or(0);
        if watch.done(remaining(&ends, |partition| Some(checkpoint(partition).input)), sign_of_life).await? {
            return Ok(());
        }
    }
}

/// Returns once everything now in the source has been routed.
pub async fn routed<L: Log>(home: &Home<L>, feed: &Feed<L>, progress: OnProgress<'_>) -> Outcome<()> {
    let ends = feed.log.extents(&feed.source.topics).await?;
    let partitions: Vec<TopicPartition> = ends.keys().cloned().collect();
    let mut watch = Watch::new("routing", progress);
    loop {
        let committed = feed.log.committed(&home.names.route_group(&feed.source), &partitions).await?;
        if watch.done(remaining(&ends, |partition| Some(committed.get(partition)?.offset)), 0).await? {
            return Ok(());
        }
    }
}

/// How many offsets of these extents lie at or past their positions.
pub fn remaining(extents: &Extents, position: impl Fn(&TopicPartition) -> Option<Offset>) -> i64 {
    extents.iter().map(|(partition, extent)| (extent.end - position(partition).unwrap_or(extent.start)).max(0)).sum()
}

struct Watch<'a> {
    doing: &'static str,
    progress: OnProgress<'a>,
    most: i64,
    last: (i64, i64),
    changed_at: Instant,
}

impl<'a> Watch<'a> {
    fn new(doing: &'static str, progress: OnProgress<'a>) -> Self {
        Self { doing, progress, most: 1, last: (0, 0), changed_at: Instant::now() }
    }

    async fn done(&mut self, remaining: i64, sign_of_life: i64) -> Outcome<bool> {
        if remaining == 0 {
            return Ok(true);
        }
        if self.last != (remaining, sign_of_life) {
            (self.last, self.changed_at) = ((remaining, sign_of_life), Instant::now());
        } else if self.changed_at.elapsed() > NOBODY_THERE {
            let doing = self.doing;
            return Err(Fault::Fatal(format!(
                "no instance is {doing}; {remaining} records wait in Kafka for `xpledger run`"
            )));
        }
        self.most = self.most.max(remaining);
        (self.progress)(self.doing, 1.0 - remaining as f64 / self.most as f64);
        sleep(LOOK_EVERY).await;
        Ok(false)
    }
}
