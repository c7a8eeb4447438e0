//! Erased players on the progress topic.
//!
//! An owner writes a player's tombstones as it erases them. It can only do so for the minis that the store has then, and
//! only while `kafka.progress` is on. So the topic itself is searched for what is left.

use std::collections::BTreeSet;

use crate::control::Home;
use crate::control::erasures::Erasures;
use crate::control::journal::Journal;
use crate::control::progress::ProgressTopic;
use crate::ports::{Extents, Log, Outgoing, Result, Scan, Store, TopicPartition};
use crate::primitives::{MiniId, PlayerId};
use crate::wire::progress;

/// Gives a tombstone to each key of an erased player that lacks one. With `only`, it reads just those players' partitions.
pub async fn remove_erased<L: Log, S: Store>(home: &Home<L>, store: &S, only: Option<&[PlayerId]>) -> Result<()> {
    let extents = extents_of(home, only).await?;
    if extents.values().all(|extent| extent.is_empty()) {
        return Ok(());
    }
    let erased = Erasures::read(home, store).await?;
    let keys = live_keys(home, &extents, |player| erased.has(player)).await?;
    let tombstone = |(partition, player, mini)| Outgoing::tombstone(partition, &progress::key(&player, &mini));
    home.log.send(&Vec::from_iter(keys.into_iter().map(tombstone))).await
}

pub async fn extents_of<L: Log>(home: &Home<L>, only: Option<&[PlayerId]>) -> Result<Extents> {
    let mut extents = home.extents(&home.names.progress).await?;
    if let Some(players) = only {
        let topic = ProgressTopic::of(home, &Journal::on_topic(home).await?);
        let theirs: BTreeSet<TopicPartition> = players.iter().map(|player| topic.partition_of(player)).collect();
        extents.retain(|partition, _| theirs.contains(partition));
    }
    Ok(extents)
}

/// The keys of the wanted players whose last record is no tombstone.
pub async fn live_keys<L: Log>(
    home: &Home<L>,
    extents: &Extents,
    is_wanted: impl Fn(&PlayerId) -> bool,
) -> Result<BTreeSet<(TopicPartition, PlayerId, MiniId)>> {
    let mut live = BTreeSet::new();
    let mut scan = home.log.scan(extents)?;
    while let Some(chunk) = scan.next().await? {
        for record in chunk.records {
            let Some((player, mini)) = progress::decode_key(&record.key).filter(|(player, _)| is_wanted(player)) else {
                continue;
            };
            let key = (record.partition, player, mini);
            if record.value.is_empty() {
                live.remove(&key);
            } else {
                live.insert(key);
            }
        }
    }
    Ok(live)
}
