//! What an owner must keep an eye on besides its partitions: the curves, the journal, the erasures,
//! and whether the servers, the store and the topics are still the ones that it started with.

use std::time::Duration;

use tokio::time::Instant;

use super::outbox::Outbox;
use super::owner::Owner;
use super::partition::{Partition, SharedState};
use super::recover::{Basis, RecoverySnapshot};
use super::{regroup, rewind};
use crate::control::curves::CurveReader;
use crate::control::erasures::Erasures;
use crate::control::journal::{Journal, MOVE_UNDER_WAY, moved_away};
use crate::control::{curves, journal, standby};
use crate::curves::CurveVersion;
use crate::group::membership::Term;
use crate::ledger::StoreId;
use crate::ports::{
    Fault, Incarnation, Interruption, Log, Offsets, Record, Result, Server, Store, TopicIds, TopicPartition,
};
use crate::retry::RetryPolicy;
use crate::store::load::Loader;
use crate::telemetry;
use crate::wire::journal::{Fact, TopicId};
use crate::wire::v1;

/// How often the journal and the ids of all our topics are looked at.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How often the store's copy of the journal is read, which takes all of it.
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
    reader: CurveReader,
    pub curves: CurveVersion,
    pub shared: SharedState,
    looked_at: Instant,
    compared_at: Instant,
}

/// Where an assignment starts.
pub struct Recovered {
    pub partitions: Vec<Partition>,
    /// The group's offsets.
    pub committed: Offsets,
    /// To be published again, each in the partition that it comes with, before anything else is.
    pub lost_level_ups: Vec<(i32, v1::LevelUp)>,
}

impl<'a, L: Log, S: Store> ControlState<'a, L, S> {
    pub async fn recover(
        owner: &'a Owner<L, S>,
        term: &Term<'_>,
        erasures: &'a mut Erasures,
        inputs: &[TopicPartition],
    ) -> Result<(Self, Recovered)> {
        let Owner { home, store, .. } = owner;
        let retry_policy = term.retry_policy();
        // First, so that a restart during the reads below is noticed afterwards.
        let incarnation = retry_policy.retry(|| home.incarnation(store)).await?;
        let store_id = Loader { store, retry_policy }.store_id().await?;
        // After the id, so that a new home's id is never taken for a restore of ours. A former home writes nothing.
        standby::check_datacenter(store).await?;
        let topics = home.topic_ids().await?;
        let unread = CurveReader::default();
        let (journal, on_topic) =
            futures::try_join!(Journal::sync(home, store, store_id, &topics), unread.caught_up(home))?;
        let mut control = Self {
            owner,
            retry_policy,
            store_id,
            incarnation,
            has_standby: !store.standbys().await?.is_empty(),
            topics: topics.clone(),
            journal: Journal::default(),
            erasures,
            reader: unread,
            curves: CurveVersion::default(),
            shared: SharedState::default(),
            looked_at: Instant::now(),
            compared_at: Instant::now(),
        };
        // The journal first: a store that has been replaced is not to be written to.
        control.use_journal(journal.clone()).await?;
        control.use_curves(on_topic.unwrap_or_default()).await?;
        let copy = store.curves().await?;
        if copy.records().len() > control.reader.curves.records().len() {
            // Kafka has lost the topic's end. The first look reads what is put back, before anyone is judged.
            curves::extend(home, &copy).await?;
        }

        let mut basis = Basis { incarnation, store_id, topics, journal };
        if regroup::is_due(&basis.journal, store_id, home.partitions) {
            let mut all = RecoverySnapshot::take(home, store, basis.clone(), &home.inputs()).await?;
            all.rewind_after_any_change();
            control.sync_erasures().await?;
            let outbox = control.outbox(term);
            let Self { erasures, shared, .. } = &control;
            let facts = Box::pin(regroup::run(&outbox, &all, &erasures.erased, &shared.goal)).await?;
            basis.journal.facts.extend(facts);
        }
        let mut survey = RecoverySnapshot::take(home, store, basis, inputs).await?;
        survey.rewind_after_any_change();
        control.use_journal(survey.journal.clone()).await?;
        // After the survey, which waits for a predecessor's commit: its erasures are on the topic by then.
        control.sync_erasures().await?;
        let repairs = Box::pin(rewind::inspect(home, store, &mut survey, &control.erasures.erased)).await?;
        // What was read under a later incarnation would be taken for a loss that the checkpoints do not explain.
        control.check_incarnation().await?;
        let rewound = inputs.iter().filter(|input| survey.rewound.contains_key(&input.number));
        telemetry::rewound(rewound.count(), repairs.lost_level_ups.len());
        let (partitions, facts): (Vec<Partition>, Vec<Vec<Fact>>) =
            inputs.iter().map(|input| survey.resume(input.number)).unzip();
        let mut journal = survey.journal;
        let facts = facts.into_iter().flatten().chain(repairs.facts);
        let new: Vec<Fact> = facts.filter(|fact| journal.facts.insert(fact.clone())).collect();
        // Before any checkpoint moves past what is missing.
        journal::record(home, store, &new).await?;
        control.use_journal(journal).await?;
        Ok((control, Recovered { partitions, committed: survey.committed, lost_level_ups: repairs.lost_level_ups }))
    }

