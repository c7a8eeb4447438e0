//! One assignment of an owner: round after round, each partition does what its state allows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;

use super::announce::StoredBatch;
use super::applier::{Applied, Applier, RefusedShare, Task};
use super::batch::{Batch, Strays};
use super::budget::Budget;
use super::cache::Cache;
use super::control_state::{ControlState, JournalNews};
use super::marks;
use super::owner::Owner;
use super::partition::{Partition, PartitionEvent, PartitionState};
use super::progress::{MiniTotal, ToPublish};
use crate::group::membership::GroupSession;
use crate::group::poll_wait;
use crate::group::poller::Poller;
use crate::ledger::{EarlierInput, Judge, StoredTotals};
use crate::ports::{Chunk, Extents, Fault, Fingerprint, Log, Outgoing, Record, Result, Scan, StateName, Store, Token};
use crate::primitives::PlayerId;
use crate::store::load::Loader;
use crate::telemetry;
use crate::telemetry::Owned;
use crate::wire::announcement::OutputTopic;
use crate::wire::dead_letter::DeadLetter;
use crate::wire::parcel::Packer;

/// The queue to the announcer holds this many climbs, totals and erasures, and at most a hundred batches.
const QUEUE_CAPACITY: usize = 100_000;

pub struct Assignment<'a, L: Log, S> {
    owner: &'a Owner<L, S>,
    session: &'a GroupSession<'a>,
    control: ControlState<'a, L, S>,
    applier: Applier<'a, S>,
    partitions: BTreeMap<i32, Partition>,
    /// The output that the marks lack, for as long as a partition is recovering. It goes to the true
    /// end of the topic: committed level-ups may lie behind a zombie's open transaction.
    output_to_mark: Option<L::Scan>,
    /// Blocked partitions, with when each is tried again.
    retry_blocked_at: BTreeMap<i32, Instant>,
    queue: mpsc::UnboundedSender<StoredBatch>,
    queue_capacity: Arc<Semaphore>,
    batches_saved: &'a AtomicUsize,
}

impl<'a, L: Log, S: Store> Assignment<'a, L, S> {
    pub fn new(
        owner: &'a Owner<L, S>,
        session: &'a GroupSession<'a>,
        control: ControlState<'a, L, S>,
        partitions: Vec<Partition>,
        queue: mpsc::UnboundedSender<StoredBatch>,
        cache: &'a mut Cache,
        batches_saved: &'a AtomicUsize,
    ) -> Result<Self> {
        let mut unmarked = Extents::new();
        for partition in &partitions {
            let PartitionState::Recovering { until } = partition.state else { continue };
            for topic in OutputTopic::ALL {
                unmarked.insert(owner.home.output(topic, partition.number), partition.marked_to[topic]..until[topic]);
            }
        }
        let loader = Loader { store: &owner.store, retry_policy: session.retry_policy() };
        Ok(Self {
            output_to_mark: Some(owner.home.log.scan(&unmarked)?),
            applier: Applier::new(
                loader,
                control.store_id,
                control.incarnation.cassandra,
                owner.home.topology.moved.map(|(store, _)| store),
                owner.limits,
                cache,
            ),
            partitions: partitions.into_iter().map(|partition| (partition.number, partition)).collect(),
            retry_blocked_at: BTreeMap::new(),
            queue_capacity: Arc::new(Semaphore::new(QUEUE_CAPACITY)),
            owner,
            session,
            control,
            queue,
            batches_saved,
        })
    }

    pub async fn run(mut self, poller: &mut Poller<'_, L::Member>, budget: &mut Budget) -> Result<()> {
        let home = &self.owner.home;
        let mut busy = true;
        while !self.session.stop.is_cancelled() && !self.queue.is_closed() {
            self.report();
            poller.during(self.catch_up_marks()).await?;
            self.retry_blocked_at.retain(|_, until| *until > Instant::now());
            poller
                .read(self.active().map(|partition| (home.input(partition.number), partition.position)).collect())
                .await?;

            let has_other_work = self.output_to_mark.is_some() || self.walk_from().is_some();
            let chunk =
                poller.poll(budget.bytes(), if has_other_work { Duration::ZERO } else { poll_wait(busy) }).await?;
            busy = has_other_work || !chunk.records.is_empty();
            let started = Instant::now();
            let applied = poller.during(self.apply_chunk(chunk, budget)).await;
            budget.took(started.elapsed());
            applied?;
            poller.during(self.walk_a_page()).await?;
        }
        Ok(())
    }

