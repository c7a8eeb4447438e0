//! Servers that crash and lose their last writes.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use xpledger::memory::Tables;
use xpledger::ports::Record;
use xpledger::primitives::PlayerId;

use super::broker::Flushed;
use super::world::World;

/// Rows that have the same replicas, and so go back in time together.
#[derive(Clone, Debug)]
pub enum ReplicaSet {
    Player(PlayerId),
    /// All that is keyed by the store's id.
    Checkpoints,
    ProvisionalOffsets,
    /// All that has a constant key, apart from the store's id.
    JournalAndCurves,
    GrantIndex,
    GrantLocations,
    Salts,
    Erasures,
    LetterKeys,
    LetterRows,
    LetterSummaries,
}

impl ReplicaSet {
    pub fn all(players: &[&str]) -> Vec<Self> {
        let players = players.iter().map(|player| Self::Player(player.parse().unwrap()));
        let others = [
            Self::Checkpoints,
            Self::ProvisionalOffsets,
            Self::JournalAndCurves,
            Self::GrantIndex,
            Self::GrantLocations,
            Self::Salts,
            Self::Erasures,
            Self::LetterKeys,
            Self::LetterRows,
            Self::LetterSummaries,
        ];
        players.chain(others).collect()
    }

    fn revert(&self, tables: &mut Tables, flushed: &Tables) {
        let store_id = tables.id;
        match self {
            Self::Player(player) => {
                revert_keys(&mut tables.ledger, &flushed.ledger, |key| key == player);
                revert_keys(&mut tables.sums, &flushed.sums, |key| key == player);
                revert_keys(&mut tables.corrections, &flushed.corrections, |(key, _)| key == player);
                if !flushed.tombstones.contains(player) {
                    tables.tombstones.remove(player);
                }
            }
            Self::Checkpoints => {
                tables.checkpoints.clone_from(&flushed.checkpoints);
                tables.outbox.clone_from(&flushed.outbox);
                tables.last_reads.clone_from(&flushed.last_reads);
                revert_keys(&mut tables.source_offsets, &flushed.source_offsets, |key| Some(*key) == store_id);
            }
            Self::ProvisionalOffsets => {
                revert_keys(&mut tables.source_offsets, &flushed.source_offsets, |key| Some(*key) != store_id);
            }
            Self::JournalAndCurves => {
                tables.facts.clone_from(&flushed.facts);
                tables.curves.clone_from(&flushed.curves);
            }
            Self::GrantIndex => tables.grant_parts.clone_from(&flushed.grant_parts),
            Self::GrantLocations => tables.grant_locations.clone_from(&flushed.grant_locations),
            Self::Salts => tables.activity_salts.clone_from(&flushed.activity_salts),
            Self::LetterKeys => tables.letter_keys.clone_from(&flushed.letter_keys),
            Self::LetterRows => {
                tables.letters.clone_from(&flushed.letters);
                tables.closed_letters.clone_from(&flushed.closed_letters);
            }
            Self::LetterSummaries => tables.letter_summaries.clone_from(&flushed.letter_summaries),
            Self::Erasures => tables.erasures.clone_from(&flushed.erasures),
        }
    }
}

fn revert_keys<K: Ord + Clone, V: Clone>(
    rows: &mut BTreeMap<K, V>,
    flushed: &BTreeMap<K, V>,
    is_lost: impl Fn(&K) -> bool,
) {
    rows.retain(|key, _| !is_lost(key));
    rows.extend(flushed.iter().filter(|(key, _)| is_lost(key)).map(|(key, value)| (key.clone(), value.clone())));
}

impl World {
    /// A node restarts, and each of these replica sets is left with what it had at an earlier moment.
    pub fn crash_cassandra<'a>(&self, losses: impl IntoIterator<Item = (ReplicaSet, &'a Tables)>) {
        let mut tables = self.keyspace.memory.tables();
        for (replicas, flushed) in losses {
            replicas.revert(&mut tables, flushed);
        }
        self.keyspace.restarts.fetch_add(1, Relaxed);
    }

    /// Returns the committed records that were lost.
    pub fn crash_kafka(&self, flushed: &Flushed) -> Vec<Record> {
        *self.curves.lock().unwrap() = Default::default();
        self.broker.get().crash(flushed)
    }
}
