//! How much of each source a store holds, and so whether the sources still have all that it lacks.

use futures::future::join_all;

use super::{loader, wait};
use crate::control::Home;
use crate::control::held::HeldOffsets;
use crate::control::journal::Journal;
use crate::ports::{
    Extents, Log, Offset, Offsets, Result, SourceOffsets, Store, TopicEpochs, TopicIds, TopicPartition,
};
use crate::route::Feed;
use crate::route::note::resume_at;
use crate::wire::journal::is_same_topic;

/// The offset of a topic that is gone: nothing more will come of it.
const ALL: Offset = Offset::MAX;

/// A source's topics as they are now.
pub struct Topics {
    pub extents: Extents,
    pub ids: TopicIds,
}

impl Topics {
    pub async fn of<L: Log>(feed: &Feed<L>) -> Result<Self> {
        let extents = feed.log.extents(&feed.source.topics).await?;
        Ok(Self { ids: feed.topic_ids(extents.keys()).await?, extents })
    }

    /// What Route has committed in these topics, without what it did in earlier ones of the same names, and
    /// without what it is about to route again after a broker's restart.
    pub async fn routed<L: Log>(&self, home: &Home<L>, feed: &Feed<L>) -> Result<Offsets> {
        self.routed_under(home, feed, &feed.epochs(home, &self.ids).await?).await
    }

    /// As [`Self::routed`]. A topic with no epoch among these has its offsets taken as they were committed.
    pub async fn routed_under<L: Log>(&self, home: &Home<L>, feed: &Feed<L>, epochs: &TopicEpochs) -> Result<Offsets> {
        let partitions: Vec<TopicPartition> = self.extents.keys().cloned().collect();
        let mut committed = feed.log.committed(&home.route_group(&feed.source), &partitions).await?;
        committed.retain(|partition, committed| {
            let name = partition.topic.as_str();
            let start = self.extents[partition].start;
            let resumed =
                self.ids.get(name).and_then(|id| resume_at(committed, name, *id, epochs.get(name).copied(), start));
            committed.offset = resumed.unwrap_or_default();
            resumed.is_some()
        });
        Ok(committed)
    }
}

/// Saves what Route has committed, once all of it is in the store. `noted` is what was saved last.
pub async fn note<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    feeds: &[Feed<L>],
    noted: &mut Option<(HeldOffsets, SourceOffsets)>,
) -> Result<()> {
    let store_id = loader(store).store_id().await?;
    let journal = Journal::copy(store).await?;
    let home = &home.following(&journal);
    let held = HeldOffsets::current(home, store, store_id).await?;
    let routed: Vec<_> = feeds.iter().map(|feed| routed(home, feed, &journal)).collect();
    // A source that is cut off keeps the offsets that it has.
    let routed = (held, join_all(routed).await.into_iter().flatten().flatten().collect());
    if noted.as_ref() == Some(&routed) {
        return Ok(());
    }
    // In this order: an owner records a gap before its checkpoint passes it.
    let applied_in = wait::applied(home, store, &|_, _| ()).await?;
    let topics = home.topic_ids().await?;
    let journal = Journal::copy(store).await?;
    if journal.gaps(&home.names, store_id, &topics).open.is_empty()
        && [applied_in, loader(store).store_id().await?] == [store_id; 2]
    {
        held.save(store, &routed.1).await?;
        *noted = Some(routed);
    }
    Ok(())
}

async fn routed<L: Log>(home: &Home<L>, feed: &Feed<L>, journal: &Journal) -> Result<SourceOffsets> {
    let topics = Topics::of(feed).await?;
    let name = &feed.source.name;
    let ids = &topics.ids;
    // An offset with no note may be of an earlier topic, which is not good enough to call it held.
    let noted = topics.routed(home, feed).await?.into_iter().filter(|(_, committed)| !committed.metadata.is_empty());
    let present = noted.filter_map(|(partition, committed)| {
        Some(((name.clone(), *ids.get(partition.topic.as_str())?, partition.number), committed.offset))
    });
    let replaced = journal
        .source_topics()
        .filter(|(source, topic, id)| *source == name && ids.get(*topic).is_some_and(|now| now != id));
    Ok(present.chain(replaced.map(|(_, _, id)| ((name.clone(), id, 0), ALL))).collect())
}

/// What a replay of these sources cannot bring to a store that holds only `held` of them.
pub fn out_of_reach(sources: &[(&str, Topics)], held: &SourceOffsets, journal: &Journal) -> Vec<String> {
    let mut lost = Vec::new();
    for (source, Topics { extents, ids }) in sources {
        for (partition, extent) in extents {
            let key = |id: &_| (source.to_string(), *id, partition.number);
            let held = ids.get(partition.topic.as_str()).and_then(|id| held.get(&key(id))).copied().unwrap_or(0);
            lost.extend(
                (held < extent.start)
                    .then(|| format!("offsets {held} to {} of {partition} have expired", extent.start - 1)),
            );
        }
    }
    for (source, topic, id) in journal.source_topics() {
        let now = sources.iter().find(|(name, _)| name == source).and_then(|(_, topics)| topics.ids.get(topic));
        let is_present = now.is_some_and(|now| is_same_topic(topic, id, *now));
        if !is_present && held.get(&(source.clone(), id, 0)) != Some(&ALL) {
            lost.push(format!(
                "source {source} once read a topic {topic} that is deleted, or no longer in the configuration"
            ));
        }
    }
    lost
}
