//! What an owner does when a server has restarted since a partition's checkpoint.
//!
//! The owner always resumes at the checkpoint's durable point, which puts back whatever Cassandra has forgotten.
//! This file finds and mends what Kafka has forgotten, and Cassandra still knows of. Every step repeats harmlessly,
//! and all are repeated until the owner has saved a checkpoint under the new incarnation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use super::outbox::find_player;
use super::recover::RecoverySnapshot;
use super::{outputs, replaced};
use crate::control::Home;
use crate::control::durable::is_lost;
use crate::control::journal::identify;
use crate::group::membership::GroupSession;
use crate::ledger::Erased;
use crate::ports::{Epoch, Extents, Incarnation, Log, Offset, Result, Store, TopicPartition};
use crate::store::load::run_concurrently;
use crate::wire::announcement::{Announcement, OutputTopic};
use crate::wire::journal::Fact;

/// A broker may stamp a record by its own clock, which is taken to be within this time of ours.
const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(60);

/// What the owner must do before it judges anyone.
#[derive(Default)]
pub struct Repairs {
    pub facts: Vec<Fact>,
    /// What was committed to an output topic and has left it, with the partition numbers, each mini's in their order.
    pub lost: Vec<(i32, Announcement)>,
}

/// The snapshot's checkpoints must have been rewound. One whose durable point is lost too is set to the topic's start.
pub async fn inspect<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    session: &GroupSession<'_>,
    snapshot: &mut RecoverySnapshot<'_>,
    erased: &Erased,
) -> Result<Repairs> {
    let mut repairs = Repairs::default();
    let now = snapshot.incarnation;
    let store_id = snapshot.store_id;
    if reaches_behind_a_repartition(home, snapshot) {
        repairs.facts.push(Fact::Rewound { store: store_id, incarnation: now.id() });
    }

    let mut earlier: BTreeMap<i32, Incarnation> = snapshot.rewound.clone();
    earlier.retain(|number, earlier| earlier.kafka != now.kafka && snapshot.extents.contains_key(number));
    let Some(oldest) = earlier.keys().map(|number| snapshot.checkpoints[number].durable.epoch).min() else {
        return Ok(repairs);
    };
    // Cassandra may have lost its own evidence of what Kafka lost, so a walk looks at every player.
    if earlier.values().any(|earlier| now.cassandra.last_start > earlier.cassandra.last_start) {
        repairs.facts.push(Fact::Closed { store: store_id, gaps: [now.id()].into(), loss: None });
    }
    repairs.facts.extend(lost_grants(home, store, snapshot, oldest).await?);
    for &number in earlier.keys() {
        repairs.facts.extend(lost_input(home, store, snapshot, number).await?);
        let lost_from = |topic| lost_announcements(home, store, session, snapshot, (topic, number), erased);
        // Revocations first, so that no level that was won again is published before its revocation.
        repairs.lost.extend(lost_from(OutputTopic::Revoked).await?);
        let lost_by_both =
            replaced::lost_revocations(home, store, session, snapshot, number, &repairs.lost, erased).await?;
        repairs.lost.extend(lost_by_both.into_iter().map(|revocation| (number, revocation)));
        repairs.lost.extend(lost_from(OutputTopic::LevelUp).await?);
    }
    Ok(repairs)
}

/// Before a repartition a player's records and level-ups were in another owner's partition. If any owner has to
/// read those again, none may announce until all have finished.
fn reaches_behind_a_repartition<L: Log>(home: &Home<L>, snapshot: &RecoverySnapshot<'_>) -> bool {
    let is_behind = |number: &i32| snapshot.checkpoints[number].durable.partitions < home.partitions;
    home.topology.repartitioned && snapshot.rewound.keys().any(is_behind)
}

/// Route sends the records that are not durable again by itself. An entry that was stored from a lost record
/// may never have been judged, so such a loss starts a walk. Losing more than Route sends again is a gap.
async fn lost_input<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    snapshot: &mut RecoverySnapshot<'_>,
    number: i32,
) -> Result<Vec<Fact>> {
    let input = home.input(number);
    let topic = snapshot.input_topic();
    let retained = snapshot.extents[&number].input.clone();
    let durable = snapshot.checkpoint(number).durable;
    let partition = identify(&input, topic);
    let mut facts = Vec::new();

    for offset in lost_reads(home, store, snapshot, &input, &retained, durable.epoch).await? {
        facts.push(Fact::Truncated { store: snapshot.store_id, partition: partition.clone(), offset });
    }
    if let Some(record) = durable.last_read
        && is_lost(&home.log, &input, &retained, record).await?
    {
        facts.push(Fact::lacks(snapshot.store_id, partition, record.offset..record.offset + 1));
        snapshot.restart_at(number, retained.start);
    }
    Ok(facts)
}

