//! What the log takes from the grants topic: the grants that we did not record, such as those of a studio's own
//! tools, the players of every grant, and, for as long as Kafka keeps them, the reasons.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use super::latest::latest;
use super::subjects::{Salts, Subject};
use super::{KEPT_FOR, MadeBy};
use crate::control::Home;
use crate::control::mirror::{Merge, Mirror, MirroredTable};
use crate::ledger::Erased;
use crate::ops::grant::audit;
use crate::ops::grant::locations::{GrantFinder, Lookup};
use crate::ops::grant::messages::GrantMessage;
use crate::ops::grant::refusals::Refusals;
use crate::ports::{Log, Record, Result, Store};
use crate::primitives::{Day, MiniId, PlayerId, Time};
use crate::store::load::run_concurrently;
use crate::wire::activity::{Activity, State, Via, first_id_at};
use crate::wire::input::Source;
use crate::wire::journal::TopicId;
use crate::wire::redact;

/// The most by which a record's time and its grant's timestamp in Kafka are taken to differ.
const NEAR: Duration = Duration::from_secs(3600);
/// Of the records that one grant has, one for each time that somebody tried to send it.
const MAX_ATTEMPTS: usize = 1000;

/// Brings the log to the end of the topic. Several processes may do so at once, since they write the same.
pub async fn catch_up<L: Log, S: Store>(home: &Home<L>, store: &S) -> Result<()> {
    let mirror = Mirror::open(home, store, MirroredTable::ActivityLog).await?;
    if mirror.is_up_to_date() {
        return Ok(());
    }
    let mut copier = GrantCopier {
        store,
        salts: Salts::read(store).await?,
        topic: mirror.topic_id,
        source: home.names.grants_source(),
        oldest_kept: home.now().before(KEPT_FOR),
    };
    mirror.catch_up(&mut copier).await
}

struct GrantCopier<'a, S> {
    store: &'a S,
    salts: Salts,
    topic: TopicId,
    source: Source,
    oldest_kept: Time,
}

impl<S: Store> Merge for GrantCopier<'_, S> {
    async fn merge(&mut self, records: &[Record]) -> Result<()> {
        for record in records {
            if record.stamped_at >= self.oldest_kept
                && let Some(message) = GrantMessage::read(&self.source, &record.value)
            {
                self.copy(record, &message).await?;
            }
        }
        Ok(())
    }
}

impl<S: Store> GrantCopier<'_, S> {
    async fn copy(&self, record: &Record, message: &GrantMessage) -> Result<()> {
        let id = self.id_for(record);
        let mut entries = self.recorded(message).await?;
        if entries.is_empty() {
            let entry = match self.link_unindexed(record.stamped_at, message).await? {
                Some(entry) => entry,
                None => {
                    let origin =
                        MadeBy { author: &message.accepted.origin.author, via: Via::Topic, at: record.stamped_at };
                    audit::entry_of_message(message).save(self.store, id, origin, State::Pending).await?
                }
            };
            entries.push(entry);
        }
        let players = Vec::from_iter(message.players().cloned().map(Subject::Player));
        for entry in entries {
            self.salts.index(self.store, entry.id, &players).await?;
            if entry.via == Via::Topic && entry.id != id {
                self.note_further_message(entry, message).await?;
            }
        }
        Ok(())
    }

    /// The same in every process.
    fn id_for(&self, record: &Record) -> Uuid {
        let place = Uuid::new_v5(&self.topic, format!("{}/{}", record.partition.number, record.offset).as_bytes());
        let [_, _, _, _, _, _, rest @ ..] = place.into_bytes();
        uuid::Builder::from_unix_timestamp_millis(record.stamped_at.millis().cast_unsigned(), &rest).into_uuid()
    }

    /// The record that sent the message or, while that is not known, each one that may have.
    async fn recorded(&self, message: &GrantMessage) -> Result<Vec<Activity>> {
        let grant = [Subject::Grant(message.round.clone())];
        let ids = self.salts.find(self.store, &grant, Uuid::max(), MAX_ATTEMPTS).await?;
        let found = run_concurrently(ids.iter().map(|id| self.store.activity_record(*id)).collect()).await?;
        let mut entries = Vec::from_iter(found.into_iter().flatten());
        entries.retain(|entry| entry.author == message.accepted.origin.author && entry.state != State::Unchanged);
        let has_sent = |entry: &Activity| matches!(entry.state, State::Pending | State::Done);
        if entries.iter().any(has_sent) {
            entries.retain(has_sent);
        }
        Ok(entries)
    }

    /// Versions before schema 7 kept no index, and some of their records lack the grant's id too. Such a record is
    /// the one nearest in time that has the message's author and kind.
    async fn link_unindexed(&self, stamped_at: Time, message: &GrantMessage) -> Result<Option<Activity>> {
        const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(1);
        const SEARCHED: usize = 100;
        let before = first_id_at(stamped_at.after(CLOCKS_DIFFER_BY));
        let mut near = latest(self.store, stamped_at.before(NEAR)..stamped_at, before, SEARCHED).await?;
        near.retain(|entry| {
            entry.grant_hash.is_none()
                && entry.state != State::Unchanged
                && stamped_at.since(entry.at) < NEAR
                && entry.author == message.accepted.origin.author
                && entry.action == message.purpose.kind()
                && entry.grant_id.as_deref().is_none_or(|id| id == message.id.as_str())
        });
        // A record is made before its grant is sent, so one that seems later comes last.
        let rank = |entry: &Activity| {
            (entry.grant_id.is_none(), entry.state != State::Done, entry.at > stamped_at, stamped_at.since(entry.at))
        };
        let Some(entry) = near.into_iter().min_by_key(rank) else { return Ok(None) };
        let grant = [Subject::Grant(message.round.clone())];
        self.salts.index(self.store, entry.id, &grant).await?;
        let entry = Activity { grant_hash: Some(self.salts.hash(&grant[0])), ..entry };
        self.store.save_activity(&entry).await?;
        Ok(Some(entry))
    }

    /// The entry has the figures of its first message alone. Adding to them would not be safe to repeat.
    async fn note_further_message(&self, entry: Activity, message: &GrantMessage) -> Result<()> {
        let summary = format!("{}, in several messages", audit::what_was_done(&message.purpose));
        let may_keep_id = audit::id_to_store(&message.round, &message.purpose, message.players()).is_some();
        let grant_id = entry.grant_id.clone().filter(|_| may_keep_id);
        let changed = Activity { summary, grant_id, ..entry.clone() };
        if changed == entry { Ok(()) } else { self.store.save_activity(&changed).await }
    }
}

