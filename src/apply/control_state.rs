//! An owner's view of the control plane: the curves, the journal and the erasures, and whether the servers, the
//! store and the topics are still the ones that the assignment started with.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::outbox::Outbox;
use super::owner::Owner;
use super::partition::{SharedState, progress_walk};
use super::recover::SnapshotBasis;
use crate::control::curves;
use crate::control::erasures::Erasures;
use crate::control::follow::TopicReading;
use crate::control::journal::{self, Gaps, Journal, MOVE_UNDER_WAY, moved_away};
use crate::control::progress::ProgressTopic;
use crate::control::watcher::CurvesTopic;
use crate::curves::{CurveVersion, Curves};
use crate::group::membership::GroupSession;
use crate::ports::{Fault, Incarnation, Interruption, Log, Record, Result, Server, Store, TopicIds, TopicPartition};
use crate::primitives::StoreId;
use crate::retry::RetryPolicy;
use crate::telemetry;
use crate::wire::announcement::PerOutput;
use crate::wire::journal::{Fact, TopicId};

/// How often the journal, the erasures and the ids of all our topics are read.
const FULL_REFRESH_EVERY: Duration = Duration::from_secs(1);
/// How often the store's copies of the journal and the curves are compared with their topics.
const COMPARE_EVERY: Duration = Duration::from_secs(30);

pub struct ControlState<'a, L, S> {
    owner: &'a Owner<L, S>,
    retry_policy: RetryPolicy,
    pub store_id: StoreId,
    pub incarnation: Incarnation,
    pub has_standby: bool,
    topics: TopicIds,
    journal: Journal,
    pub erasures: &'a mut Erasures,
    pub curves: CurveVersion,
    /// The reading of their topic that `curves` is from.
    pub curves_topic: Arc<TopicReading<CurvesTopic>>,
    pub shared: SharedState,
    refreshed_at: Instant,
    compared_at: Instant,
}

/// What a refresh found in the journal.
#[derive(PartialEq, Eq)]
pub enum JournalNews {
    None,
    NewFacts,
}

impl<'a, L: Log, S: Store> ControlState<'a, L, S> {
    pub async fn open(
        owner: &'a Owner<L, S>,
        retry_policy: RetryPolicy,
        erasures: &'a mut Erasures,
        basis: &SnapshotBasis,
    ) -> Result<Self> {
        let mut control = Self {
            owner,
            retry_policy,
            store_id: basis.store_id,
            incarnation: basis.incarnation,
            has_standby: !owner.store.standbys().await?.is_empty(),
            topics: basis.topics.clone(),
            journal: Journal::default(),
            erasures,
            curves: CurveVersion::default(),
            curves_topic: Arc::default(),
            shared: SharedState::default(),
            refreshed_at: Instant::now(),
            compared_at: Instant::now(),
        };
        // The journal first: it fails if this store has been replaced, and reading the curves writes to the store.
        control.use_journal(basis.journal.clone()).await?;
        control.read_curves().await?;
        Ok(control)
    }

    pub fn basis(&self) -> SnapshotBasis {
        let Self { incarnation, store_id, .. } = *self;
        SnapshotBasis { incarnation, store_id, topics: self.topics.clone(), journal: self.journal.clone() }
    }

    pub async fn check_incarnation(&self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        let is_same = self.retry_policy.retry(|| home.incarnation(store)).await? == self.incarnation;
        if is_same { Ok(()) } else { Err(Fault::Interrupted(Interruption::ServerRestarted)) }
    }

    /// The id of the by-player topic.
    pub fn input_topic(&self) -> TopicId {
        self.topics[&self.owner.home.names.by_player]
    }

    pub fn outbox<'t>(&self, session: &'t GroupSession<'t>) -> Outbox<'t, L, S>
    where
        'a: 't,
    {
        let Owner { home, store, .. } = self.owner;
        let topics = PerOutput::from_fn(|topic| self.topics[home.names.output(topic)]);
        Outbox { home, store, session, store_id: self.store_id, topics, incarnation: self.incarnation }
    }

