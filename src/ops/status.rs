//! Whether all is well, from Kafka and Cassandra alone, so that it works with no instance running.

use std::time::Duration;

use futures::future::join_all;
use serde::Serialize;

use super::dead_letters::{self, Filter};
use super::loader;
use super::wait::remaining;
use crate::ledger::Time;
use crate::pipeline::ports::{Extents, Fault, Log, Outcome, Positions, Scan, Store, TopicPartition};
use crate::pipeline::route::Feed;
use crate::pipeline::{Home, curves};

/// An owner saves a checkpoint every second, and a takeover takes less than this.
const OWNER_GONE: Duration = Duration::from_secs(15);
const TOO_FAR_BEHIND: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Serialize)]
pub struct Status {
    pub ok: bool,
    pub findings: Vec<Finding>,
    pub curve_version: Option<u32>,
    pub open_dead_letters: Option<usize>,
    pub apply: Option<ApplyStatus>,
    pub sources: Vec<SourceStatus>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub problem: String,
    pub action: &'static str,
}

#[derive(Debug, Default, Serialize)]
pub struct SourceStatus {
    pub name: String,
    pub reachable: bool,
    #[serde(flatten)]
    pub backlog: Backlog,
    pub last_heard: Option<Time>,
    /// From event time to arrival, for the last event.
    pub lateness_seconds: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct ApplyStatus {
    pub partitions: usize,
    pub partitions_owned: usize,
    #[serde(flatten)]
    pub backlog: Backlog,
    /// Committed records that are not yet back in the store.
    pub recovery_due: i64,
    pub replay_due: bool,
    pub curve_walk_due: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Backlog {
    pub lag: i64,
    /// How long the oldest record has been waiting.
    pub behind_seconds: f64,
}

impl Status {
    fn find(&mut self, code: &'static str, problem: String, action: &'static str) {
        if !self.findings.iter().any(|finding| finding.problem == problem) {
            self.findings.push(Finding { code, problem, action });
        }
    }

    /// A server that fails is one more finding, and the rest is still reported.
    fn or_find<T>(&mut self, outcome: Outcome<T>) -> Option<T> {
        outcome.map_err(|fault| self.find("unavailable", fault.to_string(), "bring it back; input waits in Kafka")).ok()
    }

    fn check_backlog(&mut self, what: &str, backlog: Backlog) {
        if backlog.behind_seconds > TOO_FAR_BEHIND.as_secs_f64() {
            let problem = format!("{what} is {} records and {:.0} s behind", backlog.lag, backlog.behind_seconds);
            self.find("behind", problem, "see whether the lag falls; if not, read the instances' logs");
        }
    }
}

pub async fn status<L: Log, S: Store>(home: &Home<L>, store: Outcome<S>, feeds: &[Feed<L>]) -> Status {
    let mut status = Status::default();
    let sources: Vec<_> = feeds.iter().map(|feed| source(home, feed)).collect();
    let all = Filter::default();
    let (sources, curves, letters) =
        futures::join!(join_all(sources), curves::read(home), dead_letters::count(home, &all));
    let kafka_answers = curves.is_ok();
    status.curve_version = status.or_find(curves).and_then(|curves| Some(curves.current()?.version));
    status.open_dead_letters = if kafka_answers { status.or_find(letters) } else { None };

    let mut heard = Default::default();
    if let Some(store) = status.or_find(store) {
        heard = status.or_find(store.last_events().await).unwrap_or_default();
        if kafka_answers {
            let applying = apply(home, &store, status.curve_version).await;
            status.apply = status.or_find(applying);
        }
    }
    judge_apply(&mut status);

    for (feed, reading) in feeds.iter().zip(sources) {
        let name = feed.source.name.clone();
        let mut source = SourceStatus { name: name.clone(), reachable: reading.is_ok(), ..SourceStatus::default() };
        if let Some(heard) = heard.get(&name) {
            source.last_heard = Some(heard.arrived_at);
            source.lateness_seconds = Some(heard.arrived_at.since(heard.event_time).as_secs_f64());
        }
        match reading {
            Ok((backlog, problems)) => {
                source.backlog = backlog;
                status.check_backlog(&format!("source {name}"), backlog);
                status.findings.extend(problems);
            }
            Err(fault) => {
                let action = "restore the link before the source's retention runs out; late matches count in full";
                status.find("source_unreachable", format!("source {name}: {fault}"), action);
            }
        }
        status.sources.push(source);
    }
    if let Some(count @ 1..) = status.open_dead_letters {
        status.find(
            "dead_letters",
            format!("open dead letters: {count}"),
            "run `dead-letters list`, then retry or dismiss them",
        );
    }
    status.ok = status.findings.is_empty();
    status
}

fn judge_apply(status: &mut Status) {
    let Some(ApplyStatus { partitions, partitions_owned, backlog, recovery_due, replay_due, .. }) = status.apply else {
        return;
    };
    if partitions_owned < partitions {
        let problem = format!("no instance is applying {} of {partitions} partitions", partitions - partitions_owned);
        status.find("no_owner", problem, "start `xpledger run`, or read its log");
    }
    if recovery_due > 0 {
        let problem = format!("{recovery_due} records are not yet back in Cassandra, so totals read low");
        status.find("recovering", problem, "wait: running instances refill it");
    }
    if replay_due {
        let problem = "retention deleted by-player records that Cassandra lacks".to_owned();
        status.find("replay_due", problem, "run `xpledger replay`, with no filter");
    }
    status.check_backlog("Apply", backlog);
}

async fn positions<L: Log>(log: &L, group: &str, extents: &Extents) -> Outcome<Positions> {
    let partitions: Vec<TopicPartition> = extents.keys().cloned().collect();
    Ok(log
        .committed(group, &partitions)
        .await?
        .into_iter()
        .map(|(partition, committed)| (partition, committed.offset))
        .collect())
}

async fn source<L: Log>(home: &Home<L>, feed: &Feed<L>) -> Outcome<(Backlog, Vec<Finding>)> {
    let extents = feed.log.extents(&feed.source.topics).await?;
    let routed = positions(&feed.log, &home.names.route_group(&feed.source), &extents).await?;
    let mut findings = Vec::new();
    for topic in feed.source.topics.iter().filter(|topic| !topic.starts_with('^')) {
        if !extents.keys().any(|partition| partition.topic == *topic) {
            findings.push(Finding {
                code: "no_topic",
                problem: format!("topic {topic} does not exist"),
                action: "run `xpledger init`",
            });
        }
    }
    for (partition, extent) in &extents {
        if let Some(offset) = routed.get(partition).filter(|offset| **offset < extent.start) {
            let problem =
                format!("offsets {offset} to {} of {partition} were deleted before they were read", extent.start - 1);
            findings.push(Finding { code: "records_lost", problem, action: "have the game send them again" });
        }
    }
    Ok((backlog(&feed.log, &extents, &routed, home.now()).await?, findings))
}

async fn apply<L: Log, S: Store>(home: &Home<L>, store: &S, curve_version: Option<u32>) -> Outcome<ApplyStatus> {
    let store_id = loader(store).store_id().await?;
    let extents = home.extents(&home.names.by_player).await?;
    let committed = positions(&home.log, &home.names.apply_group(), &extents).await?;
    let checkpoints = store.checkpoints(store_id).await?;
    let checkpoint = |partition: &TopicPartition| checkpoints.get(&partition.number).copied().unwrap_or_default();
    let to_refill = |(partition, committed): (&TopicPartition, &i64)| {
        checkpoints
            .get(&partition.number)
            .map_or(*committed, |checkpoint| (checkpoint.refill_to - checkpoint.input).max(0))
    };
    let cut = extents.iter().any(|(partition, extent)| checkpoint(partition).input < extent.start);
    Ok(ApplyStatus {
        partitions: extents.len(),
        partitions_owned: extents
            .keys()
            .filter(|partition| home.now().since(checkpoint(partition).saved_at) < OWNER_GONE)
            .count(),
        backlog: backlog(&home.log, &extents, &committed, home.now()).await?,
        recovery_due: committed.iter().map(to_refill).sum(),
        replay_due: cut || !store.gaps(store_id).await?.is_empty(),
        curve_walk_due: extents.keys().any(|partition| Some(checkpoint(partition).curve_walked) != curve_version),
    })
}

/// What lies past the positions. Transaction markers alone are no backlog.
async fn backlog<L: Log>(log: &L, extents: &Extents, positions: &Positions, now: Time) -> Outcome<Backlog> {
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
