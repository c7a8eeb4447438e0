//! Finding where to resume, and what is missing. A handover, a lost keyspace, a restore, a lost topic
//! and a server's restart all take this one path.

use std::collections::BTreeMap;
use std::ops::Range;

use super::partition::{CommitNote, Partition, PartitionState, WalkTarget};
use crate::control::Home;
use crate::control::journal::{Gaps, Journal, identify};
use crate::ports::{
    Checkpoint, Committed, DurablePoint, Extents, Fault, Incarnation, Interruption, Log, Names, Offset, Offsets,
    Result, Server, SourceOffsets, Store, TopicIds, TopicPartition,
};
use crate::primitives::StoreId;
use crate::retry::RetryPolicy;
use crate::store::load::Loader;
use crate::wire::announcement::{OutputTopic, PerOutput};
use crate::wire::journal::{Fact, TopicId, is_same_topic};

/// Under this name, which no source can have, a restored store notes the records that its backup held.
pub const BACKUP: &str = "held by the backup";

/// What Kafka and the store say of some partitions. An owner resumes from it, and `status` reports it.
pub struct RecoverySnapshot<'a> {
    names: &'a Names,
    pub store_id: StoreId,
    pub topics: TopicIds,
    pub journal: Journal,
    pub committed: Offsets,
    pub incarnation: Incarnation,
    pub checkpoints: BTreeMap<i32, Checkpoint>,
    /// The partitions whose checkpoints have been rewound, each with the incarnation that it was saved under.
    pub rewound: BTreeMap<i32, Incarnation>,
    held: SourceOffsets,
    pub extents: BTreeMap<i32, Retained>,
}

/// The offsets that Kafka holds of a by-player partition, and of the output partitions with the same number.
pub struct Retained {
    pub input: Range<Offset>,
    pub outputs: PerOutput<Range<Offset>>,
}

/// What must be read before a snapshot is taken, in the order of the fields.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SnapshotBasis {
    pub incarnation: Incarnation,
    pub store_id: StoreId,
    pub topics: TopicIds,
    pub journal: Journal,
}

impl<'a> RecoverySnapshot<'a> {
    pub async fn take<L: Log, S: Store>(
        home: &'a Home<L>,
        store: &S,
        SnapshotBasis { incarnation, store_id, topics, mut journal }: SnapshotBasis,
        inputs: &[TopicPartition],
    ) -> Result<Self> {
        let names = &*home.names;
        // First, because it waits for a predecessor's commit that is already too far on to be fenced.
        let committed = home.log.committed(&names.apply_group(), inputs).await?;
        let (checkpoints, held) = futures::try_join!(store.checkpoints(store_id), store.source_offsets(store_id))?;
        // After the checkpoints: a predecessor may just have recorded a gap, and saved one that is past it.
        journal.facts.extend(store.facts().await?);
        let found: Extents = home.log.extents(&names.split_by_owner()).await?;
        if home.topic_ids().await? != topics {
            return Err(Fault::Interrupted(Interruption::TopicChanged));
        }
        let mut extents = BTreeMap::new();
        for input in inputs {
            let extent = |partition: &TopicPartition| {
                let missing = || Fault::Unavailable(Server::Kafka, format!("{partition} does not exist: run init"));
                found.get(partition).cloned().ok_or_else(missing)
            };
            let output = |topic| extent(&home.output(topic, input.number));
            let outputs = PerOutput { level_up: output(OutputTopic::LevelUp)?, revoked: output(OutputTopic::Revoked)? };
            extents.insert(input.number, Retained { input: extent(input)?, outputs });
        }
        let rewound = BTreeMap::new();
        let mut snapshot =
            Self { names, store_id, topics, journal, committed, incarnation, checkpoints, rewound, held, extents };
        snapshot.rewind(|saved| incarnation.has_restarted_since(saved));
        Ok(snapshot)
    }

    /// A command rewinds only after a restart. An owner also does when a Cassandra node has stopped, and so writes
    /// what that node may have lost to the other replicas. The node's return, however late, then needs no long rewind.
    pub fn rewind_after_any_change(&mut self) {
        let now = self.incarnation;
        self.rewind(|saved| *saved != now);
    }

    fn rewind(&mut self, is_outdated: impl Fn(&Incarnation) -> bool) {
        for (&number, checkpoint) in &mut self.checkpoints {
            let Some(saved) = checkpoint.incarnation.filter(&is_outdated) else { continue };
            if self.rewound.insert(number, saved).is_some() {
                continue;
            }
            let input_reached = checkpoint.input;
            let marked = checkpoint.marked;
            checkpoint.rewind();
            if saved.kafka != self.incarnation.kafka {
                // Kafka may have lost the progress records of the walk's last pages.
                checkpoint.walk = None;
            }
            let Some(Retained { input, outputs }) = self.extents.get(&number) else { continue };
            if saved.cassandra == self.incarnation.cassandra {
                // The store has lost nothing, so it does not lack the records that have expired since.
                checkpoint.input = checkpoint.input.max(input_reached.min(input.start));
                for topic in OutputTopic::ALL {
                    checkpoint.marked[topic] = checkpoint.marked[topic].max(marked[topic].min(outputs[topic].start));
                }
            } else {
                checkpoint.check_sums_to = input.end;
            }
        }
    }