    pub fn progress_topic(&self) -> ProgressTopic {
        ProgressTopic::of(&self.owner.home, &self.journal)
    }

    pub fn skips(&self, record: &Record) -> bool {
        self.journal.skips(&record.partition, self.input_topic(), record.offset)
    }

    pub fn lacks_curves_of(&self, copy: &Curves) -> bool {
        copy.records().len() > self.curves_topic.state.curves.records().len()
    }

    /// Call it after each poll, before the `polled` records are applied. Then a record that was sent after a change
    /// of curve is never judged by the old curve, and no record of a new or truncated by-player topic is mistaken
    /// for the next record of the old one.
    pub async fn refresh(&mut self, polled: &[Record]) -> Result<JournalNews> {
        let home = &self.owner.home;
        let retry_policy = self.retry_policy;
        let is_full = self.refreshed_at.elapsed() >= FULL_REFRESH_EVERY;
        let topics_are_the_same = || async {
            if is_full {
                return Ok(home.topic_ids().await? == self.topics);
            }
            Ok(polled.is_empty() || home.topic_id(&home.names.by_player).await? == self.input_topic())
        };
        let curves = TopicPartition::new(&home.names.curves, 0);
        let (curves_end, topics_are_the_same) =
            futures::try_join!(retry_policy.retry(|| home.log.end(&curves)), retry_policy.retry(topics_are_the_same))?;
        if !topics_are_the_same {
            return Err(Fault::Interrupted(Interruption::TopicChanged));
        }
        self.check_incarnation().await?;
        if curves_end > self.curves_topic.end {
            self.read_curves().await?;
        }
        if is_full { self.refresh_the_rest().await } else { Ok(JournalNews::None) }
    }

    async fn refresh_the_rest(&mut self) -> Result<JournalNews> {
        let Owner { home, store, .. } = self.owner;
        let retry_policy = self.retry_policy;
        self.refreshed_at = Instant::now();
        self.has_standby = !retry_policy.retry(|| store.standbys()).await?.is_empty();
        if retry_policy.retry(|| self.erasures.is_behind(home)).await? {
            self.sync_erasures().await?;
        }
        if self.compared_at.elapsed() >= COMPARE_EVERY {
            self.compare_topics_with_copies().await?;
        }

        let mut journal = self.read_journal().await?;
        let new = Vec::from_iter(&journal.facts - &self.journal.facts);
        if new.is_empty() {
            return Ok(JournalNews::None);
        }
        retry_policy.retry(|| store.save_facts(&new)).await?;
        journal.facts.extend(self.journal.facts.iter().cloned());
        self.use_journal(journal).await?;
        // So that no fact is acted on under older curves: a bad one may be rolled back just before its pause ends.
        self.read_curves().await?;
        // After a move or a repartition, whoever closes a gap raises marks of our players behind the cache's back.
        if home.topology.was_rearranged() && new.iter().any(|fact| matches!(fact, Fact::Closed { .. })) {
            return Err(Fault::Interrupted(Interruption::MarksRaised));
        }
        Ok(JournalNews::NewFacts)
    }

    async fn read_journal(&self) -> Result<Journal> {
        self.retry_policy.retry(|| Journal::on_topic(&self.owner.home)).await
    }

    /// The store alone has a fact or a change of curves if Kafka lost it in a crash, and its copy landed after our
    /// recovery. Such a fact ends the assignment, and the next recovery puts it back on its topic.
    async fn compare_topics_with_copies(&mut self) -> Result<()> {
        let store = &self.owner.store;
        self.compared_at = Instant::now();
        // The copies first, because a record is published before it is copied.
        let copied_facts = self.retry_policy.retry(|| store.facts()).await?;
        let copied_curves = self.retry_policy.retry(|| store.curves()).await?;
        let is_known = |fact: &Fact| self.journal.facts.contains(fact);
        let on_topic = self.read_journal().await?;
        if !copied_facts.difference(&on_topic.facts).all(is_known) {
            return Err(Fault::Interrupted(Interruption::ServerRestarted));
        }
        let home = &self.owner.home;
        if self.lacks_curves_of(&copied_curves) {
            // The next refresh reads whatever this puts back.
            self.retry_policy.retry(|| curves::extend(home, &copied_curves)).await?;
        }
        Ok(())
    }

