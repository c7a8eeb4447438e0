//! The start of an assignment: every step between a rebalance and the first batch, in the order that they need.

use super::control_state::ControlState;
use super::owner::Owner;
use super::partition::Partition;
use super::recover::{RecoverySnapshot, SnapshotBasis};
use super::{regroup, rewind};
use crate::control::erasures::Erasures;
use crate::control::journal::{self, Journal};
use crate::control::{curves, standby};
use crate::group::membership::GroupSession;
use crate::ports::{Log, Offsets, Result, Store, TopicPartition};
use crate::store::load::Loader;
use crate::telemetry;
use crate::wire::announcement::Announcement;

/// Where an assignment starts.
pub struct Recovered<'a, L, S> {
    pub control: ControlState<'a, L, S>,
    pub partitions: Vec<Partition>,
    /// The group's offsets.
    pub committed: Offsets,
    /// To be published again, each in the partition that it comes with, before anything else is.
    pub lost: Vec<(i32, Announcement)>,
}

pub async fn recover<'a, L: Log, S: Store>(
    owner: &'a Owner<L, S>,
    session: &GroupSession<'_>,
    erasures: &'a mut Erasures,
    inputs: &[TopicPartition],
) -> Result<Recovered<'a, L, S>> {
    let Owner { home, store, .. } = owner;
    let retry_policy = session.retry_policy();
    // First, so that a restart during any of the reads below is noticed afterwards.
    let incarnation = retry_policy.retry(|| home.incarnation(store)).await?;
    let store_id = Loader { store, retry_policy }.store_id().await?;
    // After the id is read. Otherwise a former home could take the new home's id for a restore, and write under it.
    standby::check_datacenter(store).await?;
    let topics = home.topic_ids().await?;
    let journal = Journal::sync(home, store, store_id, &topics).await?;
    let mut basis = SnapshotBasis { incarnation, store_id, topics, journal };
    let mut control = ControlState::open(owner, retry_policy, erasures, &basis).await?;

    let copy = store.curves().await?;
    if control.lacks_curves_of(&copy) {
        // Kafka has lost the topic's end. The first refresh reads what is put back, before anyone is judged.
        curves::extend(home, &copy).await?;
    }

    if regroup::is_due(&basis.journal, store_id, home.partitions) {
        let mut of_every_partition = RecoverySnapshot::take(home, store, basis.clone(), &home.inputs()).await?;
        of_every_partition.rewind_after_any_change();
        control.sync_erasures().await?;
        let outbox = control.outbox(session);
        let regrouping = regroup::run(&outbox, &of_every_partition, &control.erasures.erased, &control.shared.target);
        basis.journal.facts.extend(Box::pin(regrouping).await?);
    }

    let mut snapshot = RecoverySnapshot::take(home, store, basis, inputs).await?;
    snapshot.rewind_after_any_change();
    control.use_journal(snapshot.journal.clone()).await?;
    // After the snapshot, which waits for a predecessor's last commit. Its erasures are on the topic by then.
    control.sync_erasures().await?;
    let repairs = Box::pin(rewind::inspect(home, store, session, &mut snapshot, &control.erasures.erased)).await?;
    // Had a server restarted during those reads, what it lost would be mistaken for a gap.
    control.check_incarnation().await?;
    let rewound = inputs.iter().filter(|input| snapshot.rewound.contains_key(&input.number));
    telemetry::rewound(rewound.count(), repairs.lost.len());

    let mut partitions = Vec::new();
    let mut new_facts = Vec::new();
    for input in inputs {
        let (partition, facts) = snapshot.resume(input.number);
        partitions.push(partition);
        new_facts.extend(facts);
    }
    new_facts.extend(repairs.facts);
    let mut journal = snapshot.journal;
    new_facts.retain(|fact| journal.facts.insert(fact.clone()));
    // A gap must be in the journal before any checkpoint advances past what is missing.
    journal::record(home, store, &new_facts).await?;
    control.use_journal(journal).await?;
    Ok(Recovered { control, partitions, committed: snapshot.committed, lost: repairs.lost })
}
