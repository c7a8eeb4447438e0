//! Stopping a former home for good, and bringing over what its topics hold and the store may lack.
//!
//! A planned move does this before the new home starts. After the loss of a region, `replay` does it once
//! that region is back. Every step repeats harmlessly.

use std::time::Duration;

use super::clusters::Cluster;
use crate::apply::{leave_out_erased, marks};
use crate::control::erasures::Erasures;
use crate::control::journal::Journal;
use crate::control::mirror::MirroredTable;
use crate::control::{Home, curves, journal};
use crate::ledger::Erased;
use crate::ops::grant::index;
use crate::ops::replay::{Refused, Resender};
use crate::ops::wait::remaining;
use crate::ops::{OnProgress, curve, dead_letters, grant, loader, topics};
use crate::ports::{Extents, Fault, Interruption, Log, Member, Offsets, Result, Scan, Server, SourceOffsets, Store};
use crate::primitives::{StoreId, Time};
use crate::retry::RetryPolicy;
use crate::route::Feed;
use crate::wire::input::Source;
use crate::wire::journal::{Fact, Move};
use crate::wire::parcel::{Packer, Parcel};
use crate::wire::{Unreadable, parcel};

/// Under this name, which no source can have, a new home's store notes the former one's checkpoints.
pub const FORMER: &str = "former home";
/// Longer than a group waits for a member that has stopped polling.
const FENCE_WITHIN: Duration = Duration::from_secs(90);

pub struct Drain<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub store_id: StoreId,
    pub former: &'a Cluster<L>,
    pub moved: &'a Move,
    pub grants: &'a Source,
    pub progress: OnProgress<'a>,
}

#[derive(Default)]
pub struct Drained {
    /// What the former home no longer holds.
    pub lost: Vec<String>,
}

impl Drained {
    pub fn out_of_reach(moved: &Move) -> Self {
        let lost =
            format!("the topics of the home that was left at {} are in no source's cluster that answers", moved.at);
        Self { lost: vec![lost] }
    }
}

/// Whether the home that is drained into has applied anything since the move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewHome {
    NotStarted,
    Started,
}