    /// Call it before a stray is sent on. Fails if Route has heard of a repartition that this owner has not, in which
    /// case the item is no stray.
    pub async fn check_partition_count(&self) -> Result<()> {
        // The journal's other news is left to `refresh`, so that nothing changes in the middle of a batch.
        self.check_arrangement(&self.read_journal().await?)
    }

    fn check_arrangement(&self, journal: &Journal) -> Result<()> {
        let home = &self.owner.home;
        let is_unchanged = home.following(journal).is_arranged_like(home);
        if is_unchanged { Ok(()) } else { Err(Fault::Interrupted(Interruption::Rearranged)) }
    }

    pub async fn sync_erasures(&mut self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        self.erasures.sync(home, store, (self.store_id, self.topics[&home.names.erasures])).await?;
        telemetry::erased_players(self.erasures.erased.count());
        Ok(())
    }

    /// The store's copy is saved first, so that no level is judged by a version that only Kafka has.
    async fn read_curves(&mut self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        let reading = self.retry_policy.retry(|| home.watcher.curves(&home.log, &home.names)).await?;
        if reading.topic_id != self.topics[&home.names.curves] {
            return Err(Fault::Interrupted(Interruption::TopicChanged));
        }
        let history = &reading.state.curves;
        let missing = || Fault::Unavailable(Server::Kafka, format!("{} holds no curve: run init", home.names.curves));
        self.curves = history.current().ok_or_else(missing)?.clone();
        self.retry_policy.retry(|| store.save_curves(history)).await?;
        self.curves_topic = reading;
        self.update_shared_state(self.shared.gaps.clone());
        telemetry::curve_in_use(self.curves.version);
        Ok(())
    }

    fn update_shared_state(&mut self, gaps: Gaps) {
        let progress_topic = self.topics[&self.owner.home.names.progress];
        let progress = self
            .owner
            .publishes_progress
            .then(|| progress_walk(self.store_id, progress_topic, self.curves.version, &gaps));
        self.shared = SharedState::new(&self.curves, gaps, progress);
    }

    pub async fn use_journal(&mut self, journal: Journal) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        journal.check_home(&self.topics)?;
        if let Some(last) = journal.last_move().filter(|last| last.store > self.store_id) {
            let is_here = last.datacenter == store.datacenter();
            let under_way = Fault::Unavailable(Server::Kafka, MOVE_UNDER_WAY.into());
            return Err(if is_here { under_way } else { moved_away(&last.datacenter) });
        }
        self.check_arrangement(&journal)?;
        if let Err(replaced) = journal.check_store(self.store_id) {
            // If this keyspace has the newer id, it was restored under us, and recovering again is enough.
            let is_elsewhere = self.retry_policy.retry(|| store.id()).await? == Some(self.store_id);
            return Err(if is_elsewhere { replaced } else { Fault::Interrupted(Interruption::StoreChanged) });
        }
        let gaps = journal.gaps(&home.names, self.store_id, &self.topics);
        let held_back = (0..home.partitions as i32).filter(|number| gaps.holds_back(*number)).count();
        telemetry::gaps_open(
            held_back,
            &journal::describe(gaps.open.iter().filter(|gap| !self.shared.gaps.open.contains(gap))),
        );
        telemetry::paused(gaps.is_paused);
        telemetry::arranged(home.partitions, gaps.undrained.len());
        self.journal = journal;
        self.update_shared_state(gaps);
        Ok(())
    }
}
