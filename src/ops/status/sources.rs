//! How a source is doing.

use super::Finding;
use super::backlog::{Backlog, backlog};
use crate::ops::source_offsets::Topics;
use crate::pipeline::Home;
use crate::pipeline::journal::Journal;
use crate::pipeline::ports::{Log, Outcome, Positions, SourceOffsets, TopicPartition};
use crate::pipeline::route::{Feed, topic_note};

/// What is known of a source from its own cluster.
pub struct Reading {
    pub backlog: Backlog,
    findings: Vec<Finding>,
    topics: Topics,
    routed: Positions,
}

pub async fn read<L: Log>(home: &Home<L>, feed: &Feed<L>) -> Outcome<Reading> {
    let (Feed { source, log }, topics) = (feed, Topics::of(feed).await?);
    let partitions: Vec<TopicPartition> = topics.extents.keys().cloned().collect();
    let mut committed = log.committed(&home.names.route_group(source), &partitions).await?;
    committed.retain(|partition, committed| {
        committed.metadata.is_empty()
            || topics.ids.get(partition.topic.as_str()).is_some_and(|id| topic_note(*id) == committed.metadata)
    });
    let routed: Positions = committed.into_iter().map(|(partition, committed)| (partition, committed.offset)).collect();

    let mut findings = Vec::new();
    for topic in &source.topics {
        if !topic.starts_with('^') && !topics.ids.contains_key(topic) {
            findings.push(Finding {
                code: "no_topic",
                problem: format!("topic {topic} does not exist"),
                action: "run `xpledger init`",
            });
        } else if topic.starts_with('^') && log.extents(std::slice::from_ref(topic)).await?.is_empty() {
            let problem = format!("the pattern {topic} of source {} matches no topic", source.name);
            findings.push(Finding {
                code: "no_topic",
                problem,
                action: "mend the pattern, or let the Kafka user see its topics",
            });
        }
    }
    // The grants topic is among our own.
    let names: Vec<String> = topics.ids.keys().filter(|name| **name != home.names.grants).cloned().collect();
    findings.extend(log.concerns(&names, false).await?.into_iter().map(Finding::of_settings));
    Ok(Reading { backlog: backlog(log, &topics.extents, &routed, home.now()).await?, findings, topics, routed })
}

impl Reading {
    /// The journal and the store's offsets stand in for a group whose own have expired.
    pub fn findings(mut self, source: &str, journal: &Journal, held: &SourceOffsets) -> Vec<Finding> {
        for (partition, extent) in &self.topics.extents {
            let read_before =
                || journal.read_before(source, *self.topics.ids.get(partition.topic.as_str())?, partition.number, held);
            if let Some(offset) =
                self.routed.get(partition).copied().or_else(read_before).filter(|offset| *offset < extent.start)
            {
                let problem = format!(
                    "offsets {offset} to {} of {partition} were deleted before they were read",
                    extent.start - 1
                );
                self.findings.push(Finding { code: "records_lost", problem, action: "have the game send them again" });
            }
        }
        self.findings
    }
}
