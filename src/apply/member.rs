//! Apply as a member of its consumer group: for each assignment it recovers, and then applies and announces.
//!
//! An assignment ends at the first doubt: a rebalance, a failed commit, a server's restart, another store or another
//! topic. All that it knows of its partitions is then dropped, but for the cached players that are still right.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::announce::Announcer;
use super::assignment::Assignment;
use super::budget::Budget;
use super::kept_cache::KeptCache;
use super::owner::{Limits, Owner};
use super::partition::Partition;
use super::start::{self, Recovered};
use crate::control::Home;
use crate::control::durable::Unflushed;
use crate::control::erasures::Erasures;
use crate::control::journal::{self, Journal};
use crate::control::standby::TakeoverCheck;
use crate::group::IDLE_WAIT;
use crate::group::membership::{GroupSession, GroupWorker, Timing};
use crate::group::poller::Poller;
use crate::ports::{
    Committed, Fault, Interruption, Log, Member, Offsets, Positions, Result, StateName, Store, TopicPartition,
};
use crate::retry::RetryPolicy;
use crate::telemetry;
use crate::telemetry::Owned;

/// An owner, with the little that outlives an assignment.
pub struct Apply<L: Log, S> {
    owner: Owner<L, S>,
    transactor: Option<L::Transactor>,
    erasures: Erasures,
    takeover_check: TakeoverCheck,
    kept_cache: KeptCache,
    /// This and the next shrink when work times out.
    budget: Budget,
    level_ups_at_once: usize,
}

impl<L: Log, S: Store> Apply<L, S> {
    /// Asks the standbys before it joins the group, so that a wait for them holds up no partition.
    pub async fn start(owner: Owner<L, S>, timing: Timing) -> Result<Self> {
        let ask = || async {
            let mut takeover_check = TakeoverCheck::default();
            takeover_check.after_silence(&owner.home, &owner.store, timing).await.map(|_| takeover_check)
        };
        let takeover_check = RetryPolicy::Endless.retry(ask).await?;
        let Limits { cache_bytes, batch_bytes, level_ups_at_once, .. } = owner.limits;
        Ok(Self {
            owner,
            transactor: None,
            erasures: Erasures::default(),
            takeover_check,
            kept_cache: KeptCache::new(cache_bytes),
            budget: Budget::new(batch_bytes),
            level_ups_at_once,
        })
    }

    async fn own(
        &mut self,
        poller: &mut Poller<'_, L::Member>,
        (inputs, generation): (Vec<TopicPartition>, <L::Member as Member>::Generation),
        session: &GroupSession<'_>,
    ) -> Result<()> {
        let owner = &self.owner;
        poller.during(self.takeover_check.after_silence(&owner.home, &owner.store, session.timing)).await?;
        let Recovered { control, partitions, committed, lost } =
            poller.during(start::recover(owner, session, &mut self.erasures, &inputs)).await?;
        telemetry::recovered(partitions.len(), partitions.iter().map(Partition::to_refill).sum());
        // After the recovery, which has shown that this is still the home.
        owner.leads.store(inputs.iter().any(|input| input.number == 0), Ordering::Relaxed);
        let Some(transactor) = self.transactor.take() else { return Ok(()) };

        self.kept_cache.start_assignment(control.basis(), &committed, owner.name(), owner.home.partitions);
        let KeptCache { cache, batches_saved, .. } = &mut self.kept_cache;
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut announcer = Announcer {
            owner,
            session,
            store_id: control.store_id,
            incarnation: control.incarnation,
            input_topic: control.input_topic(),
            progress_topic: control.progress_topic(),
            generation,
            max_level_ups: &mut self.level_ups_at_once,
            takeover_check: &mut self.takeover_check,
            outbox: control.outbox(session),
            committed: with_zero_offsets_for_empty_partitions(committed, &inputs, &partitions, |partition| {
                partition.to_commit(control.incarnation.kafka, owner.name())
            }),
            partitions: partitions.clone(),
            announced_to: Positions::new(),
            batches_saved,
            unflushed: Unflushed::new(session.timing.flush_time),
            durable: partitions.iter().map(|partition| (partition.number, partition.durable)).collect(),
        };
        if !lost.is_empty() {
            // The next recovery finds them on the topic, and brings them into the marks.
            self.transactor = Some(poller.during(announcer.republish(transactor, lost)).await?);
            return Err(Fault::Interrupted(Interruption::Republished));
        }
        let assignment = Assignment::new(owner, session, control, partitions, sender, cache, batches_saved)?;

        // The announcer may finish what is queued, unless the group moves on meanwhile. Then its
        // transactor is dropped, and making the next one completes or aborts a commit that was in flight.
        let ended = CancellationToken::new();
        let applying = async {
            let applied = assignment.run(poller, &mut self.budget).await;
            poller.during(ended.cancelled().map(Ok)).await.ok();
            ended.cancel();
            applied
        };
        let announcing = async {
            let _ends = ended.clone().drop_guard();
            ended.run_until_cancelled(announcer.run(transactor, receiver)).await.transpose()
        };
        let (applied, announced) = futures::join!(applying, announcing);
        match announced {
            Ok(transactor) => self.transactor = transactor,
            Err(fault) => return applied.and(Err(fault)),
        }
        applied
    }
}

