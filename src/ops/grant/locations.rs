//! The index of where each grant's messages are on the grants topic.
//!
//! It holds only hashes and offsets. The messages stay on the topic, and a reader checks each one that it is led to.
//! So a row that is out of date does no harm: when Kafka loses its last records and reuses their offsets, the old rows
//! lead to other grants' messages, which the reader passes over, and the mirror indexes the new records.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use uuid::Uuid;

use super::messages::{GrantMessage, MessageScan};
use super::model::Purpose;
use crate::control::Home;
use crate::control::durable::check_nodes;
use crate::control::mirror::{Merge, Mirror, MirroredTable};
use crate::ops::activity::subjects::{Salts, Subject};
use crate::ports::{
    Extents, Fault, GrantRun, Interruption, Log, Offset, Record, Result, Server, Store, TopicPartition,
};
use crate::primitives::{EventId, MiniId, PlayerId};
use crate::store::load::run_concurrently;
use crate::wire::input::Source;
use crate::wire::journal::TopicId;

/// Under one key. A grant of ours has a run for each round, and for each 4 MB.
const MAX_RUNS: usize = 1_000_000;
/// Each scan opens a connection, which takes longer than reading past this many offsets.
const JOIN_RUNS_WITHIN: Offset = 500;

/// What messages can be found by.
#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    /// The messages of a grant or of one round of it, and those of its undo.
    Grant(&'a EventId),
    /// The same, by the hash of the id that a record of the activity log holds. That log finds its records by player
    /// and by time, so a player's grants are found through it.
    GrantHash(Uuid),
    Adjustments,
    /// The messages whose first award is this one.
    FirstAward(&'a PlayerId, &'a MiniId, i64),
}

impl Lookup<'_> {
    /// It is stored, so the way in which it is made never changes. With the topic's id in it, the rows of a topic that
    /// was made again, or of another home's, are never found.
    fn key(self, topic: TopicId, salt: Uuid) -> Uuid {
        let hash = match self {
            Self::Grant(id) => Subject::Grant(id.clone()).hash(salt),
            Self::GrantHash(hash) => hash,
            Self::Adjustments => Uuid::nil(),
            Self::FirstAward(player, mini, xp) => {
                Uuid::new_v5(&salt, format!("award:{}:{player}:{mini}:{xp}", player.as_str().len()).as_bytes())
            }
        };
        Uuid::new_v5(&topic, hash.as_bytes())
    }
}

/// Of one record on the grants topic. As text, it is the cursor of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub partition: i32,
    pub offset: Offset,
}

impl Location {
    pub fn of(record: &Record) -> Self {
        Self { partition: record.partition.number, offset: record.offset }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.partition, self.offset)
    }
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (partition, offset) = text.split_once('.')?;
            Some(Self { partition: partition.parse().ok()?, offset: offset.parse().ok()? })
        };
        parse().ok_or("is not one that a list of grants gave")
    }
}

/// Brings the index to the end of the topic.
pub(super) async fn catch_up<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<()> {
    let mirror = Mirror::open(home, store, MirroredTable::GrantLocations).await?;
    mirror.catch_up(&mut LocationWriter { store, source: home.names.grants_source(), topic: mirror.topic_id }).await
}

struct LocationWriter<'a, S> {
    store: &'a S,
    source: Source,
    topic: TopicId,
}

impl<S: Store> Merge for LocationWriter<'_, S> {
    async fn merge(&mut self, records: &[Record]) -> Result<()> {
        let salts = Salts::read(self.store).await?;
        let salt = salts.first();
        let read = |record| Some((Location::of(record), GrantMessage::read(&self.source, &record.value)?));
        let messages: Vec<(Location, GrantMessage)> = records.iter().filter_map(read).collect();
        let same_round = |(here, one): &(Location, GrantMessage), (there, next): &(Location, GrantMessage)| {
            here.partition == there.partition && one.round == next.round && one.purpose == next.purpose
        };
        let mut rows = Vec::new();
        for round in messages.chunk_by(same_round) {
            let [(first, message), ..] = round else { continue };
            let last = round.last().map_or(first, |(last, _)| last);
            let run = GrantRun { partition: first.partition, start: first.offset, end: last.offset + 1 };
            for id in [&message.id, &message.round].into_iter().chain(&message.undoes()) {
                // Under every salt, because a record of the activity log may hold the hash of any.
                for hash in salts.hashes(&Subject::Grant(id.clone())) {
                    rows.push((Lookup::GrantHash(hash).key(self.topic, salt), run));
                }
            }
            if matches!(message.purpose, Purpose::Adjustment { .. }) {
                rows.push((Lookup::Adjustments.key(self.topic, salt), run));
            }
            for (at, message) in round {
                if let Some((player, award)) = message.awards().next() {
                    let key = Lookup::FirstAward(player, &award.mini, award.xp).key(self.topic, salt);
                    rows.push((key, GrantRun { start: at.offset, end: at.offset + 1, ..run }));
                }
            }
        }
        // A grant of one round has the same id twice.
        rows.dedup();
        self.store.save_grant_runs(&rows).await
    }
}

/// Reads messages of the grants topic, as the topic was when this was opened. It writes nothing.
pub struct GrantFinder<'a, L, S> {
    home: &'a Home<L>,
    /// `None` if Cassandra cannot be reached.
    index: Option<OpenIndex<'a, L, S>>,
    /// What the topic holds.
    pub retained: Extents,
}