    /// For a by-player partition of which not even the durable point is left.
    pub fn restart_at(&mut self, number: i32, offset: Offset) {
        if let Some(checkpoint) = self.checkpoints.get_mut(&number) {
            checkpoint.input = offset;
        }
    }

    /// The id of the by-player topic.
    pub fn input_topic(&self) -> TopicId {
        self.topics[&self.names.by_player]
    }

    pub fn output_topic(&self, topic: OutputTopic) -> TopicId {
        self.topics[self.names.output(topic)]
    }

    /// With those that no owner has recorded yet.
    pub fn gaps(&self) -> Gaps {
        let mut journal = self.journal.clone();
        journal.facts.extend(self.extents.keys().flat_map(|number| self.deleted(*number)));
        journal.gaps(self.names, self.store_id, &self.topics)
    }

    /// Records that are committed, and not yet back in the store.
    pub fn to_refill(&self) -> i64 {
        let due = |number: &i32| match self.checkpoints.get(number) {
            Some(checkpoint) => (checkpoint.refill_to - checkpoint.input).max(0),
            None => self.committed.get(&TopicPartition::new(&self.names.by_player, *number)).map_or(0, |it| it.offset),
        };
        self.extents.keys().map(due).sum()
    }

    /// The checkpoint, without offsets that belong to an earlier topic: they mean nothing in this one.
    pub fn checkpoint(&self, number: i32) -> Checkpoint {
        let mut checkpoint = self.checkpoints.get(&number).cloned().unwrap_or_default();
        let (same_input, same_outputs) = self.same_topics(&checkpoint);
        if !same_input {
            checkpoint.input = 0;
            checkpoint.refill_to = 0;
            checkpoint.old_gap = None;
            checkpoint.check_sums_to = 0;
            checkpoint.durable = DurablePoint { input: 0, last_read: None, ..checkpoint.durable };
        }
        let held = |topic: TopicId| self.held.get(&(BACKUP.to_owned(), topic, number)).copied().unwrap_or(0);
        checkpoint.input = checkpoint.input.max(held(self.input_topic()));
        for topic in OutputTopic::ALL {
            if !same_outputs[topic] {
                checkpoint.marked[topic] = 0;
                checkpoint.durable.marked[topic] = 0;
            }
            checkpoint.marked[topic] = checkpoint.marked[topic].max(held(self.output_topic(topic)));
        }
        checkpoint
    }

    /// A checkpoint that names no topics belongs to the first that there were.
    fn same_topics(&self, checkpoint: &Checkpoint) -> (bool, PerOutput<bool>) {
        let input = self.input_topic();
        let output = self.output_topic(OutputTopic::LevelUp);
        let is_first = |name: &str, id: TopicId| !self.journal.was_made_again(name, id);
        let (same_input, level_up) = checkpoint.topics.map_or_else(
            || (is_first(&self.names.by_player, input), is_first(&self.names.level_up, output)),
            |(its_input, its_output)| {
                (
                    is_same_topic(&self.names.by_player, its_input, input),
                    is_same_topic(&self.names.level_up, its_output, output),
                )
            },
        );
        (
            same_input,
            PerOutput { level_up, revoked: checkpoint.revoked_topic == self.output_topic(OutputTopic::Revoked) },
        )
    }

    /// Records that left our topics before the store had them. A checkpoint past the end of its
    /// topic means that Kafka has lost even what was durable.
    fn deleted(&self, number: i32) -> Vec<Fact> {
        let checkpoint = self.checkpoint(number);
        let Retained { input, outputs } = &self.extents[&number];
        let lost = |reached: Offset, extent: &Range<Offset>| {
            [reached..extent.start, extent.end..reached].into_iter().find(|lost| !lost.is_empty())
        };
        let lacks = |topic: &String, offsets: Option<Range<Offset>>| {
            Some(Fact::lacks(
                self.store_id,
                identify(&TopicPartition::new(topic, number), self.topics[topic]),
                offsets?,
            ))
        };
        let facts = [
            lacks(&self.names.by_player, lost(checkpoint.input, input)),
            lacks(&self.names.by_player, checkpoint.old_gap),
            lacks(&self.names.level_up, lost(checkpoint.marked.level_up, &outputs.level_up)),
            lacks(&self.names.revoked, lost(checkpoint.marked.revoked, &outputs.revoked)),
        ];
        facts.into_iter().flatten().collect()
    }