/// What the topic says of a record's grant.
pub struct GrantDetails {
    /// `None` if it names an erased player, and concerns no other.
    pub grant_id: Option<String>,
    pub reason: String,
    /// What it gave to the player who was asked about.
    pub player_xp: Option<i64>,
    /// Every message of it became a dead letter.
    pub is_refused: bool,
}

/// By the record's id. It leaves out the grants that the topic no longer has.
pub async fn details<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    records: &[Activity],
    player: Option<&PlayerId>,
    erased: &Erased,
) -> Result<BTreeMap<Uuid, GrantDetails>> {
    let of_grants = Vec::from_iter(records.iter().filter(|record| record.grant_hash.is_some()));
    if of_grants.is_empty() {
        return Ok(BTreeMap::new());
    }
    let salts = Salts::read(store).await?;
    let refusals = Refusals::read(home).await?;
    let finder = GrantFinder::open(home, Some(store)).await?;
    let lookups = Vec::from_iter(of_grants.iter().filter_map(|record| record.grant_hash).map(Lookup::GrantHash));
    let mut grants = BTreeMap::<Uuid, PartialDetails>::new();
    let add = |record: &Record, message: GrantMessage| {
        let hashes = salts.hashes(&Subject::Grant(message.round.clone()));
        for entry in &of_grants {
            let has_its_id = entry.grant_hash.is_some_and(|hash| hashes.contains(&hash));
            if has_its_id && entry.author == message.accepted.origin.author {
                let given = refusals.given_part(record, message.clone());
                grants.entry(entry.id).or_default().add(&message, given.as_ref(), player, erased);
            }
        }
        Ok(())
    };
    finder.read(finder.runs(&lookups).await?, add).await?;
    Ok(grants.into_iter().map(|(id, grant)| (id, grant.finish())).collect())
}

/// One grant's messages, as they are read.
#[derive(Default)]
struct PartialDetails {
    id: String,
    reason: String,
    /// The erased players whose ids stand in those two.
    named: Vec<PlayerId>,
    has_other_players: bool,
    is_given: bool,
    /// Of each day and mini, where a copy counts once, and the lowest at that.
    player_xp: BTreeMap<(Day, MiniId), i64>,
}

impl PartialDetails {
    fn add(&mut self, sent: &GrantMessage, given: Option<&GrantMessage>, player: Option<&PlayerId>, erased: &Erased) {
        if self.id.is_empty() {
            self.id = sent.id.to_string();
            self.reason = sent.accepted.origin.reason.to_string();
        }
        for theirs in sent.players() {
            if !erased.has(theirs) {
                self.has_other_players = true;
            } else if sent.mentions(theirs) && !self.named.contains(theirs) {
                self.named.push(theirs.clone());
            }
        }
        self.is_given |= given.is_some();
        for (_, award) in given.into_iter().flat_map(GrantMessage::awards).filter(|(theirs, _)| Some(*theirs) == player)
        {
            let xp = self.player_xp.entry((sent.accepted.time.day(), award.mini.clone())).or_insert(award.xp);
            *xp = award.xp.min(*xp);
        }
    }

    fn finish(self) -> GrantDetails {
        let names_erased = redact::known(&self.id, &self.named) != self.id;
        GrantDetails {
            reason: redact::known(&self.reason, &self.named),
            player_xp: self.player_xp.into_values().reduce(i64::saturating_add),
            is_refused: !self.is_given,
            grant_id: (self.has_other_players || !names_erased).then_some(self.id),
        }
    }
}
