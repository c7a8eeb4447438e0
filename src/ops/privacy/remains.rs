//! Where a player's id still is, and when it will have gone.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::progress::{extents_of, live_keys};
use crate::control::erasures::Erasures;
use crate::control::{Home, journal};
use crate::ledger::Head;
use crate::ops::source_offsets::Topics;
use crate::ops::wait::remaining;
use crate::ops::{OnProgress, loader};
use crate::ports::{Extents, Log, Record, Result, Scan, Store};
use crate::primitives::{PlayerId, Time};
use crate::route::Feed;
use crate::wire::progress::decode_key;
use crate::wire::{parcel, search};

/// On the progress topic as `init` makes it: a week until it is compacted, a day for the tombstone, and another week.
const TOMBSTONES_LAST: Duration = Duration::from_secs(15 * 86_400);

pub const YOURS_TO_DO: [&str; 4] = [
    "Let backups and snapshots of Cassandra from before the erasure expire.",
    "Have each subscriber, mirror and warehouse delete its own copy.",
    "Delete exports and sheets that name the player.",
    "Stop the game from sending the id, since each new match puts it in Kafka again.",
];

#[derive(Debug, Serialize, JsonSchema)]
pub struct Remains {
    pub player_id: PlayerId,
    /// The player is erased, nothing of theirs can be read in Cassandra, and Kafka will forget them by itself.
    pub ok: bool,
    pub erased: bool,
    /// Rows, sums or marks can still be read.
    pub in_cassandra: bool,
    /// Until this, Cassandra keeps the id as a tombstone. The deleted entries may stay in its files for any length
    /// of time, before this and after, because only a compaction of those very files removes them.
    pub tombstones_until: Option<Time>,
    /// Run these on every Cassandra node after `tombstones_until`, to remove the entries and the id from its files.
    pub removal: Vec<String>,
    pub topics: Vec<InTopic>,
    /// Sources that could not be read, with the cause.
    pub unchecked: Vec<String>,
    /// When the last of the topics will have lost the id, if it is `ok`. No date holds for Cassandra's files.
    pub gone_by: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct InTopic {
    pub topic: String,
    /// `None` for a topic of ours.
    pub source: Option<String>,
    /// Those that name the player.
    pub records: u64,
    pub kept_for_ever: bool,
    pub gone_by: Option<Time>,
}

/// Reads every record that could name the player.
pub async fn find<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    sources: &[Feed<L>],
    player: &PlayerId,
    progress: OnProgress<'_>,
) -> Result<Remains> {
    let home = &journal::current(home).await?;
    let erasure = Erasures::read(home, store).await?.find(player);
    let in_cassandra = is_stored(store, player).await?;
    let tombstones_until = match erasure {
        Some(erasure) => store.tombstones_last_until(erasure).await?,
        None => None,
    };

    let mut topics = Vec::new();
    let mut unchecked = Vec::new();
    let names = &home.names;
    let in_message = |record: &Record| search::names(&record.value, Some(player.as_str()), None);
    for topic in names.with_player_ids() {
        let mut extents = home.extents(topic).await?;
        if names.split_by_owner().iter().any(|name| name == topic) {
            extents.retain(|partition, _| home.may_hold(partition.number, player));
        }
        let names_player = |record: &Record| match topic {
            _ if names.output_named(topic).is_some() => record.key == player.as_str().as_bytes(),
            _ if topic == names.by_player => {
                parcel::decode(&record.value).is_ok_and(|parcel| parcel.items.iter().any(|item| item.player == *player))
            }
            _ => in_message(record),
        };
        topics.push(
            search_topic(&home.log, (topic, home.log.lifetime(topic).await?), extents, names_player, progress).await?,
        );
    }
    topics.extend(in_progress_topic(home, player, progress).await?);
    for feed in sources {
        let source = &feed.source.name;
        let search_source = async {
            let Topics { extents, ids } = Topics::of(feed).await?;
            for topic in ids.keys() {
                let its = extents.clone().into_iter().filter(|(partition, _)| partition.topic == topic).collect();
                let found =
                    search_topic(&feed.log, (topic, feed.log.lifetime(topic).await?), its, in_message, progress)
                        .await?;
                topics.push(InTopic { source: Some(source.clone()), ..found });
            }
            Result::<_>::Ok(())
        };
        unchecked.extend(search_source.await.err().map(|fault| format!("source {source}: {fault}")));
    }

    let erased = erasure.is_some();
    let ok = erased && !in_cassandra && unchecked.is_empty() && topics.iter().all(|topic| !topic.kept_for_ever);
    let gone_by = topics.iter().filter_map(|topic| topic.gone_by).max().filter(|_| ok);
    let removal = if erased { removal(&home.names.name) } else { Vec::new() };
    let player_id = player.clone();
    Ok(Remains { player_id, ok, erased, in_cassandra, tombstones_until, removal, topics, unchecked, gone_by })
}

/// `None` if nothing was ever published there.
async fn in_progress_topic<L: Log>(
    home: &Home<L>,
    player: &PlayerId,
    progress: OnProgress<'_>,
) -> Result<Option<InTopic>> {
    let extents = extents_of(home, Some(std::slice::from_ref(player))).await?;
    if extents.values().all(|extent| extent.end == 0) {
        return Ok(None);
    }
    let kept_for_ever = !live_keys(home, &extents, |its| its == player).await?.is_empty();
    let lifetime = (!kept_for_ever).then_some(TOMBSTONES_LAST);
    let is_theirs = |record: &Record| decode_key(&record.key).is_some_and(|(its, _)| its == *player);
    search_topic(&home.log, (&home.names.progress, lifetime), extents, is_theirs, progress).await.map(Some)
}

/// `PLAYER` stands for the id, which is a user's text and so is not put into a line for a shell.
fn removal(keyspace: &str) -> Vec<String> {
    vec![
        format!("nodetool flush {keyspace} ledger sums"),
        format!("nodetool compact --partition PLAYER {keyspace} ledger sums"),
    ]
}

/// Whether anything can be read under this player, in either table.
pub async fn is_stored<S: Store>(store: &S, player: &PlayerId) -> Result<bool> {
    Ok(loader(store).head(player).await? != Head::default()
        || !store.sums(player, None).await?.0.is_empty()
        || !store.events(player, Time::MIN..Time::MAX, None).await?.items.is_empty())
}

async fn search_topic<L: Log>(
    log: &L,
    (topic, lifetime): (&str, Option<Duration>),
    extents: Extents,
    names_player: impl Fn(&Record) -> bool,
    progress: OnProgress<'_>,
) -> Result<InTopic> {
    let mut scan = log.scan(&extents)?;
    let mut records = 0;
    let mut last = None;
    let mut read = 0;
    let all = remaining(&extents, |_| None);
    while let Some(chunk) = scan.next().await? {
        for record in chunk.records.iter().filter(|record| names_player(record)) {
            records += 1;
            last = last.max(Some(record.stamped_at));
        }
        read += chunk.records.len();
        progress("searching a topic", read as f64 / all as f64);
    }
    let gone_by = last.zip(lifetime).map(|(last, lifetime)| last.after(lifetime));
    Ok(InTopic { topic: topic.to_owned(), source: None, records, kept_for_ever: lifetime.is_none(), gone_by })
}