fn report_no_partitions() {
    telemetry::owning(&Owned { states: StateName::ALL.map(|state| (state.code(), 0)).into(), ..Owned::default() });
}

/// Counts a partition that is empty and has no offset as committed at zero, so that no transaction is spent on it.
fn with_zero_offsets_for_empty_partitions(
    mut committed: Offsets,
    inputs: &[TopicPartition],
    partitions: &[Partition],
    to_commit: impl Fn(&Partition) -> Committed,
) -> Offsets {
    for (input, partition) in inputs
        .iter()
        .zip(partitions)
        .filter(|(_, partition)| partition.position.max(partition.committed_at_handover) == 0)
    {
        committed.entry(input.clone()).or_insert_with(|| to_commit(partition));
    }
    committed
}

impl<L: Log, S: Store> GroupWorker<L> for Apply<L, S> {
    fn join(&self) -> Result<L::Member> {
        let Home { log, names, .. } = &self.owner.home;
        log.join(&names.apply_group(), std::slice::from_ref(&names.by_player))
    }

    async fn serve(&mut self, member: &mut L::Member, session: &GroupSession<'_>) -> Result<()> {
        let Owner { home, instance, limits, .. } = &self.owner;
        report_no_partitions();
        member.read_from(&Positions::new()).await?;
        if self.transactor.is_none() {
            // This also completes or aborts a transaction whose commit failed, before recovery reads the offsets.
            let id = home.names.apply_transactions(instance);
            self.transactor = Some(home.log.transactor(&id, limits.transaction_timeout).await?);
        }
        member.poll(0, Duration::ZERO).await?;
        // Partitions that were added to the topic belong to no player until the journal says so.
        let mut assignment = member.assignment();
        if assignment.iter().flat_map(|(inputs, _)| inputs).any(|input| input.number >= home.partitions as i32) {
            let current = journal::current(home).await?;
            if current.partitions != home.partitions {
                self.owner.home = current;
                return Err(Fault::Interrupted(Interruption::Rearranged));
            }
        }
        if let Some((inputs, _)) = &mut assignment {
            inputs.retain(|input| input.number < home.partitions as i32);
        }
        let Some(assignment) = assignment.filter(|(inputs, _)| !inputs.is_empty()) else {
            match member.assignment() {
                Some(_) => session.progress(),
                None => session.waiting_to_join(),
            }
            return member.poll(0, IDLE_WAIT).await.map(drop);
        };
        member.pace_for(assignment.0.len());
        let owned = self.own(&mut Poller::new(member), assignment, session).await;
        self.owner.leads.store(false, Ordering::Relaxed);
        report_no_partitions();
        if owned == Err(Fault::Interrupted(Interruption::Rearranged)) {
            self.owner.home = self.owner.home.following(&Journal::copy(&self.owner.store).await?);
        }
        owned
    }

    async fn probe(&self) -> Result<()> {
        let home = &self.owner.home;
        let store = &self.owner.store;
        home.topic_ids().await?;
        store.id().await.map(drop)
    }
}
