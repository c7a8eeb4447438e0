//! Waiting for the running instances to get through what has been sent.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::source_offsets::Topics;
use super::{OnProgress, loader};
use crate::apply::recover::survey;
use crate::control::journal::Journal;
use crate::control::{Home, journal};
use crate::ledger::StoreId;
use crate::ports::{Extents, Fault, Incarnation, Interruption, Log, Offset, Result, StateName, Store, TopicPartition};
use crate::retry::RetryPolicy;
use crate::route::Feed;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const LOOKS_FOR_EACH_AT_TOPICS: usize = 10;
/// Twice what a takeover may take.
const NOBODY_THERE: Duration = Duration::from_secs(30);

/// Nobody is doing the work, and this says why.
#[derive(Debug)]
pub struct Stuck(pub String);

impl From<Stuck> for Fault {
    fn from(Stuck(why): Stuck) -> Self {
        Self::Fatal(why)
    }
}

/// Returns once everything now in the by-player topic is applied and committed, and says in which store.
pub async fn applied<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<StoreId> {
    Ok(applied_or_stuck(home, store, progress).await??)
}

pub async fn applied_or_stuck<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    progress: OnProgress<'_>,
) -> Result<Result<StoreId, Stuck>> {
    // After a repartition, an owner may have sent a record on to another, past the end that was waited for.
    let mut count_before = None;
    loop {
        let applied = owners(home, store, Until::Applied, progress).await?;
        let current = following(home, store).await?;
        if applied.is_err() || !current.past.repartitioned || count_before == Some(current.partitions) {
            return Ok(applied);
        }
        count_before = Some(current.partitions);
    }
}

async fn following<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Home<L>> {
    Ok(home.following(&RetryPolicy::BRIEF.retry(|| Journal::copy(store)).await?))
}

/// A store that was whole when a reading of it began.
#[derive(Clone, Copy, Debug)]
pub struct WholeStore {
    pub id: StoreId,
    incarnation: Incarnation,
}

/// Returns once the totals hold every grant sent so far, and all else that has been routed.
pub async fn whole_totals<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    grants: &Feed<L>,
    progress: OnProgress<'_>,
) -> Result<WholeStore> {
    let incarnation = RetryPolicy::BRIEF.retry(|| home.incarnation(store)).await?;
    routed(home, grants, progress).await?;
    still_whole(home, store, WholeStore { id: applied(home, store, progress).await?, incarnation }).await
}

/// Fails unless the store holds all that was ever applied: a grant worked out from less would be wrong for good.
pub async fn whole_store<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<WholeStore> {
    let survey = survey(home, store).await?;
    survey.journal.check_store(survey.store_id)?;
    if survey.to_refill() > 0 || !survey.rewound.is_empty() || !survey.gaps().open.is_empty() {
        return Err(Fault::Fatal("the totals are incomplete, so run status and do what it says".into()));
    }
    Ok(WholeStore { id: survey.store_id, incarnation: survey.incarnation })
}

/// Call it after reading from a whole store, which may have been replaced or have lost its last writes meanwhile.
pub async fn still_whole<L: Log, S: Store>(home: &Home<L>, store: &S, read_from: WholeStore) -> Result<WholeStore> {
    let now = whole_store(home, store).await?;
    if now.id != read_from.id {
        return Err(Fault::Interrupted(Interruption::StoreChanged));
    }
    if now.incarnation.has_restarted_since(&read_from.incarnation) {
        return Err(Fault::Interrupted(Interruption::ServerRestarted));
    }
    Ok(now)
}

/// Returns once every partition has had an owner, which has recorded its gaps.
pub async fn recovered<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<StoreId> {
    Ok(owners(home, store, Until::Recovered, progress).await??)
}

/// Returns once every partition's marks have caught up with its level-ups.
pub async fn marked<L: Log, S: Store>(home: &Home<L>, store: &S, progress: OnProgress<'_>) -> Result<StoreId> {
    Ok(owners(home, store, Until::Marked, progress).await??)
}

/// Returns once what this closing of gaps has set free is announced.
pub async fn walked<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    closing: Uuid,
    progress: OnProgress<'_>,
) -> Result<StoreId> {
    Ok(owners(home, store, Until::Walked(closing), progress).await??)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    Applied,
    Recovered,
    Marked,
    Walked(Uuid),
}

