//! Working out what a take-over would do. Nothing here writes.

use std::collections::BTreeMap;

use super::error::TakeOverError;
use crate::control::held;
use crate::control::journal::Journal;
use crate::ops::Deployment;
use crate::ops::regions::clusters::{self, Cluster};
use crate::ports::{Checkpoint, Log, Names, SourceOffsets, Store, TopicIds};
use crate::primitives::{StoreId, Time};
use crate::wire::input::Source;
use crate::wire::journal::{Fact, TopicId};

pub struct TakeOverRequest {
    pub former_home: FormerHome,
    /// The standby is known to hold all that was stored before this.
    pub since: Option<Time>,
    pub new_id: StoreId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FormerHome {
    /// It is looked for among the clusters of the sources.
    DrainIfItAnswers,
    LeaveAlone,
}

pub struct TakeOverPlan<L> {
    pub former_datacenter: String,
    /// When the standby's data ends. `None` if it does not hold a whole store.
    pub standby_ends: Option<Time>,
    pub read_from: Time,
    pub(super) new_id: StoreId,
    pub(super) old_id: StoreId,
    pub(super) journal: Journal,
    /// The ids of our topics in the former home.
    pub(super) left: TopicIds,
    pub(super) checkpoints: BTreeMap<i32, Checkpoint>,
    pub(super) clusters: Vec<Cluster<L>>,
}

impl<L: Log> TakeOverPlan<L> {
    /// The former home, if it is to be drained.
    pub(super) fn former(&self) -> Option<&Cluster<L>> {
        clusters::find(&self.clusters, &self.left)
    }

    pub fn drains(&self) -> bool {
        self.former().is_some()
    }
}

/// `None` if this is the home already.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    request: TakeOverRequest,
) -> Result<Option<TakeOverPlan<L>>, TakeOverError> {
    let TakeOverRequest { former_home, since, new_id } = request;
    let home = &deployment.home;
    let store = deployment.store()?;
    let others = match former_home {
        FormerHome::DrainIfItAnswers => deployment.feeds(),
        FormerHome::LeaveAlone => Vec::new(),
    };
    let (present, clusters, _) =
        futures::join!(home.topics_found(), clusters::answering(home, &others), store.reach_standbys());
    let present = present?;
    let mut journal = Journal::copy(store).await?;
    let (Some(old_id), Some(former_datacenter), Some(_)) =
        (store.id().await?, store.home_datacenter().await?, journal.newest_store())
    else {
        return Err(TakeOverError::NoCopy { datacenter: store.datacenter().to_owned() });
    };
    // The topics may know of more than the standby has heard of.
    for cluster in clusters.iter().filter(|cluster| cluster.topics.contains_key(&home.names.journal)) {
        let facts = Journal::on_topic(&cluster.home).await?.facts;
        if facts.iter().any(|fact| matches!(fact, Fact::Store { .. }) && journal.facts.contains(fact)) {
            journal.facts.extend(facts);
        }
    }
    journal.check_partitions(home.partitions)?;
    let unfinished = journal.unfinished_move().filter(|last| last.store > old_id);
    let left = unfinished.map_or_else(|| topics_in_use(&journal, &home.names, old_id, &present), |it| it.left.clone());
    if unfinished.is_none() && left == present && former_datacenter == store.datacenter() {
        return Ok(None);
    }

    let (mut checkpoints, contact, held) =
        futures::try_join!(store.checkpoints(old_id), store.contact(), held::last_noted(store, old_id))?;
    for number in 0..home.following(&journal).partitions as i32 {
        checkpoints.entry(number).or_default();
    }
    let is_whole = journal.newest_store() <= Some(old_id) && was_refilled(&journal, old_id, &checkpoints, &held);
    let standby_ends = checkpoints.values().map(|its| its.saved_at.min(home.now())).min().filter(|_| is_whole);
    let read_from = standby_ends.map_or(Time::MIN, |end| since.unwrap_or(contact.whole_until(end)));
    let mut plan = TakeOverPlan {
        new_id,
        former_datacenter,
        standby_ends,
        read_from,
        old_id,
        journal,
        left,
        checkpoints,
        clusters,
    };
    if former_home == FormerHome::LeaveAlone && plan.left == present {
        plan.clusters.clear();
    }
    if plan.drains() && !is_whole {
        return Err(TakeOverError::CopyNotWhole { datacenter: store.datacenter().to_owned() });
    }
    Ok(Some(plan))
}

/// Whether the store has ever held all that was committed. A checkpoint alone cannot always tell, because it
/// looks like a refill for a moment after every rebalance.
fn was_refilled(
    journal: &Journal,
    store: StoreId,
    checkpoints: &BTreeMap<i32, Checkpoint>,
    held: &SourceOffsets,
) -> bool {
    !journal.had_a_store_before(store)
        || journal.lineage(store).len() > 1
        // Route's offsets are noted only once everything before them is in the store.
        || held.keys().any(|(source, ..)| source == Source::GRANTS)
        || checkpoints.values().all(|its| its.input >= its.refill_to && its.saved_at > Time::MIN)
}

/// The ids that our topics have in the home, as far as the journal tells. `present` are those in this cluster.
///
/// If a topic was made again and that gap is open, nobody knows which id is the later. Both are left out, and stay gaps.
fn topics_in_use(journal: &Journal, names: &Names, store: StoreId, present: &TopicIds) -> TopicIds {
    let unexplained = journal.gaps(names, store, &TopicIds::new()).open;
    let mut ids = BTreeMap::<_, Vec<TopicId>>::new();
    for fact in journal.facts.iter().filter(|fact| unexplained.iter().any(|gap| gap.id == fact.id())) {
        if let Fact::Topic { name, id } = fact {
            ids.entry(name).or_default().push(*id);
        }
    }
    if present.iter().any(|(name, id)| ids.get(name) == Some(&vec![*id])) {
        return present.clone();
    }
    // A plain `init` in this cluster has told the journal of its topics too.
    ids.values_mut().for_each(|ids| ids.retain(|id| !present.values().any(|here| here == id)));
    ids.into_iter().filter(|(_, ids)| ids.len() == 1).map(|(name, ids)| (name.clone(), ids[0])).collect()
}