    /// Where an owner starts, and what the journal must be told before it does.
    pub(super) fn resume(&self, number: i32) -> (Partition, Vec<Fact>) {
        let checkpoint = self.checkpoint(number);
        let Retained { input, outputs } = &self.extents[&number];
        let mut facts = self.deleted(number);

        let committed = self.trusted_commit(number);
        let curve_walked = committed.and_then(|committed| CommitNote::of(committed).curve_walked);
        let mut committed_at_handover =
            committed.map_or(0, |committed| committed.offset).max(checkpoint.refill_to.min(input.end));
        // With neither an owner's offsets nor a checkpoint, nobody knows which records were judged before. Judging
        // them again could announce levels that were since taken back or paid. So they all count as committed, and
        // a closing in the journal starts a walk, which announces what is owed.
        let has_no_position = curve_walked.is_none() && !self.checkpoints.contains_key(&number);
        let has_run_before = outputs.level_up.end > 0 || self.journal.had_a_store_before(self.store_id);
        if has_no_position && has_run_before && !input.is_empty() {
            committed_at_handover = input.end;
            facts.push(Fact::Closed { store: self.store_id, gaps: Default::default(), loss: None });
        }

        // The checkpoint is ahead of the group's offset if somebody reset the group. A checkpoint of schema 1 does not
        // name its topic, so it may instead be of an earlier one, and is believed only as far as the offset.
        let stored_to =
            if checkpoint.topics.is_some() { checkpoint.input } else { checkpoint.input.min(committed_at_handover) };
        let position = nearest_retained(stored_to, input);
        let marked_to = PerOutput::from_fn(|topic| nearest_retained(checkpoint.marked[topic], &outputs[topic]));
        let durable = durable_point(&checkpoint, position, marked_to);
        let partition = Partition {
            number,
            state: PartitionState::Recovering { until: PerOutput::from_fn(|topic| outputs[topic].end) },
            position,
            committed_at_handover,
            unjudged_before: input.end,
            marked_to,
            last_read: durable.last_read.filter(|record| record.offset < position),
            durable,
            check_sums_to: checkpoint.check_sums_to,
            walked: WalkTarget {
                curve: curve_walked.unwrap_or(checkpoint.curve_walked),
                ..WalkTarget::reached_by(&checkpoint)
            },
            walk: checkpoint.walk,
            last_applied_at: checkpoint.saved_at,
        };
        (partition, facts)
    }

    /// The group's offset, unless it is past the end, and so of an earlier topic, or was committed before Kafka
    /// restarted, and so may have outlived the level-ups of its transaction.
    fn trusted_commit(&self, number: i32) -> Option<&Committed> {
        let input = &self.extents[&number].input;
        let committed = self.committed.get(&TopicPartition::new(&self.names.by_player, number))?;
        let is_of_this_epoch = CommitNote::of(committed).epoch.is_none_or(|epoch| epoch == self.incarnation.kafka);
        (committed.offset <= input.end && is_of_this_epoch).then_some(committed)
    }
}

/// An offset past the end says nothing of this topic's records, so reading starts from the first.
fn nearest_retained(offset: Offset, retained: &Range<Offset>) -> Offset {
    if offset > retained.end { retained.start } else { offset.max(retained.start) }
}

/// The checkpoint's durable point, unless the owner starts somewhere else than the checkpoint says: behind the durable
/// point, or past a gap. Then the place where it starts is the durable point.
fn durable_point(checkpoint: &Checkpoint, position: Offset, marked_to: PerOutput<Offset>) -> DurablePoint {
    let has_none = checkpoint.incarnation.is_none();
    let mut durable = checkpoint.durable;
    if has_none || position != checkpoint.input || position < durable.input {
        durable = DurablePoint { input: position, last_read: None, ..durable };
    }
    for topic in OutputTopic::ALL {
        if has_none || marked_to[topic] != checkpoint.marked[topic] {
            durable.marked[topic] = marked_to[topic];
        }
    }
    durable
}

/// A snapshot of every partition, for a command. It writes nothing, and fails in a former home.
pub async fn recovery_snapshot<'a, L: Log, S: Store>(home: &'a Home<L>, store: &S) -> Result<RecoverySnapshot<'a>> {
    let incarnation = RetryPolicy::BRIEF.retry(|| home.incarnation(store)).await?;
    let store_id = Loader { store, retry_policy: RetryPolicy::BRIEF }.store_id().await?;
    let topics = home.topic_ids().await?;
    let journal = Journal::on_topic(home).await?;
    let inputs = home.following(&journal).inputs();
    let recovery_snapshot =
        RecoverySnapshot::take(home, store, SnapshotBasis { incarnation, store_id, topics, journal }, &inputs).await?;
    recovery_snapshot.journal.check_home(&recovery_snapshot.topics).map(|()| recovery_snapshot)
}
