//! The one place that commits. It runs beside the applier, which loads and writes the next batch meanwhile.
//!
//! A batch gets here only once its entries are in Cassandra. It then goes through four steps, and a crash after any
//! of them announces nothing twice:
//!
//! 1. One Kafka transaction commits its level-ups, revocations and progress together with its offsets. Until then nobody has seen them, and a
//!    successor reads the same records and announces them itself. The broker refuses a zombie's transaction.
//! 2. The level-ups and revocations are copied to the outbox, in case Kafka loses them.
//! 3. The marks are raised, and erased players are deleted. If the owner dies before this, its successor reads the
//!    output topics from the last checkpoint, and raises the marks before it judges anyone.
//! 4. A checkpoint says that all of this is done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::heard::{Heard, HeardSoFar};
use super::marks;
use super::marks::PlayersMarks;
use super::outbox::{Outbox, Published};
use super::owner::Owner;
use super::partition::Partition;
use super::progress::MiniTotal;
use crate::control::durable::Unflushed;
use crate::control::erasures;
use crate::control::follow::TopicReading;
use crate::control::progress::ProgressTopic;
use crate::control::standby::TakeoverCheck;
use crate::control::watcher::CurvesTopic;
use crate::group::membership::GroupSession;
use crate::ledger::{Erasure, News};
use crate::ports::{
    Checkpoint, DurablePoint, Fault, Incarnation, Interruption, Log, Member, Offset, Offsets, Outgoing, Positions,
    Result, StateName, Store, Transactor,
};
use crate::primitives::{PlayerId, StoreId};
use crate::store::load::Loader;
use crate::telemetry;
use crate::wire::announcement::{Announcement, OutputTopic, PerOutput};
use crate::wire::journal::TopicId;
use crate::wire::{level_up, revoked};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
/// How often the ends of expiring output topics are looked at, besides when the work comes to rest.
const READ_ENDS_EVERY: Duration = Duration::from_secs(5);

/// A batch that is in the store, and waits to be committed.
pub struct StoredBatch {
    pub news: Vec<News>,
    pub totals: Vec<MiniTotal>,
    /// Those that it was judged under.
    pub curves: Arc<TopicReading<CurvesTopic>>,
    pub marks: Arc<PlayersMarks>,
    pub to_delete: Vec<(PlayerId, Erasure)>,
    /// As they are once this batch is committed.
    pub partitions: Vec<Partition>,
    pub heard: Heard,
    /// Its share of the queue, which is what bounds the queue.
    pub _permit: OwnedSemaphorePermit,
}

/// The records of the next transaction.
#[derive(Default)]
struct Uncommitted {
    records: Vec<Outgoing>,
    /// Those of them that the outbox must keep.
    published: Published,
}

pub struct Announcer<'a, L: Log, S> {
    pub owner: &'a Owner<L, S>,
    pub session: &'a GroupSession<'a>,
    pub store_id: StoreId,
    pub incarnation: Incarnation,
    /// The id of the by-player topic.
    pub input_topic: TopicId,
    pub progress_topic: ProgressTopic,
    /// From the assignment that the batches were read under, so that a stale batch cannot commit.
    pub generation: <L::Member as Member>::Generation,
    /// The most records in one transaction. It outlives the assignment.
    pub max_level_ups: &'a mut usize,
    pub takeover_check: &'a mut TakeoverCheck,
    pub outbox: Outbox<'a, L, S>,
    /// What the group has committed.
    pub committed: Offsets,
    /// As of the last batch whose marks are stored.
    pub partitions: Vec<Partition>,
    /// Where the output of those batches ends.
    pub announced_to: Positions,
    /// How many batches those are.
    pub batches_saved: &'a AtomicUsize,
    /// Where the partitions stood at each recent checkpoint.
    pub unflushed: Unflushed<BTreeMap<i32, DurablePoint>>,
    pub durable: BTreeMap<i32, DurablePoint>,
}

