//! How a source is doing.

use super::Finding;
use super::backlog::{Backlog, backlog};
use crate::control::Home;
use crate::control::journal::Journal;
use crate::ops::source_offsets::Topics;
use crate::ports::{Log, Positions, Result, SourceOffsets};
use crate::route::{Feed, deleted_unread};

/// What is known of a source from its own cluster.
pub struct Reading {
    pub backlog: Backlog,
    findings: Vec<Finding>,
    topics: Topics,
    routed: Positions,
}

pub async fn read<L: Log>(home: &Home<L>, feed: &Feed<L>) -> Result<Reading> {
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
    findings.extend(log.concerns(&names, false).await?.into_iter().map(Finding::of_settings));
    let backlog = backlog(log, &home.route_group(source), &topics.extents, &routed, home.now()).await?;
    Ok(Reading { backlog, findings, topics, routed })
}

impl Reading {
    /// The journal and the store's offsets stand in for a group whose own have expired. If the store did not
    /// answer, which is a finding already, nothing is said to be lost on a guess.
    pub fn findings(mut self, source: &str, journal: &Journal, held: Option<&SourceOffsets>) -> Vec<Finding> {
        for (partition, extent) in &self.topics.extents {
            let read_before = || {
                journal.read_before(source, *self.topics.ids.get(partition.topic.as_str())?, partition.number, held?)
            };
            if let Some(offset) =
                self.routed.get(partition).copied().or_else(read_before).filter(|offset| *offset < extent.start)
            {
                let problem = deleted_unread(partition, &(offset..extent.start));
                self.findings.push(Finding { code: "records_lost", problem, action: "have the game send them again" });
            }
        }
        self.findings
    }
}
