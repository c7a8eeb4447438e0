//! Telling work that is slow from work that nobody is doing.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::ops::OnProgress;
use crate::ports::{Extents, Fault, Offset, TopicPartition};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Twice what the handover of a partition may take.
const NOBODY_THERE: Duration = Duration::from_secs(30);

/// Nobody is doing the work, and this says why.
#[derive(Debug)]
pub struct Stuck(pub String);

impl From<Stuck> for Fault {
    fn from(Stuck(why): Stuck) -> Self {
        Self::Fatal(why)
    }
}

/// How many offsets of these extents lie at or past their positions.
pub fn remaining(extents: &Extents, position: impl Fn(&TopicPartition) -> Option<Offset>) -> i64 {
    extents.iter().map(|(partition, extent)| (extent.end - position(partition).unwrap_or(extent.start)).max(0)).sum()
}

pub(super) struct Countdown<'a> {
    doing: &'static str,
    what: &'static str,
    progress: OnProgress<'a>,
    most: i64,
    last: (i64, i64),
    changed_at: Instant,
}

impl<'a> Countdown<'a> {
    /// `doing` is such as "routing", and `what` such as "records".
    pub fn new(doing: &'static str, what: &'static str, progress: OnProgress<'a>) -> Self {
        Self { doing, what, progress, most: 1, last: (0, 0), changed_at: Instant::now() }
    }

    /// If work remains, it pauses until the next look. `sign_of_life` is any number that changes while an instance is
    /// busy with something else.
    pub async fn done(&mut self, remaining: i64, sign_of_life: i64) -> Result<bool, Stuck> {
        if remaining == 0 {
            return Ok(true);
        }
        if self.last != (remaining, sign_of_life) {
            self.last = (remaining, sign_of_life);
            self.changed_at = Instant::now();
        } else if self.changed_at.elapsed() > NOBODY_THERE {
            let Self { doing, what, .. } = self;
            return Err(Stuck(format!("no instance is {doing}; {remaining} {what} wait in Kafka until one runs")));
        }
        self.most = self.most.max(remaining);
        (self.progress)(self.doing, 1.0 - remaining as f64 / self.most as f64);
        sleep(LOOK_EVERY).await;
        Ok(false)
    }
}
