//! How a source is doing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::backlog::{Backlog, backlog};
use super::findings::{Finding, Findings};
use crate::control::Home;
use crate::control::journal::Journal;
use crate::ops::source_offsets::Topics;
use crate::ops::traffic::{RecentTraffic, has_gone_quiet};
use crate::ops::words::span;
use crate::ports::{LastEvent, Log, Positions, Result, SourceOffsets, TopicKind};
use crate::primitives::Time;
use crate::route::{Feed, deleted_unread};
use crate::wire::input::Source;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct SourceStatus {
    pub name: String,
    pub reachable: bool,
    #[serde(flatten)]
    pub backlog: Backlog,
    pub last_heard: Option<Time>,
    /// From event time to arrival, for the last event.
    pub lateness_seconds: Option<f64>,
    /// It can be reached, and has sent nothing for much longer than is usual for it.
    pub quiet: bool,
}

/// What the home knows of the sources.
#[derive(Default)]
pub struct SourceRecords {
    pub journal: Journal,
    /// By source.
    pub last_events: BTreeMap<String, LastEvent>,
    /// How much of each source the store holds. `None` if the store did not answer.
    pub held: Option<SourceOffsets>,
}

/// What is known of a source from its own cluster.
pub struct SourceView {
    pub backlog: Backlog,
    findings: Vec<Finding>,
    topics: Topics,
    routed: Positions,
}

pub async fn read<L: Log>(home: &Home<L>, feed: &Feed<L>) -> Result<SourceView> {
    let Feed { source, log } = feed;
    let topics = Topics::of(feed).await?;
    // If the home does not answer, that is a finding of its own, and this source may be well.
    let epochs = feed.epochs(home, &topics.ids).await.unwrap_or_default();
    let committed = topics.routed_under(home, feed, &epochs).await?;
    let routed: Positions = committed.into_iter().map(|(partition, committed)| (partition, committed.offset)).collect();

    let no_topic = |problem: String, action: &'static str| Finding { code: "no_topic", problem, action };
    let missing = source.named_topics().filter(|topic| !topics.ids.contains_key(*topic));
    let mut findings: Vec<Finding> =
        missing.map(|topic| no_topic(format!("topic {topic} does not exist"), "run `xpledger init`")).collect();
    for problem in feed.idle_patterns().await? {
        findings.push(no_topic(problem, "mend the pattern, or let the Kafka user see its topics"));
    }
    // The grants topic is among our own.
    let names: Vec<String> = topics.ids.keys().filter(|name| **name != home.names.grants).cloned().collect();
    findings.extend(log.concerns(&names, TopicKind::Source).await?.into_iter().map(Finding::of_settings));
    let backlog = backlog(log, &home.route_group(source), &topics.extents, &routed, home.now()).await?;
    Ok(SourceView { backlog, findings, topics, routed })
}

/// It goes by what has been applied, so call it only while Apply keeps up.
pub fn check_for_silence(source: &mut SourceStatus, traffic: &RecentTraffic, now: Time, findings: &mut Findings) {
    let Some((periods, last_heard)) = traffic.sources.get(&source.name).zip(source.last_heard) else { return };
    let sends_matches = source.name != Source::GRANTS && source.reachable && source.backlog.lag == 0;
    source.quiet = sends_matches && has_gone_quiet(periods, last_heard, now);
    if source.quiet {
        let silence = span(now.since(last_heard).as_secs_f64());
        let problem = format!("source {} was busy, and has sent nothing for {silence}", source.name);
        findings.add("source_quiet", problem, "check its game servers, and whatever mirrors its topics");
    }
}

pub fn check(name: &str, seen: Result<SourceView>, known: &SourceRecords, findings: &mut Findings) -> SourceStatus {
    let mut source = SourceStatus { name: name.to_owned(), reachable: seen.is_ok(), ..SourceStatus::default() };
    if let Some(last) = known.last_events.get(name) {
        source.last_heard = Some(last.arrived_at);
        source.lateness_seconds = Some(last.arrived_at.since(last.event_time).as_secs_f64());
    }
    match seen {
        Ok(mut seen) => {
            seen.backlog.check(&format!("source {name}"), findings);
            findings.0.append(&mut seen.findings);
            check_for_lost_records(name, &seen, known, findings);
            source.backlog = seen.backlog;
        }
        Err(fault) => {
            let action = "restore the link before the source's retention runs out; late matches count in full";
            findings.add("source_unreachable", format!("source {name}: {fault}"), action);
        }
    }
    source
}

/// If the group's offsets have expired, the journal and the store say how far the source was read. If the store did
/// not answer, which is a finding already, nothing is said to be lost on a guess.
fn check_for_lost_records(name: &str, seen: &SourceView, known: &SourceRecords, findings: &mut Findings) {
    for (partition, extent) in &seen.topics.extents {
        let by_the_store = || {
            let topic = *seen.topics.ids.get(partition.topic.as_str())?;
            known.journal.read_before(name, topic, partition.number, known.held.as_ref()?)
        };
        if let Some(read_before) = seen.routed.get(partition).copied().or_else(by_the_store)
            && read_before < extent.start
        {
            let problem = deleted_unread(partition, &(read_before..extent.start));
            findings.0.push(Finding { code: "records_lost", problem, action: "have the game send them again" });
        }
    }
}