    /// Those that are neither recovering, nor blocked and waiting for their next try.
    fn active(&self) -> impl Iterator<Item = &Partition> {
        let partitions = self.partitions.values();
        partitions.filter(|partition| {
            partition.name() != StateName::Recovering && !self.retry_blocked_at.contains_key(&partition.number)
        })
    }

    fn notify(&mut self, number: i32, event: PartitionEvent) {
        if let PartitionEvent::Blocked { cause, .. } = &event {
            telemetry::blocked(&self.owner.home.input(number), cause);
            self.retry_blocked_at.insert(number, Instant::now() + self.session.timing.absence * 3);
        }
        if let Some(partition) = self.partitions.get_mut(&number) {
            partition.on(event, &self.control.shared);
        }
    }

    fn report(&self) {
        let count = |state: StateName| self.partitions.values().filter(|partition| partition.name() == state).count();
        telemetry::owning(&Owned {
            states: StateName::ALL.map(|state| (state.code(), count(state))).into(),
            applying: self.partitions.len() - count(StateName::Recovering) - count(StateName::Blocked),
            to_refill: self.partitions.values().map(Partition::to_refill).sum(),
            curve_walk_due: self
                .partitions
                .values()
                .any(|partition| partition.walked.curve != self.control.curves.version),
        });
    }

    /// Takes one chunk, so that a partition with a long way to go holds up no other.
    async fn catch_up_marks(&mut self) -> Result<()> {
        let Some(scan) = &mut self.output_to_mark else { return Ok(()) };
        let Chunk { records, positions, .. } = scan.next().await?.unwrap_or_default();
        let loader = Loader { store: &self.owner.store, retry_policy: self.session.retry_policy() };
        self.control.outbox(self.session).save_recent(&records).await?;
        let announced = marks::announced(&self.owner.home.names, &records);
        marks::take_in(announced, &loader, self.control.incarnation.cassandra, &self.control.erasures.erased).await?;
        for partition in self.partitions.values_mut() {
            let reached = self.owner.home.output_offsets(&positions, partition.number);
            partition.on(PartitionEvent::Marked(reached), &self.control.shared);
        }
        self.output_to_mark
            .take_if(|_| self.partitions.values().all(|partition| partition.name() != StateName::Recovering));
        Ok(())
    }

    async fn apply_chunk(&mut self, Chunk { records, positions, .. }: Chunk, budget: &mut Budget) -> Result<()> {
        if self.control.refresh(&records).await? == JournalNews::NewFacts {
            // A new fact may say to skip the record at which a partition is blocked.
            self.retry_blocked_at.clear();
        }
        self.partitions
            .values_mut()
            .for_each(|partition| partition.on(PartitionEvent::Refreshed, &self.control.shared));
        let was_committed = |record: &Record| {
            self.partitions
                .get(&record.partition.number)
                .is_some_and(|partition| record.offset < partition.committed_at_handover)
        };
        let last_reads: BTreeMap<i32, Fingerprint> =
            records.iter().map(|record| (record.partition.number, Fingerprint::of(record))).collect();
        let bytes: usize = records.iter().map(Record::bytes).sum();
        let count = self.owner.home.partitions;
        let mut batch = Batch::from_records(records, count, was_committed, |record| self.control.skips(record));
        if !batch.strays.is_empty() {
            self.control.check_partition_count().await?;
        }
        budget.held(bytes, batch.players.len());
        self.save_last_reads(&last_reads).await?;
        let (applied, failed) = self.apply(&mut batch).await?;
        for (input, position) in positions {
            match batch.obstacles.remove(&input.number) {
                _ if failed.contains(&input.number) => {
                    self.notify(input.number, PartitionEvent::PartlyStored(position))
                }
                None => {
                    self.notify(input.number, PartitionEvent::Applied(position, last_reads.get(&input.number).copied()))
                }
                Some((offset, cause)) => {
                    self.notify(input.number, PartitionEvent::Applied(offset, None));
                    self.notify(input.number, PartitionEvent::Blocked { cause, in_walk: false });
                }
            }
        }
        self.enqueue(applied, batch).await
    }

