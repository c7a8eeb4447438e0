//! How much is waiting in a topic, and for how long.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use super::findings::Findings;
use crate::ops::wait::remaining;
use crate::ports::{Chunk, Extents, Fault, Log, Positions, Result, Scan, Server, TopicPartition};
use crate::primitives::Time;

pub const TOO_FAR_BEHIND: Duration = Duration::from_secs(60);
/// Longer than one fetch from a distant cluster may take.
const READ_WITHIN: Duration = Duration::from_secs(20);
/// A record that is stamped further ahead than this comes from a wrong clock, so its stamp says nothing of its age.
const CLOCKS_DIFFER: Duration = Duration::from_secs(5);
/// How long such records are watched. A reader that keeps up commits within a second.
const WATCH: Duration = Duration::from_secs(10);
const WATCH_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Backlog {
    pub lag: i64,
    /// How long the oldest record has been waiting.
    pub behind_seconds: f64,
    /// Where a producer's open transaction starts, if it has kept readers waiting for longest.
    pub open_transaction: Option<String>,
    /// Records that are stamped ahead of the clock have stayed unread, and `behind_seconds` is only the least that
    /// they have waited.
    #[serde(skip)]
    pub age_is_unknown: bool,
}

impl Backlog {
    /// `what` names the reader.
    pub fn check(&self, what: &str, findings: &mut Findings) {
        let Backlog { lag, behind_seconds, age_is_unknown, .. } = *self;
        if age_is_unknown || behind_seconds > TOO_FAR_BEHIND.as_secs_f64() {
            let problem = if age_is_unknown {
                format!(
                    "{what} is {lag} records and at least {behind_seconds:.0} s behind (their writer's clock is ahead)"
                )
            } else {
                format!("{what} is {lag} records and {behind_seconds:.0} s behind")
            };
            match &self.open_transaction {
                Some(start) => {
                    let action =
                        "have its producer commit or abort; `kafka-transactions.sh describe-producers` names it";
                    findings.add(
                        "open_transaction",
                        format!("{problem}, because a transaction is open at {start}"),
                        action,
                    );
                }
                None => findings.add("behind", problem, "see whether the lag falls; if not, read the instances' logs"),
            }
        }
    }
}

/// What lies past the positions of a consumer group. Transaction markers alone are no backlog. It fails if Kafka does
/// not show the first records.
pub async fn backlog<L: Log>(
    log: &L,
    group: &str,
    extents: &Extents,
    positions: &Positions,
    now: Time,
) -> Result<Backlog> {
    let mut unread = extents.clone();
    for (partition, extent) in &mut unread {
        extent.start = extent.start.max(positions.get(partition).copied().unwrap_or(0));
    }
    let lag = remaining(&unread, |_| None);
    let open = log.open_transactions(&unread).await?;
    // Only what can be read now. The rest of a partition with an open transaction is as old as that is.
    for (partition, offset, _) in &open {
        unread.entry(partition.clone()).and_modify(|extent| extent.end = *offset);
    }
    let too_slow = |_| {
        let problem =
            format!("{lag} records wait, and Kafka took over {} s to show how old they are", READ_WITHIN.as_secs());
        Fault::Unavailable(Server::Kafka, problem)
    };
    let Stamps { oldest, mut ahead } =
        timeout(READ_WITHIN, first_stamps(log, unread, now)).await.map_err(too_slow)??;
    ahead.extend(open.iter().filter(|(.., since)| is_ahead(*since, now)).map(|(partition, ..)| partition.clone()));
    // A transaction is named only if it has kept readers waiting for longer than any readable record has waited.
    let open = open.into_iter().min_by_key(|(.., since)| *since);
    let open = open.filter(|(.., since)| oldest.is_none_or(|oldest| *since <= oldest));
    let Some(oldest) = open.as_ref().map(|(.., since)| *since).or(oldest) else { return Ok(Backlog::default()) };

    let age = now.since(oldest);
    let age_is_unknown = age <= TOO_FAR_BEHIND && !are_read_soon(log, group, ahead, extents).await?;
    Ok(Backlog {
        lag,
        behind_seconds: if age_is_unknown { age + WATCH } else { age }.as_secs_f64(),
        open_transaction: open.map(|(partition, offset, _)| format!("offset {offset} of {partition}")),
        age_is_unknown,
    })
}

#[derive(Default)]
struct Stamps {
    oldest: Option<Time>,
    /// The partitions that showed a record from a clock that is ahead.
    ahead: BTreeSet<TopicPartition>,
}

/// A chunk may lack the one partition that is stuck, so this reads until each has shown a record. It stops early
/// at one that is old enough for a finding, because the start of every partition of a long backlog is much to read.
async fn first_stamps<L: Log>(log: &L, mut unseen: Extents, now: Time) -> Result<Stamps> {
    unseen.retain(|_, extent| !extent.is_empty());
    let mut scan = log.scan(&unseen)?;
    let mut stamps = Stamps::default();
    while !unseen.is_empty() && stamps.oldest.is_none_or(|oldest| now.since(oldest) <= TOO_FAR_BEHIND) {
        let Some(Chunk { records, positions, .. }) = scan.next().await? else { break };
        stamps.oldest = records.iter().map(|record| record.stamped_at).chain(stamps.oldest).min();
        for record in records {
            unseen.remove(&record.partition);
            if is_ahead(record.stamped_at, now) {
                stamps.ahead.insert(record.partition);
            }
        }
        unseen.retain(|partition, extent| positions.get(partition).is_none_or(|reached| *reached < extent.end));
    }
    Ok(stamps)
}

fn is_ahead(stamp: Time, now: Time) -> bool {
    stamp.since(now) > CLOCKS_DIFFER
}

/// Whether the group gets to the present ends of these partitions while it is watched.
async fn are_read_soon<L: Log>(
    log: &L,
    group: &str,
    partitions: BTreeSet<TopicPartition>,
    extents: &Extents,
) -> Result<bool> {
    let deadline = Instant::now() + WATCH;
    let mut waiting = Vec::from_iter(partitions);
    while !waiting.is_empty() && Instant::now() < deadline {
        sleep(WATCH_EVERY).await;
        let committed = log.committed(group, &waiting).await?;
        waiting.retain(|partition| {
            committed.get(partition).map(|its| its.offset) < extents.get(partition).map(|extent| extent.end)
        });
    }
    Ok(waiting.is_empty())
}
