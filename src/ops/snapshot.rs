//! What a restored snapshot holds of the records that Kafka has let expire, so that they are no gap.
//!
//! Its tables were copied moments apart, so its checkpoints may be a little ahead of its ledger. They are
//! therefore believed only for records that have expired or soon will. All others are applied again.

use std::time::Duration;

use super::grant::index::INDEX;
use crate::ledger::{StoreId, Time};
use crate::pipeline::Home;
use crate::pipeline::journal::Journal;
use crate::pipeline::ports::{Log, Outcome, SourceOffsets, StateName, Store};
use crate::pipeline::recover::BACKUP;
use crate::wire::journal::Fact;

/// Time for the owners to start, before retention takes more.
const HEAD_START: Duration = Duration::from_secs(3600);

/// Notes it under the new store's id. Returns why not, if the snapshot cannot be believed for every partition.
pub async fn note_held<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    new: StoreId,
    taken_at: Time,
) -> Outcome<Option<String>> {
    let (journal, topics, names) = (Journal::copy(store).await?, home.topic_ids().await?, &home.names);
    let mut stores =
        journal.facts.iter().rev().filter_map(|fact| if let Fact::Store { id } = fact { Some(*id) } else { None });
    // An `init` that ran since the restore has left a store with no checkpoints.
    let (old, checkpoints) = loop {
        let Some(old) = stores.next() else { return Ok(Some("it holds no checkpoint".into())) };
        let checkpoints = store.checkpoints(old).await?;
        if !checkpoints.is_empty() {
            break (old, checkpoints);
        }
    };
    let pair = (topics[&names.by_player], topics[&names.level_up]);
    let live = checkpoints.values().filter(|its| its.state() == Some(StateName::Live) && its.topics == Some(pair));
    if live.count() < home.partitions as usize || !journal.gaps(names, old, &topics).open.is_empty() {
        return Ok(Some("it was taken during a recovery or a gap, or a topic has since been made again".into()));
    }
    let horizon = home.log.retention().map(|retention| home.now().before(retention - HEAD_START.min(retention / 10)));
    if checkpoints.values().any(|checkpoint| Some(checkpoint.saved_at) < horizon) {
        return Ok(Some("it is older than kafka.retention".into()));
    }
    // An instance that ran after the restore has saved a checkpoint that is far ahead of the restored ledger.
    if let Some(latest) = checkpoints.values().map(|its| its.saved_at).max().filter(|latest| *latest > taken_at) {
        return Ok(Some(format!("an instance wrote to the keyspace at {latest}, which is after {taken_at}")));
    }

    let (indexed, mut held) = (store.source_offsets(old).await?, SourceOffsets::new());
    let expiring = home.log.extents(&[&names.by_player, &names.level_up, &names.grants].map(String::clone)).await?;
    for (partition, kept) in home.log.since(expiring, horizon.unwrap_or_default()).await? {
        let (topic, checkpoint) = (topics[partition.topic.as_str()], checkpoints.get(&partition.number));
        let key = |name: &str| (name.to_owned(), topic, partition.number);
        let (key, reached) = match partition.topic.as_str() {
            name if name == names.grants => (key(INDEX), indexed.get(&key(INDEX)).copied()),
            name if name == names.by_player => (key(BACKUP), checkpoint.map(|checkpoint| checkpoint.input)),
            _ => (key(BACKUP), checkpoint.map(|checkpoint| checkpoint.level_up)),
        };
        held.extend(reached.map(|reached| (key, reached.min(kept.start))));
    }
    store.save_source_offsets(new, &held).await?;
    Ok(None)
}
