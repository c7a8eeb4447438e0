//! The index of grant ids: a cache of the grants topic, as marks are of the level-up topic. It spares
//! a grant from reading that whole topic, and remembers ids that the topic has lost.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use crate::control::Home;
use crate::control::durable::check_nodes;
use crate::control::held::HeldOffsets;
use crate::control::journal::{GapKind, Journal};
use crate::control::mirror::{Merge, Mirror, MirroredTable};
use crate::curves::Level;
use crate::ports::{Fault, Fingerprint, GrantPart, Interruption, Log, Record, Result, Scan, Store};
use crate::primitives::{EventId, MiniId, PlayerId, Time};
use crate::wire::journal::TopicId;

/// What is known of an id.
pub struct Found {
    pub parts: BTreeSet<GrantPart>,
    /// Why an id that was used might not be known.
    pub doubt: Option<String>,
}

/// The digests of some awards. They are stored, so the way in which they are made never changes.
pub fn digest<'a>(awards: impl Iterator<Item = (&'a PlayerId, &'a MiniId, i64, Level)>) -> GrantPart {
    let part = |(player, mini, xp, paid_level): (&PlayerId, &MiniId, i64, Level)| {
        let key = Uuid::new_v5(&Uuid::nil(), format!("{}:{player}:{mini}", player.as_str().len()).as_bytes()).as_u128();
        // Odd, so that an award of nothing still leaves a trace.
        let amount = (i128::from(xp) << 2 | i128::from(paid_level > 0) << 1 | 1).cast_unsigned();
        GrantPart { amounts: key.wrapping_mul(amount), paid_levels: key.wrapping_mul(paid_level.into()) }
    };
    total(awards.map(part))
}

pub fn total(parts: impl Iterator<Item = GrantPart>) -> GrantPart {
    parts.fold(GrantPart::default(), |total, part| GrantPart {
        amounts: total.amounts.wrapping_add(part.amounts),
        paid_levels: total.paid_levels.wrapping_add(part.paid_levels),
    })
}

/// Reads the index, and then the topic from where the index ends. With no store it reads the whole topic.
pub async fn look<L: Log, S: Store>(home: &Home<L>, store: Option<&S>, id: &EventId) -> Result<Found> {
    let names = &home.names;
    let topics = home.topic_ids().await?;
    let topic = topics[&names.grants];
    let (unindexed, mut parts, lost_some) = match store {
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
    while let Some(chunk) = scan.next().await? {
        parts.extend(parts_of(home, &chunk.records).into_iter().filter(|(other, _)| other == id).map(|(_, part)| part));
    }
    if home.topic_id(&names.grants).await? != topic {
        return Err(Fault::Interrupted(Interruption::TopicChanged));
    }
    let fix = if store.is_some() {
        "close that gap first, as `status` says"
    } else {
        "only Cassandra knows them, and it cannot be reached"
    };
    Ok(Found { parts, doubt: lost_some.then(|| format!("topic {} has lost earlier grants: {fix}", names.grants)) })
}

/// Brings the index to the end of the topic.
pub async fn catch_up<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<()> {
    let mirror = Mirror::open(home, store, MirroredTable::GrantIds).await?;
    mirror.catch_up(&mut GrantIdWriter { home, store, held: mirror.held, topic: mirror.topic_id }).await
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
        Some((shares.first()?.1.id.clone(), digest(awards)))
    };
    records.iter().filter_map(part).collect()
}
