//! Setting a deployment up, or making it whole again. Every step looks before it acts, so it is safe
//! to repeat, to interrupt and to run twice at once.

use futures::future::join_all;

use super::privacy::erase;
use super::topics::{SourceSetUp, create_ours, grow, set_up_source};
use super::{curve, dead_letters, grant, loader, snapshot};
use crate::control::erasures::Erasures;
use crate::control::journal::{Journal, MOVE_UNDER_WAY};
use crate::control::{Home, journal};
use crate::curves::{CurveChange, Curves};
use crate::ledger::{STORE_ID_STEP, StoreId};
use crate::ports::{Fault, Log, Result, Store};
use crate::primitives::Time;
use crate::retry::RetryPolicy;
use crate::route::Feed;
use crate::wire::journal::{Fact, TopicId};

#[derive(Clone)]
pub struct Init {
    /// Used if there is no curve yet.
    pub first_curve: CurveChange,
    /// The data may have gone back in time, so the store needs a new id.
    pub after_restore: bool,
    /// All that was restored is from one snapshot, which was finished by then.
    pub snapshot_at: Option<Time>,
    /// Used if the store needs an id.
    pub new_id: StoreId,
}

pub struct Initialized {
    pub topics_created: Vec<String>,
    pub curves: Curves,
    pub warnings: Vec<String>,
}

/// The store's tables must exist. Its id comes after the topics and curves, because owners wait for it.
pub async fn run<L: Log, S: Store>(home: &Home<L>, store: &S, sources: &[Feed<L>], init: &Init) -> Result<Initialized> {
    let old_id = store.id().await?;
    let mut warnings = Vec::new();
    if old_id.is_some() {
        note_topics_lost_before_the_journal(home, store).await?;
    }
    let mut topics_created = create_ours(home).await?;
    home.log.check_topics(&home.names, home.partitions).await?;
    let creations: Vec<_> = sources.iter().map(|feed| set_up_source(home, feed)).collect();
    let mut was_read = None;
    for (feed, created) in sources.iter().zip(join_all(creations).await) {
        match created {
            Ok(SourceSetUp { created, concerns, is_routed }) => {
                topics_created.extend(created);
                warnings.extend(concerns);
                was_read = was_read.or(is_routed.then_some(&feed.source.name));
            }
            Err(fault) => warnings.push(format!("the topics of source {} were not checked: {fault}", feed.source.name)),
        }
    }

    let journal = RetryPolicy::BRIEF.retry(|| Journal::read(home, store)).await?;
    journal.check_partitions(home.partitions)?;
    journal.check_home(&RetryPolicy::BRIEF.retry(|| home.topic_ids()).await?)?;
    if journal.unfinished_move().zip(old_id).is_some_and(|(last, old_id)| last.store > old_id) {
        return Err(Fault::Fatal(MOVE_UNDER_WAY.into()));
    }
    let home = &home.following(&journal);
    if home.past.repartitioned {
        grow(home, home.partitions).await?;
    }
    if old_id.is_none() && journal.newest_store().is_none() {
        check_count_against_records(home).await?;
        warnings.extend(note_an_earlier_deployment(home, store, was_read).await?);
    }
    let kept_id = old_id.filter(|_| !init.after_restore);
    kept_id.map_or(Ok(()), |id| journal.check_store(id))?;
    let curves = RetryPolicy::BRIEF.retry(|| curve::init(home, store, init.first_curve.clone())).await?;
    if kept_id.is_none() {
        let newest = journal.newest_store().max(old_id);
        let id = next_id(init.new_id, &journal, old_id);
        // Before the id, so that no instance serves a player whom a backup has brought back.
        let mut erasures = Erasures::default();
        erasures.sync(home, store, (id, home.topic_id(&home.names.erasures).await?)).await?;
        erase::sweep(store, &erasures.erased).await?;
        if let Some(taken_at) = init.snapshot_at {
            let doubt = snapshot::note_held(home, store, id, taken_at).await?;
            warnings.extend(doubt.map(|doubt| {
                format!("what has expired from Kafka is a gap in spite of the snapshot, because {doubt}")
            }));
        }
        RetryPolicy::BRIEF.retry(|| store.give_id(id, old_id, home.partitions)).await?;
        warnings.extend(newest.filter(|newest| Some(*newest) != old_id).map(|newest| {
            format!("this keyspace replaces store {newest}: if that still exists on other nodes, instances that use it will stop applying")
        }));
    }

    let id = loader(store).store_id().await?;
    let topics = RetryPolicy::BRIEF.retry(|| home.topic_ids()).await?;
    let journal = RetryPolicy::BRIEF.retry(|| Journal::sync(home, store, id, &topics)).await?;
    Erasures::default().sync(home, store, (id, topics[&home.names.erasures])).await?;
    warnings.extend(let_topics_expire(home, store).await?);
    let ours = home.names.topics(home.partitions).map(|(topic, _)| topic.to_owned());
    warnings.extend(home.log.concerns(&ours, true).await?);

    let gaps = journal::describe(&journal.gaps(&home.names, id, &topics).open);
    warnings.extend(
        gaps.iter()
            .map(|problem| format!("{problem}: no level-up is announced until this gap is closed, so run status")),
    );
    Ok(Initialized { topics_created, curves, warnings })
}