impl<L: Log, S: Store> Announcer<'_, L, S> {
    /// Runs until the queue closes, and gives back the transactor unless it failed.
    pub async fn run(
        mut self,
        mut transactor: L::Transactor,
        mut queue: UnboundedReceiver<StoredBatch>,
    ) -> Result<L::Transactor> {
        let mut heard = HeardSoFar::new(&self.owner.instance, self.owner.home.now());
        let mut batches = Vec::new();
        self.checkpoint(&mut heard).await?;
        let mut checkpointed = self.partitions.clone();
        let mut checkpointed_at = Instant::now();
        let mut ends_read_at = Instant::now();
        let mut announced_since_ends_were_read = false;
        while queue.recv_many(&mut batches, usize::MAX).await > 0 {
            self.check_home().await?;
            let is_idle = batches.iter().all(|batch| batch.partitions == self.partitions);
            let mut output_ends = Positions::new();
            if (announced_since_ends_were_read && is_idle) || ends_read_at.elapsed() >= READ_ENDS_EVERY {
                output_ends = self.read_output_ends().await?;
                ends_read_at = Instant::now();
                announced_since_ends_were_read = false;
            }
            announced_since_ends_were_read |= batches.iter().any(|batch| !batch.news.is_empty());

            transactor = self.commit(transactor, &batches, &mut output_ends).await?;
            self.raise_marks(&batches).await?;
            self.announced_to.extend(output_ends);
            self.delete_erased_players(&batches).await?;

            let before = self.partitions.clone();
            for batch in batches.drain(..) {
                self.partitions = batch.partitions;
                heard.add(batch.heard, self.owner.home.now());
            }
            // Commands wait for checkpoints, so one is saved as soon as the work has run out.
            let has_just_gone_idle = self.partitions == before && checkpointed != before;
            if has_just_gone_idle || checkpointed_at.elapsed() >= CHECKPOINT_EVERY {
                self.checkpoint(&mut heard).await?;
                checkpointed = self.partitions.clone();
                checkpointed_at = Instant::now();
            }
            let has_progressed = self.partitions.iter().zip(&before).any(|(now, then)| now.has_progressed_from(then));
            if has_progressed || self.partitions.iter().all(Partition::is_idle) {
                self.session.progress();
            }
        }
        self.checkpoint(&mut heard).await?;
        Ok(transactor)
    }

    /// Only after the commit. If the transaction were aborted, a mark would silence its level-up for good.
    async fn raise_marks(&mut self, batches: &[StoredBatch]) -> Result<()> {
        let loader = Loader { store: &self.owner.store, retry_policy: self.session.retry_policy() };
        let marks = batches.iter().flat_map(|batch| batch.marks.iter()).collect();
        marks::raise(&loader, self.incarnation.cassandra, marks).await?;
        self.batches_saved.fetch_add(batches.len(), Ordering::Release);
        Ok(())
    }

    /// Only after the commit, which proves that this is the owner. A zombie could otherwise delete the marks of a
    /// player whom the real owner is still judging.
    async fn delete_erased_players(&mut self, batches: &[StoredBatch]) -> Result<()> {
        let loader = Loader { store: &self.owner.store, retry_policy: self.session.retry_policy() };
        for batch in batches {
            for players in batch.to_delete.chunks(self.owner.limits.players_at_once) {
                erasures::delete(&loader, players).await?;
                self.session.progress();
            }
        }
        Ok(())
    }

    /// Publishes what Kafka has lost of the output topics, and advances no offset.
    pub async fn republish(
        &mut self,
        mut transactor: L::Transactor,
        lost: Vec<(i32, Announcement)>,
    ) -> Result<L::Transactor> {
        for some in lost.chunks(*self.max_level_ups) {
            let mut next = Uncommitted::default();
            some.iter().for_each(|(number, announcement)| self.add(&mut next, *number, announcement.clone()));
            transactor = self.commit_early(transactor, &mut next, &mut Positions::new()).await?;
        }
        Ok(transactor)
    }

    /// A batch may have waited in the queue for so long that another region has become the home.
    async fn check_home(&mut self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        if self.takeover_check.after_silence(home, store, self.session.timing).await?
            && store.id().await? != Some(self.store_id)
        {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        Ok(())
    }

    /// Where the output topics end, if that is past what the checkpoints say. Markers and aborted records
    /// lie between, and would look like lost level-ups once retention has taken them. The next commit
    /// proves that there was no other owner yet, whose level-ups could lie there too.
    async fn read_output_ends(&self) -> Result<Positions> {
        let home = &self.owner.home;
        if home.log.retention().is_none() {
            return Ok(Positions::new());
        }
        let extents = self.session.retry_policy().retry(|| home.output_extents()).await?;
        let further = |partition: &Partition, topic: OutputTopic| {
            let output = home.output(topic, partition.number);
            let end = extents.get(&output)?.end;
            (end > self.announced_to(partition)[topic].max(partition.marked_to[topic])).then_some((output, end))
        };
        let recovered = self.partitions.iter().filter(|partition| partition.name() != StateName::Recovering);
        Ok(recovered.flat_map(|partition| OutputTopic::ALL.map(|topic| further(partition, topic))).flatten().collect())
    }

    /// Every transaction carries the offsets of every partition, because they are what fences it and
    /// what a successor waits for. If the records need several, only the last advances the offsets.
    async fn commit(
        &mut self,
        mut transactor: L::Transactor,
        batches: &[StoredBatch],
        output_ends: &mut Positions,
    ) -> Result<L::Transactor> {
        let Some(last) = batches.last() else { return Ok(transactor) };
        let mut next = Uncommitted::default();
        for batch in batches {
            transactor = self.add_news(transactor, batch, &mut next, output_ends).await?;
            let Some(curves) = batch.curves.state.curves.current() else { continue };
            for total in &batch.totals {
                transactor = self.make_room(transactor, &mut next, output_ends).await?;
                next.records.push(total.record(&self.progress_topic, curves, self.owner.format));
            }
        }
        let advanced = self.offsets(&last.partitions);
        // A walk's progress is checkpointed only after a commit, even an empty one. A zombie walks by the stale totals
        // in its cache, and its checkpoint would make the real owner skip those players.
        let walks_on =
            |(now, before): (&Partition, &Partition)| (now.walk, &now.walked) != (before.walk, &before.walked);
        let needs_proof_of_ownership = !output_ends.is_empty()
            || batches.iter().any(|batch| !batch.to_delete.is_empty())
            || last.partitions.iter().zip(&self.partitions).any(walks_on);
        if !next.records.is_empty() || advanced != self.committed || needs_proof_of_ownership {
            transactor = self.transact(transactor, next, advanced, output_ends).await?;
        }
        telemetry::announced(batches.iter().flat_map(|batch| &batch.news), self.owner.home.now());
        Ok(transactor)
    }

    /// A mini's revocation is never split between transactions, because only its last record raises the mark.
    async fn add_news(
        &mut self,
        mut transactor: L::Transactor,
        batch: &StoredBatch,
        next: &mut Uncommitted,
        output_ends: &mut Positions,
    ) -> Result<L::Transactor> {
        let home = &self.owner.home;
        for news in &batch.news {
            match news {
                News::Climb(climb) => {
                    // A level-up of a new round raises the mark past the revocation, which must be in the outbox by then.
                    if climb.round > 0 && next.published.has(OutputTopic::Revoked) {
                        transactor = self.commit_early(transactor, next, output_ends).await?;
                    }
                    for level in climb.levels.clone() {
                        transactor = self.make_room(transactor, next, output_ends).await?;
                        let message = level_up::message(climb, level, home.now());
                        self.add(next, climb.player.partition(home.partitions), Announcement::LevelUp(message));
                    }
                }
                News::Revocation(revocation) => {
                    transactor = self.make_room(transactor, next, output_ends).await?;
                    for message in revoked::messages(revocation, &batch.curves.state.curves, home.now()) {
                        self.add(next, revocation.player.partition(home.partitions), Announcement::Revoked(message));
                    }
                }
            }
        }
        Ok(transactor)
    }

    fn add(&self, next: &mut Uncommitted, number: i32, announcement: Announcement) {
        let partition = self.owner.home.output(announcement.topic(), number);
        let value = announcement.encode(self.owner.format);
        next.records.push(Outgoing::new(partition, announcement.player_id(), value));
        next.published.add(number, announcement);
    }

    /// Commits early if the transaction is full.
    async fn make_room(
        &mut self,
        transactor: L::Transactor,
        next: &mut Uncommitted,
        output_ends: &mut Positions,
    ) -> Result<L::Transactor> {
        if next.records.len() < *self.max_level_ups {
            return Ok(transactor);
        }
        Box::pin(self.commit_early(transactor, next, output_ends)).await
    }

    /// Commits the records so far, and advances no offset.
    async fn commit_early(
        &mut self,
        transactor: L::Transactor,
        next: &mut Uncommitted,
        output_ends: &mut Positions,
    ) -> Result<L::Transactor> {
        let unadvanced = self.offsets(&self.partitions);
        let transactor = self.transact(transactor, std::mem::take(next), unadvanced, output_ends).await?;
        self.session.progress();
        Ok(transactor)
    }

    fn offsets(&self, partitions: &[Partition]) -> Offsets {
        let name = self.owner.name();
        let to_commit = |partition: &Partition| partition.to_commit(self.incarnation.kafka, name);
        partitions.iter().map(|partition| (self.owner.home.input(partition.number), to_commit(partition))).collect()
    }

    async fn transact(
        &mut self,
        transactor: L::Transactor,
        Uncommitted { records, published }: Uncommitted,
        offsets: Offsets,
        output_ends: &mut Positions,
    ) -> Result<L::Transactor> {
        // If Kafka has restarted, the level-ups that it lost must be published again before any later one.
        self.outbox.check_epoch().await?;
        let size = records.len();
        let started = Instant::now();
        let limits = &self.owner.limits;
        let committed = transactor.commit(records, Some((&self.generation, &offsets))).await;
        if committed.is_err() && started.elapsed() >= limits.transaction_timeout {
            *self.max_level_ups = after_a_timeout(*self.max_level_ups, size);
        } else {
            *self.max_level_ups = grown(*self.max_level_ups, size).min(limits.level_ups_at_once);
        }
        let (transactor, new_ends) = committed?;
        self.outbox.save(published, &new_ends).await?;
        output_ends.extend(new_ends);
        self.committed = offsets;
        Ok(transactor)
    }

    fn announced_to(&self, partition: &Partition) -> PerOutput<Offset> {
        self.owner.home.output_offsets(&self.announced_to, partition.number)
    }

    /// Advances the durable points to where the partitions stood a flush ago, and empties the outbox up to there.
    async fn advance_durable_points(&mut self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        let reached = |partition: &Partition| {
            let point = partition.reached(self.announced_to(partition), self.incarnation.kafka, home.partitions)?;
            Some((partition.number, point))
        };
        let reached = self.partitions.iter().filter_map(reached).collect();
        let Some(flushed) = self.unflushed.advance(reached) else { return Ok(()) };
        let retry_policy = self.session.retry_policy();
        if retry_policy.retry(|| home.incarnation(store)).await? != self.incarnation {
            return Ok(());
        }
        let mut output_ends = Vec::new();
        for (number, point) in &flushed {
            let has_advanced = |topic: &OutputTopic| point.marked[*topic] > self.durable[number].marked[*topic];
            let advanced = OutputTopic::ALL.into_iter().filter(has_advanced);
            output_ends.extend(advanced.map(|topic| ((self.outbox.topics[topic], *number), point.marked[topic])));
        }
        retry_policy.retry(|| store.trim_outbox(self.store_id, &output_ends)).await?;
        self.durable.extend(flushed);
        Ok(())
    }

    async fn checkpoint(&mut self, heard: &mut HeardSoFar) -> Result<()> {
        self.advance_durable_points().await?;
        let Owner { home, store, .. } = self.owner;
        let retry_policy = self.session.retry_policy();
        let checkpoint = |partition: &Partition| {
            let checkpoint = partition.checkpoint(
                (self.input_topic, self.outbox.topics),
                self.incarnation,
                self.announced_to(partition),
                home.now(),
            );
            (partition.number, Checkpoint { durable: self.durable[&partition.number], ..checkpoint })
        };
        let checkpoints: BTreeMap<i32, Checkpoint> = self.partitions.iter().map(checkpoint).collect();
        retry_policy.retry(|| heard.save(store)).await?;
        heard.forget_unsaved();
        retry_policy.retry(|| store.save_checkpoints(self.store_id, &checkpoints)).await
    }
}

/// A transaction that timed out would do so again at the same size, so the next is half as large.
fn after_a_timeout(limit: usize, size: usize) -> usize {
    if size > 1 { size / 2 } else { limit }
}

/// The limit grows back slowly, and only while transactions reach it.
fn grown(limit: usize, size: usize) -> usize {
    if size >= limit { limit + limit / 16 + 1 } else { limit }
}
