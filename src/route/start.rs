//! Where Route starts in a source's partitions, and what was deleted before it got there.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use tokio::time::timeout;

use super::note::{Note, Routed, resume_at};
use super::{Feed, Route, Start};
use crate::control::durable::is_lost;
use crate::control::journal::Journal;
use crate::control::{held, journal, letters};
use crate::ports::{Log, Offset, Result, SourceOffsets, Store, TopicEpochs, TopicIds, TopicPartition};
use crate::retry::RetryPolicy;
use crate::telemetry;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::input::Source;
use crate::wire::journal::TopicId;
use crate::wire::{Reason, Rejection};

impl<L: Log, S: Store> Route<L, S> {
    /// The committed offsets or, where those are not in the topic, its first retained records. After a move,
    /// a new group starts where the standby's data ended.
    pub(super) async fn starting_points(
        &self,
        partitions: &[TopicPartition],
        topics: &TopicIds,
        epochs: &TopicEpochs,
    ) -> Result<Start> {
        let home = &self.home;
        let Feed { source, log } = &self.feed;
        let committed = log.committed(&home.route_group(source), partitions).await?;
        let all = log.extents(&source.topics).await?;
        let mut journal = None;
        let mut held = None;
        let mut rereads = all.clone();
        if let Some((_, read_from)) = home.past.moved.filter(|_| committed.len() < partitions.len()) {
            rereads = log.since(rereads, read_from).await?;
        }
        let mut starts = Start::default();
        let mut new_topics = BTreeSet::new();
        let mut lost = Vec::new();
        for (partition, extent) in all.iter().filter(|(partition, _)| partitions.contains(partition)) {
            let Some(&id) = topics.get(partition.topic.as_str()) else { continue };
            let epoch = epochs.get(partition.topic.as_str()).copied().unwrap_or_default();
            let committed = committed.get(partition);
            let mut note = committed.and_then(Note::of).filter(|note| note.topic == id);
            // An offset with another topic's id, or past the end, belongs to an earlier topic of the same name.
            let resumed =
                |committed| resume_at(committed, id, Some(epoch), extent.start).filter(|offset| *offset <= extent.end);
            let mut offset = committed.map(|committed| resumed(committed).unwrap_or(0));
            if let Some(record) = note.filter(|note| note.is_outdated(epoch)).and_then(|note| note.durable.last_read)
                && is_lost(log, partition, extent, record).await?
            {
                // The source has lost more than its last seconds, and nothing says how much.
                offset = Some(extent.start);
                note = None;
            }
            // The journal too may have lost its end.
            if note.is_none_or(|note| note.is_outdated(epoch)) {
                let journal = match &journal {
                    Some(journal) => journal,
                    None => journal.insert(Journal::on_topic(home).await?),
                };
                let read_before = |held: &SourceOffsets| journal.read_before(&source.name, id, partition.number, held);
                match read_before(&SourceOffsets::new()) {
                    None => {
                        let is_first =
                            new_topics.insert(journal::first_sight(&source.name, &partition.topic, id, &all));
                        // The loss of the grants topic is a gap.
                        if is_first && partition.topic != home.names.grants {
                            lost.extend(replaced_topics(journal, source, &partition.topic));
                        }
                    }
                    // A group's offsets expire with the very records that they would show to be lost.
                    Some(first) if offset.is_none() && first < rereads[partition].start => {
                        let held = match &held {
                            Some(held) => held,
                            None => held.insert(self.held().await),
                        };
                        offset = read_before(held).map(|offset| offset.min(rereads[partition].start));
                    }
                    Some(_) => {}
                }
            }
            let offset = offset.unwrap_or(extent.start);
            lost.extend((offset < extent.start).then(|| records_lost(source, partition, offset..extent.start)));
            let offset = offset.max(extent.start);
            let durable = note.map(|note| note.durable).filter(|durable| durable.offset <= offset);
            let durable = durable.unwrap_or(Routed { offset, last_read: None });
            starts.routed.insert(partition.clone(), Routed { offset, ..durable });
            starts.durable.insert(partition.clone(), durable);
        }
        letters::send(home, &lost).await?;
        lost.iter().for_each(telemetry::dead_letter);
        // A replay can only tell that it has read everything if it knows every topic that there was.
        journal::publish(home, &Vec::from_iter(new_topics)).await?;
        Ok(starts)
    }

    /// With nothing known, more is reported as lost than was.
    async fn held(&self) -> SourceOffsets {
        const LONGEST_WAIT: Duration = Duration::from_secs(15);
        let read = async {
            let store = self.store.clone().await.ok()?;
            let id = RetryPolicy::Endless.retry(|| store.id()).await.ok()??;
            RetryPolicy::Endless.retry(|| held::last_noted(&store, id)).await.ok()
        };
        timeout(LONGEST_WAIT, read).await.ok().flatten().unwrap_or_default()
    }
}

pub fn deleted_unread(partition: &TopicPartition, Range { start, end }: &Range<Offset>) -> String {
    format!("offsets {start} to {} of {partition} were deleted before they were read", end - 1)
}

fn records_lost(source: &Source, partition: &TopicPartition, offsets: Range<Offset>) -> DeadLetter {
    let why = Rejection::new(Reason::RecordsLost, deleted_unread(partition, &offsets));
    DeadLetter::new(why, &source.name, &partition.topic, partition.number, offsets.start, &[])
}

/// A letter for each earlier topic of this name. Nothing says whether all of it had been read.
fn replaced_topics(journal: &Journal, source: &Source, topic: &str) -> Vec<DeadLetter> {
    let letter = |(_, _, id): (&String, &String, TopicId)| {
        let message = format!("topic {topic} was deleted and made again, with any records that had not been read");
        let why = Rejection::new(Reason::RecordsLost, message);
        DeadLetter::new(why, &source.name, topic, 0, 0, id.to_string().as_bytes())
    };
    journal
        .source_topics()
        .filter(|(its_source, name, _)| **its_source == source.name && *name == topic)
        .map(letter)
        .collect()
}
