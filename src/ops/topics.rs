//! Creating topics, and adding partitions to them.

use super::source_offsets::Topics;
use crate::control::Home;
use crate::ports::{Fault, Log, Result, Server, TopicKind};
use crate::retry::RetryPolicy;
use crate::route::Feed;

pub(super) struct SourceSetUp {
    pub created: Vec<String>,
    /// What is wrong with its topics.
    pub concerns: Vec<String>,
    /// Route has committed some of it.
    pub is_routed: bool,
}

pub(super) async fn set_up_source<L: Log>(home: &Home<L>, feed: &Feed<L>) -> Result<SourceSetUp> {
    let named = Vec::from_iter(feed.source.named_topics().map(|topic| (topic, home.partitions)));
    let created = create(&feed.log, &named, TopicKind::Source).await?;
    let topics = Topics::of(feed).await?;
    let has_records = topics.extents.values().any(|extent| extent.end > 0);
    let is_routed = has_records && topics.routed(home, feed).await?.values().any(|committed| committed.offset > 0);
    let mut concerns = feed.log.concerns(&Vec::from_iter(topics.ids.into_keys()), TopicKind::Source).await?;
    concerns.extend(feed.idle_patterns().await?);
    Ok(SourceSetUp { created, concerns, is_routed })
}

pub(super) async fn create_ours<L: Log>(home: &Home<L>) -> Result<Vec<String>> {
    let all = home.names.topics(home.partitions).into_iter();
    let (compacted, others): (Vec<_>, Vec<_>) = all.partition(|(name, _)| *name == home.names.progress);
    let mut created = RetryPolicy::BRIEF.retry(|| create(&home.log, &others, TopicKind::Ours)).await?;
    created.extend(RetryPolicy::BRIEF.retry(|| create(&home.log, &compacted, TopicKind::Compacted)).await?);
    Ok(created)
}

/// Gives the topics that are split by owner this many partitions.
pub(super) async fn grow<L: Log>(home: &Home<L>, partitions: u32) -> Result<()> {
    for topic in &home.names.split_by_owner() {
        home.log.grow_topic(topic, partitions).await?;
        wait_for_leaders(&home.log, topic, partitions).await?;
    }
    Ok(())
}

async fn create<L: Log>(log: &L, topics: &[(&str, u32)], kind: TopicKind) -> Result<Vec<String>> {
    let created = log.create_topics(topics, kind).await?;
    for (topic, _) in topics {
        wait_for_leaders(log, topic, 1).await?;
    }
    Ok(created)
}

/// A thousand partitions have leaders a good while after they exist.
async fn wait_for_leaders<L: Log>(log: &L, topic: &str, at_least: u32) -> Result<()> {
    const LEADERS_WITHIN: RetryPolicy = RetryPolicy::For(std::time::Duration::from_secs(120));
    let has_leaders = || async move {
        let is_there = log.extents(&[topic.to_owned()]).await?.len() >= at_least as usize;
        is_there
            .then_some(())
            .ok_or_else(|| Fault::Unavailable(Server::Kafka, format!("topic {topic} has not appeared")))
    };
    LEADERS_WITHIN.retry(has_leaders).await
}
