//! The outbox: a copy in the store of the level-ups and revocations that Kafka may not have on disk yet.
//!
//! A mark silences its level for good. So no mark is raised until its level-up is in the outbox, from where an owner
//! publishes it again if Kafka loses it. The outbox holds no player's id: it has their token, by which the ledger
//! gives the id for as long as the player is not erased.

use std::collections::BTreeMap;

use crate::control::Home;
use crate::control::durable::check_nodes;
use crate::group::membership::GroupSession;
use crate::ports::{Fault, Incarnation, Interruption, Log, OutboxEntry, Positions, Record, Result, Store, Token};
use crate::primitives::{PlayerId, StoreId};
use crate::wire::Format;
use crate::wire::announcement::{Announcement, OutputTopic, PerOutput};
use crate::wire::journal::TopicId;

/// Some records of the output topics, by topic and partition number.
#[derive(Default)]
pub struct Published(BTreeMap<(OutputTopic, i32), Vec<Announcement>>);

impl Published {
    pub fn add(&mut self, number: i32, announcement: Announcement) {
        self.0.entry((announcement.topic(), number)).or_default().push(announcement);
    }

    pub fn has(&self, topic: OutputTopic) -> bool {
        self.0.keys().any(|(its, _)| *its == topic)
    }
}

pub struct Outbox<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub session: &'a GroupSession<'a>,
    pub store_id: StoreId,
    pub topics: PerOutput<TopicId>,
    pub incarnation: Incarnation,
}

impl<L: Log, S: Store> Outbox<'_, L, S> {
    /// Fails if Kafka's epoch has changed. A successor may then have read the outbox already, without these.
    pub async fn save(&self, published: Published, ends: &Positions) -> Result<()> {
        if published.0.is_empty() {
            return Ok(());
        }
        let mut entries = Vec::new();
        for ((topic, number), announcements) in published.0 {
            let end = ends.get(&self.home.output(topic, number)).copied().unwrap_or_default();
            for some in self.without_player_ids(announcements)?.chunks(OutboxEntry::MOST_MESSAGES) {
                let entry = OutboxEntry { end, epoch: self.incarnation.kafka, messages: some.to_vec() };
                entries.push(((self.topics[topic], number), entry));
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
    fn without_player_ids(&self, announcements: Vec<Announcement>) -> Result<Vec<(Token, Vec<u8>)>> {
        let mut kept = Vec::with_capacity(announcements.len());
        for mut announcement in announcements {
            if let Ok(player) = announcement.replace_player_id(String::new()).parse() {
                kept.push((self.store.token(&player)?, announcement.encode(Format::Protobuf)));
            }
        }
        Ok(kept)
    }

    pub async fn check_epoch(&self) -> Result<()> {
        let is_same = self.session.retry_policy().retry(|| self.home.epoch()).await? == self.incarnation.kafka;
        if is_same { Ok(()) } else { Err(Fault::Interrupted(Interruption::ServerRestarted)) }
    }

    /// For records that are read from the output topics, whose owner may have died between its commit and the outbox.
    pub async fn save_recent(&self, records: &[Record]) -> Result<()> {
        // Twice as long, because the stamps are by other machines' clocks.
        let flushed_before = self.home.now().before(self.session.timing.flush_time * 2);
        let mut published = Published::default();
        let mut ends = Positions::new();
        for record in records.iter().filter(|record| record.stamped_at >= flushed_before) {
            if let Some(announcement) = record.announcement(&self.home.names) {
                published.add(record.partition.number, announcement);
            }
            ends.insert(record.partition.clone(), record.offset + 1);
        }
        self.save(published, &ends).await
    }
}

/// Whose message of the outbox this is. `None` if the ledger has no rows of theirs: then they are erased, or
/// Cassandra has lost their marks along with the rows.
pub async fn find_player<S: Store>(store: &S, token: Token, announcement: &Announcement) -> Result<Option<PlayerId>> {
    /// Two players hardly ever share a token.
    const CANDIDATES: usize = 4;
    let mut candidates = store.players(token, CANDIDATES).await?.players.into_iter().map(|(_, player)| player);
    Ok(candidates.find(|player| announcement.mini_of(player).is_some()))
}
