//! How a source is doing.

use super::Finding;
use super::backlog::{Backlog, backlog};
use crate::pipeline::Home;
use crate::pipeline::ports::{Log, Outcome, Positions, TopicPartition};
use crate::pipeline::route::Feed;

pub async fn source<L: Log>(home: &Home<L>, feed: &Feed<L>) -> Outcome<(Backlog, Vec<Finding>)> {
    let extents = feed.log.extents(&feed.source.topics).await?;
    let partitions: Vec<TopicPartition> = extents.keys().cloned().collect();
    let committed = feed.log.committed(&home.names.route_group(&feed.source), &partitions).await?;
    let routed: Positions = committed.into_iter().map(|(partition, committed)| (partition, committed.offset)).collect();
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