async fn owners<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    until: Until,
    progress: OnProgress<'_>,
) -> Result<Result<StoreId, Stuck>> {
    let mut countdown = match until {
        Until::Applied => Countdown::new("applying", "records", progress),
        Until::Recovered | Until::Marked => Countdown::new("applying", "partitions", progress),
        Until::Walked(_) => Countdown::new("announcing", "partitions", progress),
    };
    let home = &following(home, store).await?;
    let topics = || RetryPolicy::BRIEF.retry(|| home.topic_ids());
    let epoch = RetryPolicy::BRIEF.retry(|| home.epoch()).await?;
    let known = topics().await?;
    let ends = home.extents(&home.names.by_player).await?;
    let pair = (known[&home.names.by_player], known[&home.names.level_up]);
    for look in 1.. {
        let id = loader(store).store_id().await?;
        let mut checkpoints = RetryPolicy::BRIEF.retry(|| store.checkpoints(id)).await?;
        checkpoints.retain(|_, checkpoint| checkpoint.topics.is_none_or(|topics| topics == pair));
        let incarnation = RetryPolicy::BRIEF.retry(|| home.incarnation(store)).await?;
        if incarnation.kafka != epoch {
            // What is waited for may be lost.
            return Err(Fault::Interrupted(Interruption::ServerRestarted));
        }
        for checkpoint in checkpoints.values_mut() {
            if checkpoint.incarnation.is_some_and(|saved| incarnation.has_restarted_since(&saved)) {
                checkpoint.rewind();
            }
        }
        let mut remaining = 0;
        let mut sign_of_life = 0;
        let mut held_by = None;
        for (partition, extent) in ends.iter().filter(|(partition, _)| partition.number < home.partitions as i32) {
            let checkpoint = checkpoints.remove(&partition.number).unwrap_or_default();
            let left = match until {
                Until::Applied => (extent.end - checkpoint.input).max(0),
                Until::Recovered => checkpoint.report.is_none().into(),
                Until::Marked => checkpoint.state().is_none_or(|state| state == StateName::Recovering).into(),
                Until::Walked(closing) => (!checkpoint.closings_walked.contains(&closing)).into(),
            };
            remaining += left;
            match checkpoint.report {
                _ if left == 0 => {}
                Some(report) if report.state == StateName::Blocked => {
                    held_by = Some(format!("{partition} is blocked: {}", report.cause))
                }
                // Neither of these will ever walk, however long it runs.
                Some(report) if report.state == StateName::Gapped && until != Until::Applied => {
                    held_by = Some(format!("{partition} has another gap: run status"));
                }
                // An owner that is busy with something else still saves checkpoints.
                _ => sign_of_life += checkpoint.saved_at.millis() + checkpoint.level_up,
            }
        }
        match countdown.done(remaining, sign_of_life).await {
            Ok(true) => return Ok(Ok(id)),
            Ok(false) => {}
            Err(stuck) => return Ok(Err(held_by.map_or(stuck, Stuck))),
        }
        if look % LOOKS_FOR_EACH_AT_TOPICS == 0 && topics().await? != known {
            break;
        }
    }
    Err(Fault::Fatal("one of our topics was deleted and made again meanwhile: run status".into()))
}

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

/// How many offsets of these extents lie at or past their positions.
pub fn remaining(extents: &Extents, position: impl Fn(&TopicPartition) -> Option<Offset>) -> i64 {
    extents.iter().map(|(partition, extent)| (extent.end - position(partition).unwrap_or(extent.start)).max(0)).sum()
}

struct Countdown<'a> {
    doing: &'static str,
    what: &'static str,
    progress: OnProgress<'a>,
    most: i64,
    last: (i64, i64),
    changed_at: Instant,
}

impl<'a> Countdown<'a> {
    fn new(doing: &'static str, what: &'static str, progress: OnProgress<'a>) -> Self {
        Self { doing, what, progress, most: 1, last: (0, 0), changed_at: Instant::now() }
    }

    async fn done(&mut self, remaining: i64, sign_of_life: i64) -> Result<bool, Stuck> {
        if remaining == 0 {
            return Ok(true);
        }
        if self.last != (remaining, sign_of_life) {
            self.last = (remaining, sign_of_life);
            self.changed_at = Instant::now();
        } else if self.changed_at.elapsed() > NOBODY_THERE {
            let Self { doing, what, .. } = self;
            return Err(Stuck(format!("no instance is {doing}; {remaining} {what} wait in Kafka for `xpledger run`")));
        }
        self.most = self.most.max(remaining);
        (self.progress)(self.doing, 1.0 - remaining as f64 / self.most as f64);
        sleep(LOOK_EVERY).await;
        Ok(false)
    }
}