/// The marks would silence these for good, so they are published again from the outbox.
async fn lost_announcements<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    session: &GroupSession<'_>,
    snapshot: &RecoverySnapshot<'_>,
    (topic, number): (OutputTopic, i32),
    erased: &Erased,
) -> Result<Vec<(i32, Announcement)>> {
    let durable = snapshot.checkpoint(number).durable;
    let retained = &snapshot.extents[&number].outputs[topic];
    if durable.marked[topic] > retained.end {
        // More is lost than the outbox holds, which is a gap.
        return Ok(Vec::new());
    }
    // Before the topic's start, nobody can tell a lost record from an expired one.
    let from = durable.marked[topic].max(retained.start);
    let mut entries = store.outbox(snapshot.store_id, (snapshot.output_topic(topic), number), from).await?;
    entries.retain(|entry| (durable.epoch..=snapshot.incarnation.kafka).contains(&entry.epoch));
    if entries.is_empty() {
        return Ok(Vec::new());
    }

    let saved = entries.into_iter().flat_map(|entry| entry.messages);
    let mut missing: Vec<_> =
        saved.filter_map(|(token, value)| Some((token, Announcement::decode(topic, &value)?))).collect();
    // An entry may start before the durable point and end after it, so the topic is searched from its oldest message.
    let oldest = missing.iter().filter_map(|(_, message)| message.made_at()).min();
    let output = home.output(topic, number);
    let extents = Extents::from([(output.clone(), retained.clone())]);
    let since_then = home.log.since(extents, oldest.unwrap_or_else(|| home.now()).before(CLOCKS_DIFFER_BY)).await?;
    let start = since_then.get(&output).map_or(from, |extent| extent.start.min(from));
    let searched = Extents::from([(output, start..retained.end)]);
    let mut seen = BTreeSet::new();
    outputs::read(home, session, &searched, |message| seen.extend([message.id().to_owned()])).await?;
    missing.retain(|(_, message)| seen.insert(message.id().to_owned()));
    missing.sort_by_key(|(_, message)| message.order());

    let searches: Vec<_> = missing.iter().map(|(token, message)| find_player(store, *token, message)).collect();
    let players = run_concurrently(searches).await?;
    let mut lost = Vec::new();
    for ((_, mut message), player) in missing.into_iter().zip(players) {
        if let Some(player) = player.filter(|player| !erased.has(player)) {
            message.replace_player_id(player.to_string());
            lost.push((number, message));
        }
    }
    Ok(lost)
}

/// Only the grants topic held a grant's awards. Its id stays used, so a person must be told.
async fn lost_grants<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    snapshot: &RecoverySnapshot<'_>,
    oldest: Epoch,
) -> Result<Vec<Fact>> {
    let topic = snapshot.topics[&home.names.grants];
    let mut facts = Vec::new();
    for (partition, retained) in home.extents(&home.names.grants).await? {
        for offset in lost_reads(home, store, snapshot, &partition, &retained, oldest).await? {
            facts.push(Fact::lacks(snapshot.store_id, identify(&partition, topic), offset..offset + 1));
        }
    }
    Ok(facts)
}

/// The offsets of the records that were the last read in some epoch since `oldest`, and that Kafka no longer has.
async fn lost_reads<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    snapshot: &RecoverySnapshot<'_>,
    partition: &TopicPartition,
    retained: &Range<Offset>,
    oldest: Epoch,
) -> Result<Vec<Offset>> {
    let id = (snapshot.topics[partition.topic.as_str()], partition.number);
    let mut lost = Vec::new();
    for record in store.last_reads(snapshot.store_id, id, oldest..=snapshot.incarnation.kafka).await? {
        if is_lost(&home.log, partition, retained, record).await? {
            lost.push(record.offset);
        }
    }
    Ok(lost)
}
