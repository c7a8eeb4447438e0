//! The index of grant ids: a cache of the grants topic, as marks are of the level-up topic. It spares
//! a grant from reading that whole topic, and remembers ids that the topic has lost.

use std::collections::{BTreeMap, BTreeSet};

use super::{digest, locations};
use crate::control::Home;
use crate::control::durable::check_nodes;
use crate::control::held::HeldOffsets;
use crate::control::journal::{GapKind, Journal};
use crate::control::mirror::{Merge, Mirror, MirroredTable};
use crate::ports::{Extents, Fault, Fingerprint, GrantPart, Interruption, Log, Record, Result, Scan, Store};
use crate::primitives::{EventId, Time};
use crate::wire::journal::TopicId;
use crate::wire::{input, v1};

/// A sender indexes up to this many offsets of other senders along with its own grant.
const BACKLOG_FOR_A_SENDER: usize = 1000;

/// What has been sent under an id.
pub struct IdUse {
    pub parts: BTreeSet<GrantPart>,
    /// The topic has lost grants that the index may lack, so the id may have been used though `parts` is empty.
    pub some_are_lost: bool,
    /// The end of the topic, which the index lacked.
    pub read: Extents,
}

/// Reads the index, and then the topic from where the index ends. With no store it reads the whole topic.
pub async fn look<L: Log, S: Store>(home: &Home<L>, store: Option<&S>, id: &EventId) -> Result<IdUse> {
    let names = &home.names;
    let topics = home.topic_ids().await?;
    let topic = topics[&names.grants];
    let (unindexed, mut parts, some_are_lost) = match store {
        Some(store) => {
            let mirror = Mirror::open(home, store, MirroredTable::GrantIds).await?;
            let store_id = mirror.held.store_id;
            let parts = store.grant_parts(id).await?;
            let journal = Journal::read(home, store).await?;
            journal.check_home(&topics)?;
            let gaps = journal.gaps(names, store_id, &topics);
            // A keyspace that was emptied between those reads would know no id.
            if store.id().await? != Some(store_id) {
                return Err(Fault::Interrupted(Interruption::StoreChanged));
            }
            check_nodes(store, mirror.held.incarnation.cassandra).await?;
            let has_gap = gaps.open.iter().any(|gap| gap.topic == names.grants || gap.kind == GapKind::FormerHome);
            (mirror.uncopied, parts, has_gap || !mirror.lost.is_empty())
        }
        None => {
            let extents = home.extents(&names.grants).await?;
            let journal = Journal::on_topic(home).await?;
            journal.check_home(&topics)?;
            let lost_its_start = extents.values().any(|extent| extent.start > 0);
            (extents, BTreeSet::new(), lost_its_start || !journal.is_the_only(&names.grants, topic))
        }
    };
    let mut scan = home.log.scan(&unindexed)?;
    while let Some(mut chunk) = scan.next().await? {
        // Behind a burst there are many, so only those with the id are checked and hashed.
        chunk.records.retain(|record| has_id(record, id));
        parts.extend(parts_of(home, &chunk.records).into_iter().map(|(_, part)| part));
    }
    if home.topic_id(&names.grants).await? != topic {
        return Err(Fault::Interrupted(Interruption::TopicChanged));
    }
    Ok(IdUse { parts, some_are_lost, read: unindexed })
}

fn has_id(record: &Record, id: &EventId) -> bool {
    let message = input::decode::<v1::XpGranted>(&record.value);
    message.is_ok_and(|message| message.grant_id.parse::<EventId>().is_ok_and(|its| its == *id))
}

/// Brings this index, and then [that of locations](locations), to the end of the topic.
pub async fn catch_up<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<()> {
    let mirror = Mirror::open(home, store, MirroredTable::GrantIds).await?;
    mirror.catch_up(&mut GrantIdWriter { home, store, held: mirror.held, topic: mirror.topic_id }).await?;
    locations::catch_up(home, store).await
}

/// Indexes a grant that has just been committed, as this many messages, after [`look`] had `read` these extents.
///
/// If many other grants are not indexed yet, it leaves them to the running instances, so that the sender does not
/// wait for them. The index's position then stays where it is.
pub async fn add_sent<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    id: &EventId,
    messages: usize,
    read: &Extents,
) -> Result<()> {
    let mirror = Mirror::open(home, store, MirroredTable::GrantIds).await?;
    let mut writer = GrantIdWriter { home, store, held: mirror.held, topic: mirror.topic_id };
    let backlog: usize = mirror.uncopied.values().map(|extent| extent.clone().count()).sum();
    if backlog <= messages + BACKLOG_FOR_A_SENDER {
        return mirror.catch_up(&mut writer).await;
    }
    let mut since_the_look = mirror.uncopied.clone();
    for (partition, extent) in &mut since_the_look {
        extent.start = extent.start.max(read.get(partition).map_or(0, |read| read.end));
    }
    let mut scan = home.log.scan(&since_the_look)?;
    while let Some(mut chunk) = scan.next().await? {
        chunk.records.retain(|record| has_id(record, id));
        if !chunk.records.is_empty() {
            mirror.check_topic().await?;
            writer.merge(&chunk.records).await?;
        }
    }
    Ok(())
}

struct GrantIdWriter<'a, L, S> {
    home: &'a Home<L>,
    store: &'a S,
    held: HeldOffsets,
    topic: TopicId,
}

impl<L: Log, S: Store> Merge for GrantIdWriter<'_, L, S> {
    async fn merge(&mut self, records: &[Record]) -> Result<()> {
        // First, so that an owner can tell if Kafka loses a grant whose id is used.
        let last_reads: BTreeMap<_, _> =
            records.iter().map(|record| ((self.topic, record.partition.number), Fingerprint::of(record))).collect();
        self.store
            .save_last_reads(self.held.store_id, self.held.incarnation.kafka, &Vec::from_iter(last_reads))
            .await?;
        self.store.save_grant_parts(&parts_of(self.home, records)).await
    }
}

/// A message that Route refuses pays nothing, so it does not use its id up.
pub fn parts_of<L: Log>(home: &Home<L>, records: &[Record]) -> Vec<(EventId, GrantPart)> {
    let source = home.names.grants_source();
    let part = |record: &Record| {
        let shares = source.read(&record.value, Time::MAX).ok()??.shares;
        let awards = shares.iter().flat_map(|(player, event)| {
            event.awards.iter().map(move |award| (player, &award.mini, award.xp, award.paid_level))
        });
        Some((shares.first()?.1.id.clone(), digest::of_awards(awards)))
    };
    records.iter().filter_map(part).collect()
}
