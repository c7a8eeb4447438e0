//! Where Route starts in a source's partitions, and what was deleted before it got there.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use tokio::time::timeout;

use super::feed::Feed;
use super::note::{Note, Routed, RoutedOffsets, resume_at};
use crate::control::durable::is_lost;
use crate::control::journal::Journal;
use crate::control::{Home, held, journal, letters};
use crate::ports::{
    Committed, Epoch, Extents, Log, Offset, Result, SourceOffsets, Store, TopicEpochs, TopicIds, TopicPartition,
};
use crate::retry::RetryPolicy;
use crate::telemetry;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::input::Source;
use crate::wire::journal::{Fact, TopicId, id_from_name};
use crate::wire::{Reason, Rejection};

/// Where Route starts in each partition, and where it goes back to if a broker restarts.
#[derive(Default)]
pub struct StartingPoints {
    pub routed: RoutedOffsets,
    pub durable: RoutedOffsets,
}

pub struct StartFinder<'a, L, S> {
    home: &'a Home<L>,
    feed: &'a Feed<L>,
    store: Shared<BoxFuture<'static, Result<S>>>,
    /// This and the next are read when a partition first needs them.
    journal: Option<Journal>,
    held: Option<SourceOffsets>,
    /// Facts for the topics that Route has never read.
    new_topics: BTreeSet<Fact>,
    /// Letters for the records that were deleted unread.
    losses: Vec<DeadLetter>,
}

/// One partition of a source, as it is now.
struct SourcePartition<'a> {
    partition: &'a TopicPartition,
    topic_id: TopicId,
    epoch: Epoch,
    retained: &'a Range<Offset>,
    /// The first offset that must be routed whatever the store holds. After a move, that is where the standby's
    /// data may end. Otherwise it is the first that is retained.
    needed_from: Offset,
}

impl<'a, L: Log, S: Store> StartFinder<'a, L, S> {
    pub fn new(home: &'a Home<L>, feed: &'a Feed<L>, store: Shared<BoxFuture<'static, Result<S>>>) -> Self {
        Self { home, feed, store, journal: None, held: None, new_topics: BTreeSet::new(), losses: Vec::new() }
    }

    /// It also writes a dead letter for each stretch of records that was deleted before Route read it.
    pub async fn find(
        mut self,
        partitions: &[TopicPartition],
        topics: &TopicIds,
        epochs: &TopicEpochs,
    ) -> Result<StartingPoints> {
        let home = self.home;
        let Feed { source, log } = self.feed;
        let committed = log.committed(&home.route_group(source), partitions).await?;
        let extents = log.extents(&source.topics).await?;
        let needed = match home.topology.moved {
            Some((_, read_from)) if committed.len() < partitions.len() => log.since(extents.clone(), read_from).await?,
            _ => extents.clone(),
        };

        let mut starts = StartingPoints::default();
        for (partition, retained) in extents.iter().filter(|(partition, _)| partitions.contains(partition)) {
            let Some(&topic_id) = topics.get(partition.topic.as_str()) else { continue };
            let epoch = epochs.get(partition.topic.as_str()).copied().unwrap_or_default();
            let needed_from = needed.get(partition).unwrap_or(retained).start;
            let now = SourcePartition { partition, topic_id, epoch, retained, needed_from };

            let (mut offset, note) = self.committed_position(&now, committed.get(partition)).await?;
            // A note of this epoch proves that the journal knows the topic. After a restart the journal may not.
            if note.is_none_or(|note| note.is_outdated(epoch)) {
                let first_read = self.note_topic(&now, &extents).await?;
                if offset.is_none() && first_read.is_some_and(|first| first < needed_from) {
                    offset = self.position_in_store(&now).await;
                }
            }
            let offset = offset.unwrap_or(retained.start);
            if offset < retained.start {
                self.losses.push(records_lost(source, partition, offset..retained.start));
            }
            let offset = offset.max(retained.start);
            let durable = note.map(|note| note.durable).filter(|durable| durable.offset <= offset);
            let durable = durable.unwrap_or(Routed { offset, last_read: None });
            starts.routed.insert(partition.clone(), Routed { offset, ..durable });
            starts.durable.insert(partition.clone(), durable);
        }
        letters::send(home, &self.losses).await?;
        self.losses.iter().for_each(telemetry::dead_letter);
        // A replay can only tell that it has read everything if it knows every topic that there was.
        journal::publish(home, &Vec::from_iter(self.new_topics)).await?;
        Ok(starts)
    }