impl<L: Log, S: Store> Drain<'_, L, S> {
    pub async fn run(&self, new_home: NewHome) -> Result<Drained> {
        let Self { home, store, former, .. } = *self;
        let names = &*home.names;
        let mut drained = Drained::default();
        let committed = self.stop_former().await?;
        // Gaps and repartitions that the standby has not heard of. Its store ids are no concern of ours.
        let mut theirs = Journal::on_topic(&former.home).await?;
        let ours = Journal::copy(store).await?;
        theirs.facts.retain(|fact| !matches!(fact, Fact::Store { .. }) && !ours.facts.contains(fact));
        topics::grow(home, home.following(&theirs).partitions).await?;
        journal::record(home, store, &Vec::from_iter(theirs.facts)).await?;

        let mut erasures = Erasures::default();
        let of = (self.store_id, home.topic_id(&names.erasures).await?);
        erasures.sync(home, store, of).await?;
        erasures.add_from_topic(home, &former.home).await?;
        erasures.sync(home, store, of).await?;
        if !curve::extend(home, store, &curves::read(&former.home).await?).await? {
            drained.lost.push("a change of curve that the former home made last is not in force".into());
        }

        let held = store.source_offsets(self.store_id).await?;
        for topic in [&names.level_up, &names.revoked].into_iter().filter(|topic| self.moved.left.contains_key(*topic))
        {
            let unmarked = self.ranges_not_in_store(topic, &[FORMER], &held, &mut drained).await?;
            marks::catch_up(&former.home, &unmarked, &loader(store), &erasures.erased).await?;
        }
        let input = self.ranges_not_in_store(&names.by_player, &[FORMER], &held, &mut drained).await?;
        let unjudged = Some(&committed).filter(|_| new_home == NewHome::NotStarted);
        self.send_on(&input, unjudged, &erasures.erased, &mut drained).await?;
        let grants = self
            .ranges_not_in_store(&names.grants, &[Source::GRANTS, MirroredTable::GrantIds.name()], &held, &mut drained)
            .await?;
        // The letters come first, so that a grant whose letter was dismissed is not counted.
        dead_letters::carry_over::<L, S>(&former.home, home).await?;
        self.take_grants(&grants).await?;
        grant::carry::adjustments(&former.home, home, store, &erasures.erased).await?;
        Ok(drained)
    }

    /// Afterwards no level-up or grant is committed there. Returns the offsets at which its owners stopped.
    ///
    /// Joining their group starts a generation. Its owners read the journal first and stop, and the broker
    /// refuses those of any earlier one.
    async fn stop_former(&self) -> Result<Offsets> {
        let former = &self.former.home;
        let names = &self.home.names;
        let moves: Vec<Fact> = Journal::copy(self.store).await?.moves().cloned().map(Fact::Moved).collect();
        journal::publish(former, &moves).await?;
        let group = names.apply_group();
        let progress = self.progress;
        let mut member = former.log.join(&group, std::slice::from_ref(&names.by_player))?;
        let join = async {
            while member.assignment().is_none() {
                progress("stopping the former home", 0.0);
                match member.poll(0, Duration::from_millis(100)).await {
                    Ok(_) | Err(Fault::Interrupted(Interruption::Rebalanced)) => {}
                    Err(fault) => return Err(fault),
                }
            }
            Ok(())
        };
        let joined = tokio::time::timeout(FENCE_WITHIN, join).await;
        member.leave().await;
        joined.map_err(|_| {
            Fault::Unavailable(Server::Kafka, format!("group {group} of the former home does not answer"))
        })??;
        former.log.transactor(&names.grant_transactions(), FENCE_WITHIN).await?;
        let inputs = Vec::from_iter(former.extents(&names.by_player).await?.into_keys());
        RetryPolicy::For(FENCE_WITHIN).retry(|| former.log.committed(&group, &inputs)).await
    }

    /// The records of a topic from where the store is sure to hold them, by the offsets noted under these names.
    async fn ranges_not_in_store(
        &self,
        topic: &str,
        noted_as: &[&str],
        held: &SourceOffsets,
        drained: &mut Drained,
    ) -> Result<Extents> {
        let former = &self.former.home;
        let id = self.former.topics.get(topic);
        let mut lost = Vec::new();
        let retained = former.extents(topic).await?;
        if id != self.moved.left.get(topic) {
            lost.push(format!("topic {topic} of the former home was made again"));
        }
        let mut ranges_not_in_store = former.log.since(retained.clone(), self.moved.read_from).await?;
        for (partition, extent) in &mut ranges_not_in_store {
            let noted = |name: &&str| held.get(&(name.to_string(), *id?, partition.number)).copied();
            let noted = noted_as.iter().map(noted).min().flatten().unwrap_or(0);
            let start = retained[partition].start;
            lost.extend(
                (noted < start).then(|| {
                    format!("offsets {noted} to {} of {partition} have expired in the former home", start - 1)
                }),
            );
            extent.start = extent.start.min(noted).max(start);
        }
        // The noted offsets may have reached the standby while rows from before them never did.
        let horizon = former.log.retention().map(|retention| former.now().before(retention));
        if Some(self.moved.read_from) < horizon && retained.values().any(|extent| extent.start > 0) && lost.is_empty() {
            lost.push(format!("records of {topic} since {} may have expired in the former home", self.moved.read_from));
        }
        drained.lost.append(&mut lost);
        Ok(ranges_not_in_store)
    }

    /// Records past the `unjudged` offsets keep their time of arrival. By that, an owner knows the entries that its
    /// predecessor stored and never committed, and names them in their level-ups.
    async fn send_on(
        &self,
        input: &Extents,
        unjudged: Option<&Offsets>,
        erased: &Erased,
        drained: &mut Drained,
    ) -> Result<()> {
        let home = self.home;
        let mut scan = self.former.home.log.scan(input)?;
        let total = remaining(input, |_| None).max(1);
        let journal = Journal::copy(self.store).await?;
        let topic = self.former.home.topic_id(&home.names.by_player).await?;
        let mut unreadable = 0;
        while let Some(chunk) = scan.next().await? {
            let mut parcels = Vec::new();
            for record in &chunk.records {
                let Parcel { source, mut items, .. } = match parcel::decode(&record.value) {
                    Ok(parcel) => parcel,
                    Err(why) => {
                        unreadable += usize::from(
                            why != Unreadable::Foreign && !journal.skips(&record.partition, topic, record.offset),
                        );
                        continue;
                    }
                };
                leave_out_erased(&mut items, erased);
                let is_unjudged =
                    |offsets: &Offsets| offsets.get(&record.partition).is_none_or(|its| its.offset <= record.offset);
                let arrived_at: Option<Time> = (!unjudged.is_some_and(is_unjudged)).then(|| home.now());
                parcels.extend(home.parcels(Packer::again(home.partitions, &source, &items, arrived_at)));
            }
            RetryPolicy::BRIEF.retry(|| home.log.send(&parcels)).await?;
            let left = remaining(input, |partition| chunk.positions.get(partition).copied());
            (self.progress)("draining the former home", 1.0 - left as f64 / total as f64);
        }
        if unreadable > 0 {
            drained.lost.push(format!("{unreadable} records of the former home cannot be read"));
        }
        Ok(())
    }

    /// Counts them, and uses their ids up.
    async fn take_grants(&self, grants: &Extents) -> Result<()> {
        let Self { home, store, former, .. } = *self;
        let feed = Feed { source: self.grants.clone(), log: former.home.log.clone() };
        Resender::start(home, Refused::GetsALetter, self.progress).await?.records(&feed, grants).await?;
        let mut scan = feed.log.scan(grants)?;
        while let Some(chunk) = scan.next().await? {
            store.save_grant_parts(&index::parts_of(home, &chunk.records)).await?;
        }
        // Should the home return there, none of this is to seem lost once it has expired.
        let topic = former.home.topic_id(&home.names.grants).await?;
        let mut reached = SourceOffsets::new();
        for (partition, extent) in grants {
            reached.extend(
                [Source::GRANTS, MirroredTable::GrantIds.name()]
                    .map(|name| ((name.to_owned(), topic, partition.number), extent.end)),
            );
        }
        store.save_source_offsets(self.store_id, &reached).await
    }
}
