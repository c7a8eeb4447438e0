//! Setting a deployment up, or making it whole again. Every step looks before it acts, so it is safe
//! to repeat, to interrupt and to run twice at once. So each is also retried if a server fails it.

mod error;
pub mod keyspace;

pub use error::InitError;
use futures::future::join_all;

use super::activity::{AuditEntry, Ending};
use super::level_ups::{cutover, pause};
use super::privacy::sweep::sweep;
use super::read::in_force;
use super::topics::{SourceSetUp, create_ours, grow, set_up_source};
use super::{Author, Deployment, curve, dead_letters, grant, loader, snapshot};
use crate::control::erasures::Erasures;
use crate::control::journal::Journal;
use crate::control::{Home, journal};
use crate::curves::{CurveChange, CurveEdit, CurveSet, Curves};
use crate::ops::activity::Action;
use crate::ports::{Log, Result, Store, TopicKind};
use crate::primitives::{STORE_ID_STEP, StoreId, Time};
use crate::retry::RetryPolicy;
use crate::route::Feed;
use crate::wire::journal::{Fact, TopicId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyspaceState {
    /// New, or as the instances left it.
    Intact,
    /// The data may have gone back in time, so the store needs a new id.
    Restored {
        /// All that was restored is from one snapshot, which was finished by then.
        snapshot_at: Option<Time>,
    },
}

#[derive(Clone)]
pub struct InitPlan {
    /// Used if there are no curves yet.
    first_curves: CurveSet,
    /// Otherwise they are the built-in ones.
    curves_were_given: bool,
    keyspace: KeyspaceState,
    /// Used if the store needs an id.
    new_id: StoreId,
}

#[derive(Default)]
pub struct Initialized {
    pub topics_created: Vec<String>,
    pub curve_version: u32,
    pub warnings: Vec<String>,
}

/// It asks no server, so bad curves fail before anything is created. `curves` is an edit of the built-in ones.
pub fn plan(curves: &CurveEdit, keyspace: KeyspaceState, new_id: StoreId) -> Result<InitPlan, InitError> {
    let first_curves = CurveSet::default().edited(curves)?;
    first_curves.check_size()?;
    Ok(InitPlan { first_curves, curves_were_given: *curves != CurveEdit::default(), keyspace, new_id })
}

/// The store's tables must exist, which [`keyspace`] sees to. The deployment's home is the configured one, since its
/// topics may not exist yet. The activity log lists only a restore.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &InitPlan,
    author: &Author,
) -> Result<Initialized, InitError> {
    let set_up = set_up(deployment, plan, author);
    if plan.keyspace == KeyspaceState::Intact {
        return set_up.await;
    }
    let entry = AuditEntry::new(Action::Restore, "Took in a restored keyspace");
    author.record(deployment, entry, set_up, |_| Ending::Done).await
}

/// The store gets its id after the topics and curves exist, because owners start as soon as it has one.
async fn set_up<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &InitPlan,
    author: &Author,
) -> Result<Initialized, InitError> {
    let configured = &deployment.home;
    let store = deployment.store()?;
    let mut done = Initialized::default();
    let old_id = RetryPolicy::BRIEF.retry(|| store.id()).await?;
    if old_id.is_some() {
        RetryPolicy::BRIEF.retry(|| note_topics_lost_before_the_journal(configured, store)).await?;
    }
    done.topics_created = create_ours(configured).await?;
    RetryPolicy::BRIEF.retry(|| configured.log.check_topics(&configured.names, configured.partitions)).await?;
    let source_read_before = set_up_sources(configured, &deployment.sources, &mut done).await;

    let journal = checked_journal(configured, store, old_id).await?;
    let home = &configured.following(&journal);
    if home.topology.repartitioned {
        RetryPolicy::BRIEF.retry(|| grow(home, home.partitions)).await?;
    }
    if old_id.is_none() && journal.newest_store().is_none() {
        check_count_against_records(home).await?;
        let note = || note_an_earlier_deployment(home, store, source_read_before);
        done.warnings.extend(RetryPolicy::BRIEF.retry(note).await?);
        if deployment.sources.iter().any(|feed| feed.source.count_from.is_some()) {
            RetryPolicy::BRIEF.retry(|| cutover::begin(home, store, author)).await?;
        }
    }
    let kept_id = old_id.filter(|_| plan.keyspace == KeyspaceState::Intact);
    if let Some(id) = kept_id {
        journal.check_store(id)?;
    }
    let curves = set_up_curves(home, store, plan, author).await?;
    if kept_id.is_none() {
        done.warnings.extend(give_new_id(home, store, plan, &journal, old_id).await?);
    }
    done.warnings.extend(RetryPolicy::BRIEF.retry(|| sync_copies(home, store)).await?);

    let current = in_force(&curves, None)?;
    if plan.curves_were_given && plan.first_curves != *current.set {
        done.warnings.push("there is a curve already, so --curve was not used: change it with `curve apply`".into());
    }
    Ok(Initialized { curve_version: current.version, ..done })
}