struct OpenIndex<'a, L, S> {
    store: &'a S,
    mirror: Mirror<'a, L, S>,
    salts: BTreeSet<Uuid>,
}

impl<'a, L: Log, S: Store> GrantFinder<'a, L, S> {
    /// Without Cassandra it finds the same, by reading the whole topic.
    pub async fn open(home: &'a Home<L>, store: Option<&'a S>) -> Result<Self> {
        if let Some(store) = store {
            let open = async {
                let mirror = Mirror::open(home, store, MirroredTable::GrantLocations).await?;
                // After the position, so that the salt of every row before it is among them.
                Ok(OpenIndex { store, mirror, salts: store.activity_salts().await? })
            };
            match open.await {
                Ok(index) => return Ok(Self { home, retained: index.mirror.retained.clone(), index: Some(index) }),
                Err(Fault::Unavailable(Server::Cassandra, _)) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(Self { home, index: None, retained: home.extents(&home.names.grants).await? })
    }

    /// Where the index says that such messages are.
    pub async fn runs(&self, lookups: &[Lookup<'_>]) -> Result<Vec<GrantRun>> {
        let runs = self.latest_runs(lookups, MAX_RUNS).await?;
        if runs.len() >= MAX_RUNS {
            return Err(Fault::Fatal(format!("that is spread over {MAX_RUNS} places on the grants topic, or more")));
        }
        Ok(runs)
    }

    /// As [`Self::runs`], with at most `limit` for each lookup and salt.
    pub async fn latest_runs(&self, lookups: &[Lookup<'_>], limit: usize) -> Result<Vec<GrantRun>> {
        let Some(OpenIndex { store, mirror, salts }) = &self.index else { return Ok(Vec::new()) };
        let mut reads = Vec::new();
        for lookup in lookups {
            let keys = BTreeSet::from_iter(salts.iter().map(|salt| lookup.key(mirror.topic_id, *salt)));
            reads.extend(keys.into_iter().map(|key| store.grant_runs(key, limit)));
        }
        let runs = run_concurrently(reads).await?.concat();
        // A keyspace that was emptied, or a node that crashed, since the position was read may lack rows before it.
        if store.id().await? != Some(mirror.held.store_id) {
            return Err(Fault::Interrupted(Interruption::StoreChanged));
        }
        check_nodes(*store, mirror.held.incarnation.cassandra).await?;
        Ok(runs.into_iter().filter_map(|run| self.retained_part(run)).collect())
    }

    /// Gives `each` the messages of these runs, and all that are not indexed yet, once each and oldest first.
    /// Other messages come too, so `each` must pick out those that it wants.
    pub async fn read(
        &self,
        mut runs: Vec<GrantRun>,
        mut each: impl FnMut(&Record, GrantMessage) -> Result<()>,
    ) -> Result<()> {
        let unindexed = self.index.as_ref().map_or(&self.retained, |index| &index.mirror.uncopied);
        for (partition, extent) in unindexed.iter().filter(|(_, extent)| !extent.is_empty()) {
            runs.push(GrantRun { partition: partition.number, start: extent.start, end: extent.end });
        }
        for run in join_near(runs) {
            self.read_offsets(run.partition, run.start..run.end, &mut each).await?;
        }
        match &self.index {
            Some(index) => index.mirror.check_topic().await,
            None => Ok(()),
        }
    }

    /// As [`Self::read`], for a caller that needs only what the messages of a run share: their ids and their purpose.
    pub async fn read_first_of_each(
        &self,
        runs: Vec<GrantRun>,
        each: impl FnMut(&Record, GrantMessage) -> Result<()>,
    ) -> Result<()> {
        self.read(runs.into_iter().map(|run| GrantRun { end: run.start + 1, ..run }).collect(), each).await
    }

    /// Gives `each` the messages at these offsets, and no others.
    pub async fn read_offsets(
        &self,
        partition: i32,
        offsets: Range<Offset>,
        mut each: impl FnMut(&Record, GrantMessage) -> Result<()>,
    ) -> Result<()> {
        let mut scan = MessageScan::new(self.home, &[(self.partition(partition), offsets)].into())?;
        while let Some(chunk) = scan.next().await? {
            for (record, message) in chunk {
                each(&record, message)?;
            }
        }
        Ok(())
    }

    fn retained_part(&self, run: GrantRun) -> Option<GrantRun> {
        let retained = self.retained.get(&self.partition(run.partition))?;
        let part = GrantRun { start: run.start.max(retained.start), end: run.end.min(retained.end), ..run };
        (part.start < part.end).then_some(part)
    }

    fn partition(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&self.home.names.grants, number)
    }
}

/// In the topic's order, and with no offset in two of them.
fn join_near(mut runs: Vec<GrantRun>) -> Vec<GrantRun> {
    runs.sort_unstable();
    let mut joined: Vec<GrantRun> = Vec::new();
    for run in runs {
        match joined.last_mut() {
            Some(last) if last.partition == run.partition && run.start <= last.end + JOIN_RUNS_WITHIN => {
                last.end = last.end.max(run.end);
            }
            _ => joined.push(run),
        }
    }
    joined
}