/// The greatest id is the one in use, whatever the clocks that made them said.
pub(super) fn next_id(by_the_clock: StoreId, journal: &Journal, old: Option<StoreId>) -> StoreId {
    let newest = journal.newest_store().max(old).max(journal.last_move().map(|last| last.store));
    by_the_clock.max(StoreId::from_u128(newest.map_or(0, |newest| newest.as_u128().saturating_add(STORE_ID_STEP))))
}

/// A new deployment would carry on from the offsets of a lost one's group, and never count what lies before them.
async fn note_an_earlier_deployment<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    was_read: Option<&String>,
) -> Result<Option<String>> {
    let topic = &home.names.by_player;
    let Some(source) = was_read else { return Ok(None) };
    // The first release kept no journal, and its by-player topic refills a lost keyspace.
    if home.extents(topic).await?.values().any(|extent| extent.end > 0) {
        return Ok(None);
    }
    journal::record(home, store, &[Fact::Topic { name: topic.clone(), id: TopicId::nil() }]).await?;
    Ok(Some(format!(
        "an earlier deployment of this name has read source {source}: if a standby or a backup holds its keyspace, use that instead"
    )))
}

/// Returns what to say of it. What only those topics know is noted first, since old records may go at once.
async fn let_topics_expire<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Option<String>> {
    let Some(retention) = home.log.retention().map(humantime::format_duration) else { return Ok(None) };
    grant::index::catch_up(home, store).await?;
    dead_letters::note_closed(home, Some(store)).await?;
    home.log.apply_retention(&home.names).await?;
    Ok(Some(format!(
        "Kafka forgets players' records after {retention}, so Cassandra and its backups are the only whole record: back it up"
    )))
}

/// A store of schema 1 knows no topic ids. If a topic is missing already, its id can never be learnt,
/// and the nil id stands for it.
async fn note_topics_lost_before_the_journal<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<()> {
    let names = home.names.topics(home.partitions).map(|(name, _)| name.to_owned());
    let (present, journal) = futures::try_join!(home.topics_found(), Journal::copy(store))?;
    let came_later = [&home.names.journal, &home.names.erasures];
    let is_unknown = |name: &String| !came_later.contains(&name) && !journal.was_made_again(name, TopicId::nil());
    let lost = names.into_iter().filter(|name| !present.contains_key(name) && is_unknown(name));
    store.save_facts(&lost.map(|name| Fact::Topic { name, id: TopicId::nil() }).collect::<Vec<_>>()).await
}

/// With no store and no journal, only the by-player topic can tell what the partition count was.
async fn check_count_against_records<L: Log>(home: &Home<L>) -> Result<()> {
    let topic = &home.names.by_player;
    let configured = home.partitions;
    let extents = home.extents(topic).await?;
    if extents.iter().any(|(partition, extent)| partition.number >= configured as i32 && extent.end > 0) {
        let found = extents.len();
        return Err(Fault::Fatal(format!(
            "topic {topic} has {found} partitions in use, not {configured}: set kafka.partitions back"
        )));
    }
    Ok(())
}
