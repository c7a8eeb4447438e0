//! What a restored snapshot holds of the records that Kafka has let expire, so that they are no gap.
//!
//! Its tables were copied moments apart, so its checkpoints may be a little ahead of its ledger. They are
//! therefore believed only for records that have expired or soon will. All others are applied again.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::apply::recover::BACKUP;
use crate::control::journal::{Gap, GapKind, Journal};
use crate::control::mirror::MirroredTable;
use crate::control::{Home, held, journal};
use crate::ports::{Checkpoint, Log, Result, SourceOffsets, Store};
use crate::primitives::{StoreId, Time};
use crate::wire::journal::Fact;

/// Time for the owners to start, before retention takes more.
const HEAD_START: Duration = Duration::from_secs(3600);
const NO_CHECKPOINT: &str = "it holds no checkpoint of its store: its rows were inserted again, or `init --after-restore` has run without \
     the flag, in which case restore it again";

/// Notes it under the new store's id. Returns why not, if the snapshot cannot be believed for every partition.
pub async fn note_held<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    new: StoreId,
    taken_at: Time,
) -> Result<Option<String>> {
    let journal = Journal::copy(store).await?;
    let topics = home.topic_ids().await?;
    let names = &home.names;
    // Checkpoints of any earlier store may be strays, or be left from a restore of tables of different days.
    let Some(old) = journal.newest_store() else { return Ok(Some(NO_CHECKPOINT.into())) };
    let (mut checkpoints, mut noted) = futures::try_join!(store.checkpoints(old), held::last_noted(store, old))?;
    if checkpoints.is_empty() {
        // No owner has run since the last `init`. If that restored a snapshot too, what it noted still holds.
        noted.retain(|(name, ..), _| [BACKUP, MirroredTable::GrantIds.name()].contains(&name.as_str()));
        if !noted.keys().any(|(name, ..)| name == BACKUP) {
            return Ok(Some(NO_CHECKPOINT.into()));
        }
        return store.save_source_offsets(new, &noted).await.map(|()| None);
    }
    let pair = (topics[&names.by_player], topics[&names.level_up]);
    if checkpoints.values().any(|its| its.topics != Some(pair)) {
        return Ok(Some("a topic has since been made again".into()));
    }
    // A checkpoint moves past what is missing. A regrouping lacks nothing, and the new store has one of its own.
    let old_gaps = journal.gaps(names, old, &topics);
    if let Some(gap) = old_gaps.open.iter().find(|gap| gap.kind != GapKind::Regrouping) {
        return Ok(Some(format!("it was taken during a gap: {}", gap.problem)));
    }
    let horizon = home.log.retention().map(|retention| home.now().before(retention - HEAD_START.min(retention / 10)));
    if checkpoints.values().any(|checkpoint| Some(checkpoint.saved_at) < horizon) {
        return Ok(Some("it is older than kafka.retention".into()));
    }
    // An instance that ran after the restore has saved a checkpoint that is far ahead of the restored ledger.
    if let Some(latest) = checkpoints.values().map(|its| its.saved_at).max().filter(|latest| *latest > taken_at) {
        return Ok(Some(format!("an instance wrote to the keyspace at {latest}, which is after {taken_at}")));
    }

    // In a refill the records that were stored last are old ones, which may expire at any moment.
    let is_refilling = |checkpoint: &&mut Checkpoint| checkpoint.input < checkpoint.refill_to;
    checkpoints.values_mut().filter(is_refilling).for_each(Checkpoint::rewind);

    let mut held = SourceOffsets::new();
    let expiring = home
        .log
        .extents(&[&names.by_player, &names.level_up, &names.revoked, &names.grants].map(String::clone))
        .await?;
    for (partition, kept) in home.log.since(expiring, horizon.unwrap_or_default()).await? {
        let topic = topics[partition.topic.as_str()];
        let checkpoint = checkpoints.get(&partition.number);
        let key = |name: &str| (name.to_owned(), topic, partition.number);
        let (key, reached) = match partition.topic.as_str() {
            name if name == names.grants => {
                (key(MirroredTable::GrantIds.name()), noted.get(&key(MirroredTable::GrantIds.name())).copied())
            }
            name if name == names.by_player => (key(BACKUP), checkpoint.map(|checkpoint| checkpoint.input)),
            name if name == names.level_up => (key(BACKUP), checkpoint.map(|checkpoint| checkpoint.marked.level_up)),
            _ => (key(BACKUP), checkpoint.filter(|its| its.revoked_topic == topic).map(|its| its.marked.revoked)),
        };
        // The store may itself have been restored from a snapshot, which is noted beside its checkpoints.
        if let Some(reached) = reached.max(noted.get(&key).copied()) {
            held.insert(key, reached.min(kept.start));
        }
    }
    store.save_source_offsets(new, &held).await?;
    // It was taken in this home, so it holds all that the former ones had given by then, and the entries whose
    // records Kafka had lost.
    let is_held = |gap: &Gap| {
        let lost_by_kafka = |fact: &Fact| matches!(fact, Fact::Truncated { .. }) && fact.id() == gap.id;
        match gap.kind {
            GapKind::FormerHome => old_gaps.undrained.iter().all(|undrained| undrained.id != gap.id),
            _ => journal.facts.iter().any(lost_by_kafka),
        }
    };
    let gaps: BTreeSet<_> =
        journal.gaps(names, new, &topics).open.into_iter().filter(is_held).map(|gap| gap.id).collect();
    journal::record(
        home,
        store,
        (!gaps.is_empty()).then_some(Fact::Closed { store: new, gaps, loss: None }).as_slice(),
    )
    .await?;
    Ok(None)
}
