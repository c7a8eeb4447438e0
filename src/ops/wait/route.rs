//! Waiting for Route.

use super::countdown::{Countdown, remaining};
use crate::control::{Home, journal};
use crate::ops::OnProgress;
use crate::ops::source_offsets::Topics;
use crate::ports::{Log, Result};
use crate::route::Feed;

/// Returns once everything now in the source has been routed.
pub async fn routed<L: Log>(home: &Home<L>, feed: &Feed<L>, progress: OnProgress<'_>) -> Result<()> {
    let home = &journal::current(home).await?;
    let topics = Topics::of(feed).await?;
    let mut countdown = Countdown::new("routing", "records", progress);
    loop {
        let routed = topics.routed(home, feed).await?;
        if countdown.done(remaining(&topics.extents, |partition| Some(routed.get(partition)?.offset)), 0).await? {
            return Ok(());
        }
    }
}