    /// Before anything is stored from these records, so that a successor can tell whether Kafka has lost them.
    async fn save_last_reads(&mut self, last_reads: &BTreeMap<i32, Fingerprint>) -> Result<()> {
        let ControlState { store_id, incarnation, .. } = self.control;
        let topic = self.control.input_topic();
        let records: Vec<_> = last_reads.iter().map(|(number, record)| ((topic, *number), *record)).collect();
        let store = &self.owner.store;
        self.session.retry_policy().retry(|| store.save_last_reads(store_id, incarnation.kafka, &records)).await
    }

    /// The earliest token at which a partition's walk goes on.
    fn walk_from(&self) -> Option<Token> {
        self.active().filter_map(|partition| partition.walk_from(&self.control.shared)).min()
    }

    /// Announces what is owed to players who may never play again.
    async fn walk_a_page(&mut self) -> Result<()> {
        let Some(from) = self.walk_from() else { return Ok(()) };
        let Owner { home, store, limits, .. } = self.owner;
        let walk_from = |partition: &Partition| Some((partition.number, partition.walk_from(&self.control.shared)?));
        let walking: BTreeMap<i32, Token> = self.active().filter_map(walk_from).collect();
        let page = self.session.retry_policy().retry(|| store.players(from, limits.players_at_once)).await?;
        let mut batch = Batch::to_walk(page.players.into_iter().filter_map(|(token, player)| {
            let number = player.partition(home.partitions);
            (token >= *walking.get(&number)?).then_some((number, player))
        }));
        let (applied, failed) = self.apply(&mut batch).await?;
        // A keyspace that was emptied under us lists nobody, and the walk would seem to be done.
        self.applier.check_store().await?;
        for number in walking.keys().filter(|number| !failed.contains(number)) {
            self.notify(*number, PartitionEvent::Walked(page.next));
        }
        self.enqueue(applied, batch).await
    }