/// A source that does not answer is only a warning. Returns the name of one that Route has read before, if any.
async fn set_up_sources<'a, L: Log>(
    home: &Home<L>,
    sources: &'a [Feed<L>],
    done: &mut Initialized,
) -> Option<&'a String> {
    let creations: Vec<_> = sources.iter().map(|feed| set_up_source(home, feed)).collect();
    let mut read_before = None;
    for (feed, created) in sources.iter().zip(join_all(creations).await) {
        let name = &feed.source.name;
        match created {
            Ok(SourceSetUp { created, concerns, is_routed }) => {
                done.topics_created.extend(created);
                done.warnings.extend(concerns);
                if is_routed {
                    read_before.get_or_insert(name);
                }
            }
            Err(fault) => done.warnings.push(format!("the topics of source {name} were not checked: {fault}")),
        }
    }
    read_before
}

/// Fails if the journal gives another partition count or another home, or a take-over that is not finished.
async fn checked_journal<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    old_id: Option<StoreId>,
) -> Result<Journal, InitError> {
    let journal = RetryPolicy::BRIEF.retry(|| Journal::read(home, store)).await?;
    journal.check_partitions(home.partitions)?;
    journal.check_home(&RetryPolicy::BRIEF.retry(|| home.topic_ids()).await?)?;
    if journal.unfinished_move().zip(old_id).is_some_and(|(last, old_id)| last.store > old_id) {
        return Err(InitError::MoveUnderWay);
    }
    Ok(journal)
}

async fn set_up_curves<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    plan: &InitPlan,
    author: &Author,
) -> Result<Curves> {
    let first = CurveChange {
        edit: plan.first_curves.whole_edit(),
        author: author.name.clone(),
        note: "the first curve".to_owned(),
        applied_at: home.now(),
        keep_levels: false,
    };
    RetryPolicy::BRIEF.retry(|| curve::init(home, store, first.clone())).await
}

/// For a keyspace that is new or restored. Returns warnings.
async fn give_new_id<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    plan: &InitPlan,
    journal: &Journal,
    old_id: Option<StoreId>,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let id = next_id(plan.new_id, journal, old_id);
    // Before the id, so that no instance serves a player whom a backup has brought back.
    let erasures = RetryPolicy::BRIEF.retry(|| sync_erasures(home, store, id)).await?;
    sweep(store, &erasures.erased).await?;
    if let KeyspaceState::Restored { snapshot_at: Some(taken_at) } = plan.keyspace
        && let Some(doubt) = RetryPolicy::BRIEF.retry(|| snapshot::note_held(home, store, id, taken_at)).await?
    {
        warnings.push(format!("what has expired from Kafka is a gap in spite of the snapshot, because {doubt}"));
    }
    RetryPolicy::BRIEF.retry(|| store.give_id(id, old_id, home.partitions)).await?;
    if let Some(newest) = journal.newest_store().filter(|newest| Some(*newest) > old_id) {
        warnings.push(format!(
            "this keyspace replaces store {newest}: if that still exists on other nodes, instances that use it will stop applying"
        ));
    }
    Ok(warnings)
}

async fn sync_erasures<L: Log, S: Store>(home: &Home<L>, store: &S, id: StoreId) -> Result<Erasures> {
    let mut erasures = Erasures::default();
    erasures.sync(home, store, (id, home.topic_id(&home.names.erasures).await?)).await?;
    Ok(erasures)
}

/// Makes the topics and their copies in the store agree, and then sets the topics' retention. Returns warnings.
async fn sync_copies<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<Vec<String>> {
    let id = loader(store).store_id().await?;
    let topics = home.topic_ids().await?;
    let journal = Journal::sync(home, store, id, &topics).await?;
    sync_erasures(home, store, id).await?;
    let mut warnings = Vec::from_iter(let_topics_expire(home, store).await?);
    let ours = home.names.topics(home.partitions).map(|(topic, _)| topic.to_owned());
    warnings.extend(home.log.concerns(&ours, TopicKind::Ours).await?);
    for problem in journal::describe(&journal.gaps(&home.names, id, &topics).open) {
        warnings.push(format!("{problem}: no level-up is announced until this gap is closed, so run status"));
    }
    warnings.extend(
        journal.open_pauses().into_iter().map(|open| format!("{}: {}", pause::describe(open), pause::way_out(open))),
    );
    Ok(warnings)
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
    let came_later = [&home.names.journal, &home.names.erasures, &home.names.revoked, &home.names.progress];
    let is_unknown = |name: &String| !came_later.contains(&name) && !journal.was_made_again(name, TopicId::nil());
    let lost = names.into_iter().filter(|name| !present.contains_key(name) && is_unknown(name));
    store.save_facts(&lost.map(|name| Fact::Topic { name, id: TopicId::nil() }).collect::<Vec<_>>()).await
}

/// With no store and no journal, only the by-player topic can tell what the partition count was.
async fn check_count_against_records<L: Log>(home: &Home<L>) -> Result<(), InitError> {
    let topic = &home.names.by_player;
    let configured = home.partitions;
    let extents = RetryPolicy::BRIEF.retry(|| home.extents(topic)).await?;
    if extents.iter().any(|(partition, extent)| partition.number >= configured as i32 && extent.end > 0) {
        return Err(InitError::OtherPartitionCount { topic: topic.clone(), found: extents.len(), configured });
    }
    Ok(())
}
