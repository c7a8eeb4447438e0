//! What the first owners under a raised partition count do before they judge anyone.
//!
//! A player's last level-ups may be in any partition, so the marks catch up with them all. Each owner
//! has joined the group after it heard of the new count, which fences every owner under the old one.

use std::collections::BTreeMap;

use super::marks;
use super::outbox::Outbox;
use super::partition::WalkTarget;
use super::recover::RecoverySnapshot;
use crate::control::journal;
use crate::control::journal::Journal;
use crate::ledger::Erased;
use crate::ports::{Checkpoint, Extents, Log, Result, Scan, Store};
use crate::primitives::StoreId;
use crate::store::load::Loader;
use crate::wire::announcement::OutputTopic;
use crate::wire::journal::Fact;

/// A store that was made after the repartition has a gap instead, until every owner has recovered.
pub fn is_due(journal: &Journal, store: StoreId, count: u32) -> bool {
    let lineage = journal.lineage(store);
    journal.repartitions().any(|(raised_to, its)| raised_to == count && lineage.contains(&its))
        && !journal.facts.contains(&Fact::Regrouped { count, store })
}

/// The snapshot is of every partition. Any number of owners may do this at once. Returns what it recorded.
pub async fn run<L: Log, S: Store>(
    outbox: &Outbox<'_, L, S>,
    snapshot: &RecoverySnapshot<'_>,
    erased: &Erased,
    target: &WalkTarget,
) -> Result<Vec<Fact>> {
    let home = outbox.home;
    let loader = Loader { store: outbox.store, retry_policy: outbox.session.retry_policy() };
    let store = snapshot.store_id;
    let count = home.partitions;
    // The snapshot read the journal after the checkpoints, so those are all from before any owner went on.
    if !is_due(&snapshot.journal, store, count) {
        return Ok(Vec::new());
    }
    let mut unmarked = Extents::new();
    let mut facts = Vec::new();
    for (&number, retained) in &snapshot.extents {
        let (partition, lacking) = snapshot.resume(number);
        for topic in OutputTopic::ALL {
            unmarked.insert(home.output(topic, number), partition.marked_to[topic]..retained.outputs[topic].end);
        }
        facts.extend(lacking.into_iter().filter(|fact| matches!(fact, Fact::Lacks { .. })));
    }
    let mut scan = home.log.scan(&unmarked)?;
    while let Some(chunk) = scan.next().await? {
        outbox.save_recent(&chunk.records).await?;
        marks::take_in(marks::announced(&home.names, &chunk.records), &loader, outbox.incarnation.cassandra, erased)
            .await?;
    }

    if let Some(Checkpoint { curve_walked, closings_walked, saved_at, .. }) =
        snapshot.checkpoints.values().min_by_key(|its| (its.closings_walked.len(), its.curve_walked)).cloned()
    {
        let topics = Some((snapshot.input_topic(), snapshot.output_topic(OutputTopic::LevelUp)));
        let first = Checkpoint { topics, curve_walked, closings_walked, saved_at, ..Checkpoint::default() };
        let new = snapshot.extents.keys().filter(|number| !snapshot.checkpoints.contains_key(number));
        let new: BTreeMap<i32, Checkpoint> = new.map(|number| (*number, first.clone())).collect();
        loader.store.save_checkpoints(store, &new).await?;
    }
    // If some partition still owed a walk, a player may have passed from it to one that has finished its own. So a
    // closing starts the walk again everywhere. Otherwise there is no walk, because a walk can announce a level
    // before the match that won it arrives, and the level-up would then name no match.
    let done = Fact::Regrouped { count, store };
    if snapshot.checkpoints.values().any(|checkpoint| WalkTarget::reached_by(checkpoint).owes_levels(target)) {
        facts.push(Fact::Closed { store, gaps: [done.id()].into(), loss: None });
    }
    facts.push(done);
    journal::record(home, loader.store, &facts).await?;
    Ok(facts)
}