    async fn check_incarnation(&self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        let is_same = self.retry_policy.retry(|| home.incarnation(store)).await? == self.incarnation;
        if is_same { Ok(()) } else { Err(Fault::Interrupted(Interruption::ServerRestarted)) }
    }

    /// Of the by-player topic and the level-up topic.
    pub fn topic_pair(&self) -> (TopicId, TopicId) {
        let names = &self.owner.home.names;
        (self.topics[&names.by_player], self.topics[&names.level_up])
    }

    pub fn outbox<'t>(&self, term: &'t Term<'t>) -> Outbox<'t, L, S>
    where
        'a: 't,
    {
        let Owner { home, store, .. } = self.owner;
        let topic = self.topic_pair().1;
        Outbox { home, store, term, store_id: self.store_id, topic, incarnation: self.incarnation }
    }

    pub fn skips(&self, record: &Record) -> bool {
        self.journal.skips(record, self.topic_pair().0)
    }

    /// Call it after a poll. Then a record that was sent after a change of curve is never judged by
    /// the old one, and a record of a new or truncated by-player topic is never taken for the next of the old.
    /// Says whether the journal has grown.
    pub async fn look(&mut self, has_records: bool) -> Result<bool> {
        let Owner { home, store, .. } = self.owner;
        let retry_policy = self.retry_policy;
        let at_everything = self.looked_at.elapsed() >= LOOK_EVERY;
        let same_topics = || async {
            match (at_everything, has_records) {
                (true, _) => Ok(home.topic_ids().await? == self.topics),
                (false, true) => Ok(home.topic_id(&home.names.by_player).await? == self.topic_pair().0),
                (false, false) => Ok(true),
            }
        };
        let (curves, same_topics) =
            futures::try_join!(retry_policy.retry(|| self.reader.caught_up(home)), retry_policy.retry(same_topics))?;
        if !same_topics {
            return Err(Fault::Interrupted(Interruption::TopicChanged));
        }
        self.check_incarnation().await?;
        if let Some(curves) = curves {
            self.use_curves(curves).await?;
        }
        if !at_everything {
            return Ok(false);
        }
        self.looked_at = Instant::now();
        self.has_standby = !retry_policy.retry(|| store.standbys()).await?.is_empty();
        if retry_policy.retry(|| self.erasures.is_behind(home)).await? {
            self.sync_erasures().await?;
        }
        if self.compared_at.elapsed() >= COMPARE_EVERY {
            self.compare_journal_with_its_copy().await?;
        }
        let Some(journal) = retry_policy.retry(|| self.journal.caught_up(home)).await? else { return Ok(false) };
        let new = Vec::from_iter(&journal.facts - &self.journal.facts);
        retry_policy.retry(|| store.save_facts(&new)).await?;
        self.use_journal(journal).await?;
        // Whoever filled such a gap has raised marks of our players, which the cache knows nothing of.
        if home.past.was_rearranged() && new.iter().any(|fact| matches!(fact, Fact::Closed { .. })) {
            return Err(Fault::Interrupted(Interruption::MarksRaised));
        }
        Ok(!new.is_empty())
    }

