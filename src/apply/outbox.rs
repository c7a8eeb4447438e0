//! The outbox: a copy in the store of the level-ups that Kafka may not have on disk yet.
//!
//! A mark silences its level for good. So no mark is raised until its level-up is in the outbox, from where an owner
//! publishes it again if Kafka loses it. The outbox holds no player's id: it has their token, by which the ledger
//! gives the id for as long as the player is not erased.

use std::collections::BTreeMap;

use prost::Message;

use crate::control::Home;
use crate::control::durable::check_nodes;
use crate::group::membership::GroupSession;
use crate::ledger::level_up_id;
use crate::ports::{
    Fault, Incarnation, Interruption, Log, OutboxEntry, Outgoing, Positions, Record, Result, Store, Token,
};
use crate::primitives::{PlayerId, StoreId};
use crate::wire::journal::TopicId;
use crate::wire::{level_up, v1};

/// The values of some level-ups, by the numbers of their partitions.
#[derive(Default)]
pub struct Published(BTreeMap<i32, Vec<Vec<u8>>>);

impl Published {
    pub fn of(records: &[Outgoing]) -> Self {
        let mut published = Self::default();
        for record in records {
            published.0.entry(record.partition.number).or_default().push(record.value.clone());
        }
        published
    }
}

pub struct Outbox<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub session: &'a GroupSession<'a>,
    pub store_id: StoreId,
    /// The level-up topic.
    pub topic: TopicId,
    pub incarnation: Incarnation,
}

impl<L: Log, S: Store> Outbox<'_, L, S> {
    /// Fails if Kafka's epoch has changed. A successor may then have read the outbox already, without these.
    pub async fn save(&self, published: Published, ends: &Positions) -> Result<()> {
        if published.0.is_empty() {
            return Ok(());
        }
        let mut entries = Vec::new();
        for (number, level_ups) in published.0 {
            let end = ends.get(&self.home.output(number)).copied().unwrap_or_default();
            let level_ups = self.without_player_ids(&level_ups)?;
            for some in level_ups.chunks(OutboxEntry::MOST_LEVEL_UPS) {
                entries.push((
                    (self.topic, number),
                    OutboxEntry { end, epoch: self.incarnation.kafka, level_ups: some.to_vec() },
                ));
            }
        }
        // A retry must not land after a crash that took the earlier entries, or their levels would be passed over.
        let save = || async {
            check_nodes(self.store, self.incarnation.cassandra).await?;
            self.store.save_outbox(self.store_id, &entries).await
        };
        self.session.retry_policy().retry(save).await?;
        self.check_epoch().await
    }

    /// Leaves out another program's records.
    fn without_player_ids(&self, values: &[Vec<u8>]) -> Result<Vec<(Token, Vec<u8>)>> {
        let mut kept = Vec::with_capacity(values.len());
        for mut message in values.iter().filter_map(|value| level_up::decode(value)) {
            if let Ok(player) = std::mem::take(&mut message.player_id).parse() {
                kept.push((self.store.token(&player)?, message.encode_to_vec()));
            }
        }
        Ok(kept)
    }

    pub async fn check_epoch(&self) -> Result<()> {
        let is_same = self.session.retry_policy().retry(|| self.home.epoch()).await? == self.incarnation.kafka;
        if is_same { Ok(()) } else { Err(Fault::Interrupted(Interruption::ServerRestarted)) }
    }

    /// For level-ups that are read from their topic, whose owner may have died between its commit and the outbox.
    pub async fn save_recent(&self, records: &[Record]) -> Result<()> {
        // Twice as long, because the stamps are by other machines' clocks.
        let flushed_before = self.home.now().before(self.session.timing.flush_time * 2);
        let mut published = Published::default();
        let mut ends = Positions::new();
        for record in records.iter().filter(|record| record.stamped_at >= flushed_before) {
            published.0.entry(record.partition.number).or_default().push(record.value.clone());
            ends.insert(record.partition.clone(), record.offset + 1);
        }
        self.save(published, &ends).await
    }
}

/// Whose level-up of the outbox this is. `None` if the ledger has no rows of theirs: then they are erased, or
/// Cassandra has lost their marks along with the rows.
pub async fn find_player<S: Store>(store: &S, token: Token, level_up: &v1::LevelUp) -> Result<Option<PlayerId>> {
    /// Two players hardly ever share a token.
    const CANDIDATES: usize = 4;
    let Ok(mini) = level_up.mini_id.parse() else { return Ok(None) };
    let mut candidates = store.players(token, CANDIDATES).await?.players.into_iter().map(|(_, player)| player);
    Ok(candidates.find(|player| level_up.id.parse() == Ok(level_up_id(player, &mini, level_up.level))))
}