    /// Also returns the partitions that it had to block, of which nothing is applied.
    async fn apply(&mut self, batch: &mut Batch) -> Result<(Applied, BTreeSet<i32>)> {
        self.take_out_erased(batch).await?;
        let mut applied = Applied { totals: self.tombstones_for_erased(batch).await?, ..Applied::default() };
        let ControlState { curves, shared, store_id, .. } = &self.control;
        let now = self.owner.home.now();
        let topology = self.owner.home.topology;
        // Items that went to a former home, or that Kafka lost, may have been stored and never reach this owner.
        let earlier_input = if topology.moved.is_some() || shared.gaps.was_truncated {
            EarlierInput::PartlyLost
        } else if topology.repartitioned {
            EarlierInput::Reordered
        } else {
            EarlierInput::Same
        };
        let has_standby = self.control.has_standby;
        self.applier.has_standby = has_standby;
        // Replication may bring another datacenter's row before the entries that its totals include.
        let stored_totals = if has_standby { StoredTotals::UpToOwnTotal } else { StoredTotals::Trusted };
        let judge = |partition: &Partition| {
            let curve_is_new = partition.walked.curve != curves.version;
            let judge =
                Judge { curves, curve_is_new, is_paused: shared.gaps.is_paused, earlier_input, stored_totals, now };
            // A walk for the progress topic alone announces nothing. It may meet an entry that a zombie has stored,
            // and would take that match's levels for its own.
            let has_work = !batch.is_a_walk || partition.walked.owes_levels(&shared.target);
            (has_work && !shared.gaps.holds_back(partition.number)).then_some((partition.number, judge))
        };
        let judges: BTreeMap<i32, Judge<'_>> = self.partitions.values().filter_map(judge).collect();
        let to_publish =
            |(number, partition): (&i32, &Partition)| (*number, partition.to_publish(shared, batch.is_a_walk));
        let to_publish: BTreeMap<i32, ToPublish> = self.partitions.iter().map(to_publish).collect();
        let tasks = batch.players.iter().map(|(id, delivery)| Task {
            id,
            delivery,
            judge: judges.get(&delivery.partition).copied(),
            to_publish: to_publish.get(&delivery.partition).copied().unwrap_or(ToPublish::Nothing),
            rollup_id: shared.gaps.rollup_id(*store_id, delivery.partition),
            follows_a_rewind: self
                .partitions
                .get(&delivery.partition)
                .is_some_and(|partition| partition.position < partition.check_sums_to),
        });
        let mut tasks: Vec<Task<'_>> = tasks.collect();

        let mut causes = BTreeMap::new();
        match self.applier.apply(&tasks, &mut applied).await {
            // Some player's data is at fault. Applying one partition at a time shows which partition to block.
            Err(Fault::Invalid(_)) => {
                tasks.sort_by_key(|task| task.delivery.partition);
                let partitions: Vec<&[Task<'_>]> =
                    tasks.chunk_by(|task, next| task.delivery.partition == next.delivery.partition).collect();
                for tasks in partitions {
                    match self.applier.apply(tasks, &mut applied).await {
                        Err(Fault::Invalid(cause)) => drop(causes.insert(tasks[0].delivery.partition, cause)),
                        other => other?,
                    }
                }
            }
            other => other?,
        }
        let failed = causes.keys().copied().collect();
        for (number, cause) in causes {
            self.notify(number, PartitionEvent::Blocked { cause, in_walk: batch.is_a_walk });
        }
        Ok((applied, failed))
    }

    /// An erasure is on its topic before its record is committed, so every later owner knows of it.
    async fn take_out_erased(&mut self, batch: &mut Batch) -> Result<()> {
        let ControlState { erasures, store_id, .. } = &mut self.control;
        batch.take_out_erased(&erasures.erased, *store_id);
        batch.to_delete.iter().for_each(|(player, _)| self.applier.forget(player));
        batch.dropped.iter().for_each(|(source, entries)| telemetry::dropped_for_erased(source, *entries));
        erasures.add(&self.owner.home, batch.to_delete.iter().map(|(_, erasure)| *erasure).collect()).await
    }

    /// They are committed before the players are deleted, while the store still knows their minis.
    async fn tombstones_for_erased(&mut self, batch: &Batch) -> Result<Vec<MiniTotal>> {
        let loader = Loader { store: &self.owner.store, retry_policy: self.session.retry_policy() };
        let erased = batch.to_delete.iter().filter(|_| self.owner.publishes_progress);
        let erased: Vec<PlayerId> = erased.map(|(player, _)| player.clone()).collect();
        let mut tombstones = Vec::new();
        for some in erased.chunks(self.owner.limits.players_at_once) {
            for (id, player) in some.iter().zip(loader.players(some).await?) {
                let minis = player.totals().minis.into_keys();
                tombstones.extend(minis.map(|mini| MiniTotal { player: id.clone(), mini, xp: None }));
            }
        }
        Ok(tombstones)
    }

    /// Sends the dead letters and the strays, and queues the rest to be committed with the partitions as they now are.
    async fn enqueue(&mut self, Applied { news, totals, marks, refused }: Applied, batch: Batch) -> Result<()> {
        let home = &self.owner.home;
        let heard = batch.heard;
        let marks = Arc::new(marks);
        drop(batch.players);
        let record = |RefusedShare { letter, partition, offset }| {
            let letter = DeadLetter { topic: home.names.by_player.clone(), partition, offset, ..letter };
            telemetry::dead_letter(&letter);
            letter
        };
        let send_on = |Strays { source, items, were_committed }: Strays| {
            // Items that were committed before have been judged. A new arrival time tells their next owner not to
            // judge them again. During a gap nothing is judged anyway, so they keep their true arrival time.
            let as_a_new_sending = were_committed && self.control.shared.gaps.open.is_empty();
            home.parcels(Packer::again(home.partitions, &source, &items, as_a_new_sending.then(|| home.now())))
        };
        let strays: Vec<Outgoing> = batch.strays.into_iter().flat_map(send_on).collect();
        let letters: Vec<DeadLetter> = refused.into_iter().map(record).collect();
        self.session.retry_policy().retry(|| crate::control::letters::send(home, &letters)).await?;
        self.session.retry_policy().retry(|| home.log.send(&strays)).await?;

        self.applier.keep_unsaved_marks(marks.clone(), self.batches_saved.load(Ordering::Acquire));
        let weight =
            (news.len() + totals.len() + batch.to_delete.len()).clamp(QUEUE_CAPACITY / 100, QUEUE_CAPACITY) as u32;
        if let Ok(_permit) = self.queue_capacity.clone().acquire_many_owned(weight).await {
            let partitions = self.partitions.values().cloned().collect();
            let curves = self.control.curves_topic.clone();
            // If the announcer has ended, it reports why.
            self.queue
                .send(StoredBatch {
                    news,
                    totals,
                    curves,
                    marks,
                    to_delete: batch.to_delete,
                    partitions,
                    heard,
                    _permit,
                })
                .ok();
        }
        Ok(())
    }
}