    /// Fails if the store alone has a fact: Kafka lost it in a crash, and its copy landed after our recovery.
    /// The next recovery puts it back on the topic.
    async fn compare_journal_with_its_copy(&mut self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        self.compared_at = Instant::now();
        // The copy first, because a fact is published before it is saved.
        let copy = self.retry_policy.retry(|| store.facts()).await?;
        let newer = self.retry_policy.retry(|| self.journal.caught_up(home)).await?;
        let is_whole = copy.is_subset(&newer.as_ref().unwrap_or(&self.journal).facts);
        if is_whole { Ok(()) } else { Err(Fault::Interrupted(Interruption::ServerRestarted)) }
    }

    /// For an item in another's partition, which Route may have put there because it heard of a repartition first.
    /// Fails if so. Otherwise the item was packed under a lower count, and is to be sent on.
    pub async fn check_count(&self) -> Result<()> {
        // Its other news is left to `look`, so that the situation does not change in the middle of a batch.
        let newer = self.retry_policy.retry(|| self.journal.caught_up(&self.owner.home)).await?;
        newer.map_or(Ok(()), |journal| self.check_arrangement(&journal))
    }

    fn check_arrangement(&self, journal: &Journal) -> Result<()> {
        let home = &self.owner.home;
        let is_unchanged = home.following(journal).is_arranged_like(home);
        if is_unchanged { Ok(()) } else { Err(Fault::Interrupted(Interruption::Rearranged)) }
    }

    async fn sync_erasures(&mut self) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        self.erasures.sync(home, store, (self.store_id, self.topics[&home.names.erasures])).await?;
        telemetry::erased_players(self.erasures.erased.count());
        Ok(())
    }

    async fn use_curves(&mut self, reader: CurveReader) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        let missing = || Fault::Unavailable(Server::Kafka, format!("{} holds no curve: run init", home.names.curves));
        self.curves = reader.curves.current().ok_or_else(missing)?.clone();
        self.retry_policy.retry(|| store.save_curves(&reader.curves)).await?;
        self.reader = reader;
        self.shared = SharedState::new(&self.curves, self.shared.gaps.clone());
        telemetry::curve_in_use(self.curves.version);
        Ok(())
    }

    async fn use_journal(&mut self, journal: Journal) -> Result<()> {
        let Owner { home, store, .. } = self.owner;
        journal.check_home(&self.topics)?;
        if let Some(last) = journal.last_move().filter(|last| last.store > self.store_id) {
            let is_here = last.datacenter == store.datacenter();
            let under_way = Fault::Unavailable(Server::Kafka, MOVE_UNDER_WAY.into());
            return Err(if is_here { under_way } else { moved_away(&last.datacenter) });
        }
        self.check_arrangement(&journal)?;
        if let Err(replaced) = journal.check_store(self.store_id) {
            // The newer store may well be this very keyspace.
            let is_elsewhere = self.retry_policy.retry(|| store.id()).await? == Some(self.store_id);
            return Err(if is_elsewhere { replaced } else { Fault::Interrupted(Interruption::StoreChanged) });
        }
        let gaps = journal.gaps(&home.names, self.store_id, &self.topics);
        let held_back = (0..home.partitions as i32).filter(|number| gaps.holds_back(*number)).count();
        telemetry::gaps_open(
            held_back,
            &journal::describe(gaps.open.iter().filter(|gap| !self.shared.gaps.open.contains(gap))),
        );
        telemetry::arranged(home.partitions, gaps.undrained.len());
        self.journal = journal;
        self.shared = SharedState::new(&self.curves, gaps);
        Ok(())
    }
}