    /// Where the group's offset says to go on, if it has one, and the note beside it if that is still true.
    async fn committed_position(
        &mut self,
        now: &SourcePartition<'_>,
        committed: Option<&Committed>,
    ) -> Result<(Option<Offset>, Option<Note>)> {
        let Some(committed) = committed else { return Ok((None, None)) };
        let note = Note::of(committed).filter(|note| note.topic == now.topic_id);
        let last_durable = note.filter(|note| note.is_outdated(now.epoch)).and_then(|note| note.durable.last_read);
        if let Some(record) = last_durable
            && is_lost(&self.feed.log, now.partition, now.retained, record).await?
        {
            // The source has lost more than its last seconds, and nothing says how much.
            return Ok((Some(now.retained.start), None));
        }
        // An offset with another topic's id, or past the end, belongs to an earlier topic of the same name.
        let offset = resume_at(committed, &now.partition.topic, now.topic_id, Some(now.epoch), now.retained.start);
        Ok((Some(offset.filter(|offset| *offset <= now.retained.end).unwrap_or(0)), note))
    }

    /// The offset at which Route first read this partition. If it never has, the topic is noted as new.
    async fn note_topic(&mut self, now: &SourcePartition<'_>, extents: &Extents) -> Result<Option<Offset>> {
        let source = &self.feed.source;
        let topic = &now.partition.topic;
        let journal = match &self.journal {
            Some(journal) => journal,
            None => self.journal.insert(Journal::on_topic(self.home).await?),
        };
        let first_read = journal.read_before(&source.name, now.topic_id, now.partition.number, &SourceOffsets::new());
        if first_read.is_none() {
            let is_new = self.new_topics.insert(journal::first_sight(&source.name, topic, now.topic_id, extents));
            // The loss of the grants topic gets no letter, because it is a gap.
            if is_new && *topic != self.home.names.grants {
                self.losses.extend(replaced_topics(journal, source, topic));
            }
        }
        Ok(first_read)
    }

    /// For a group with no offset: its offsets have expired, or it is a new home's. The store knows how far it had got.
    async fn position_in_store(&mut self, now: &SourcePartition<'_>) -> Option<Offset> {
        if self.held.is_none() {
            self.held = Some(read_held(self.store.clone()).await);
        }
        let journal = self.journal.as_ref()?;
        let reached =
            journal.read_before(&self.feed.source.name, now.topic_id, now.partition.number, self.held.as_ref()?);
        Some(reached?.min(now.needed_from))
    }
}

/// It is empty if Cassandra does not answer in time. More records are then reported as lost than were.
async fn read_held<S: Store>(store: Shared<BoxFuture<'static, Result<S>>>) -> SourceOffsets {
    const LONGEST_WAIT: Duration = Duration::from_secs(15);
    let read = async {
        let store = store.await.ok()?;
        let id = RetryPolicy::Endless.retry(|| store.id()).await.ok()??;
        RetryPolicy::Endless.retry(|| held::last_noted(&store, id)).await.ok()
    };
    timeout(LONGEST_WAIT, read).await.ok().flatten().unwrap_or_default()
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
        .filter(|(its_source, name, id)| **its_source == source.name && *name == topic && *id != id_from_name(topic))
        .map(letter)
        .collect()
}
