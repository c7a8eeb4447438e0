//! Past grants, read from the grants topic, which holds those of every version and of a studio's own tools.
//! An adjustment or an undo may have gone out in several rounds, and is given here as one grant.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use hashlink::LinkedHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::messages::{Message, Messages};
use super::refusals::Refusals;
use super::{Grant, Purpose, check_size, index};
use crate::control::Home;
use crate::curves::CurveSet;
use crate::ledger::{Award, Erased};
use crate::ports::{GrantPart, Log, Result, Store};
use crate::primitives::{Day, EventId, MiniId, PlayerId, Time};
use crate::wire::input::Accepted;
use crate::wire::redact;

/// A list holds the latest grants, up to this many.
pub const MAX_LISTED: usize = 100_000;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "PastGrant")]
pub struct Listed {
    pub id: EventId,
    #[schemars(with = "String")]
    pub author: SmolStr,
    #[schemars(with = "String")]
    pub reason: SmolStr,
    pub granted_at: Time,
    pub players: usize,
    /// Their rows are left out, of the other figures too.
    pub erased_players: usize,
    pub xp_added: i64,
    pub xp_taken_back: i64,
    pub purpose: Purpose,
    pub undone_by: Option<EventId>,
}

/// A grant as it is being read.
struct PartlyRead {
    listed: Listed,
    players: Vec<u64>,
    erased_players: Vec<u64>,
    /// Those of them whose ids stand in the grant's id or reason.
    named: Vec<PlayerId>,
    /// A message that was sent twice in a day counted once.
    met: BTreeSet<(EventId, Day, GrantPart)>,
}

/// The grants of which `wanted` takes a message, oldest first. `each` hears of those messages, once each. What was
/// refused, and has not been retried, is left out.
pub async fn list<L: Log>(
    home: &Home<L>,
    wanted: impl Fn(&Message) -> bool,
    each: impl FnMut(&Message) -> Result<()>,
) -> Result<Vec<Listed>> {
    list_without(home, &Refusals::read(home).await?, &Erased::default(), wanted, each).await
}

/// Every grant as people may see it, which is without the rows of erased players.
pub async fn list_to_show<L: Log>(home: &Home<L>, erased: &Erased) -> Result<Vec<Listed>> {
    list_without(home, &Refusals::read(home).await?, erased, |_| true, |_| Ok(())).await
}

/// As [`list`], with what was refused too. A correction goes by this, because it must know every round that it sent,
/// and asks the ledger what counted.
pub async fn list_sent<L: Log>(
    home: &Home<L>,
    wanted: impl Fn(&Message) -> bool,
    each: impl FnMut(&Message) -> Result<()>,
) -> Result<Vec<Listed>> {
    list_without(home, &Refusals::default(), &Erased::default(), wanted, each).await
}

async fn list_without<L: Log>(
    home: &Home<L>,
    refusals: &Refusals,
    erased: &Erased,
    wanted: impl Fn(&Message) -> bool,
    mut each: impl FnMut(&Message) -> Result<()>,
) -> Result<Vec<Listed>> {
    let mut grants = LinkedHashMap::<EventId, PartlyRead>::new();
    let hasher = RandomState::new();
    let mut note = |mut message: Message| {
        if let Purpose::Undo { undoes, .. } = &message.purpose
            && let Some(undone) = undoes.parse::<EventId>().ok().and_then(|id| grants.get_mut(&id))
        {
            undone.listed.undone_by = Some(message.id.clone());
        }
        if !wanted(&message) {
            return Ok(());
        }
        if !grants.contains_key(&message.id) {
            if grants.len() == MAX_LISTED {
                grants.pop_front();
            }
            grants.insert(message.id.clone(), PartlyRead::new(&message));
        }
        let PartlyRead { listed, players, erased_players, named, met } = &mut grants[&message.id];
        if !met.insert((message.round.clone(), message.accepted.time.day(), message.digest())) {
            return Ok(());
        }
        let theirs = Vec::from_iter(message.accepted.shares.extract_if(.., |(player, _)| erased.has(player)));
        for (player, _) in theirs {
            erased_players.push(hasher.hash_one(&player));
            if message.mentions(&player) && !named.contains(&player) {
                named.push(player);
            }
        }
        players.extend(message.players().map(|player| hasher.hash_one(player)));
        for (_, award) in message.awards() {
            let sum = if award.xp > 0 { &mut listed.xp_added } else { &mut listed.xp_taken_back };
            *sum = sum.saturating_add(award.xp.abs());
        }
        each(&message)
    };
    let mut messages = Messages::start(home).await?;
    while let Some(chunk) = messages.next().await? {
        chunk
            .into_iter()
            .filter_map(|(record, message)| refusals.given_part(&record, message))
            .try_for_each(&mut note)?;
    }
    Ok(grants.into_iter().map(|(_, grant)| grant.finish()).collect())
}

impl PartlyRead {
    fn new(Message { id, purpose, accepted: Accepted { time, origin, .. }, .. }: &Message) -> Self {
        let listed = Listed {
            id: id.clone(),
            author: origin.author.clone(),
            reason: origin.reason.clone(),
            granted_at: *time,
            players: 0,
            erased_players: 0,
            xp_added: 0,
            xp_taken_back: 0,
            purpose: purpose.clone(),
            undone_by: None,
        };
        Self { listed, players: Vec::new(), erased_players: Vec::new(), named: Vec::new(), met: BTreeSet::new() }
    }

    fn finish(self) -> Listed {
        let distinct = |mut hashes: Vec<u64>| {
            hashes.sort_unstable();
            hashes.dedup();
            hashes.len()
        };
        let mut listed =
            Listed { players: distinct(self.players), erased_players: distinct(self.erased_players), ..self.listed };
        let star = |text: &str| redact::known(text, &self.named);
        listed.reason = star(&listed.reason).into();
        // While it has other players, the id is needed to undo it.
        if listed.is_all_erased() {
            for id in [&mut listed.id].into_iter().chain(&mut listed.undone_by) {
                *id = star(id.as_str()).parse().unwrap_or_else(|_| id.clone());
            }
            match &mut listed.purpose {
                Purpose::Adjustment { id, .. } => *id = star(id),
                Purpose::Undo { id, undoes } => [id, undoes].into_iter().for_each(|id| *id = star(id)),
                Purpose::Grant | Purpose::Import | Purpose::KeepLevels => {}
            }
        }
        listed
    }
}

impl Listed {
    pub fn is_all_erased(&self) -> bool {
        self.players == 0 && self.erased_players > 0
    }
}

/// Each round's id, with the digests of its messages.
pub type Rounds = BTreeMap<EventId, BTreeSet<GrantPart>>;

/// All that has been sent under an id.
#[derive(Debug, Default)]
pub struct Sent {
    pub rounds: Rounds,
    pub days: BTreeSet<Day>,
    pub amounts: BTreeMap<(PlayerId, MiniId), i64>,
}

impl Sent {
    pub fn add(&mut self, message: &Message) -> Result<()> {
        self.rounds.entry(message.round.clone()).or_default().insert(message.digest());
        self.days.insert(message.accepted.time.day());
        for (player, award) in message.awards() {
            let sum = self.amounts.entry((player.clone(), award.mini.clone())).or_default();
            *sum = sum.saturating_add(award.xp);
        }
        check_size(self.amounts.len())
    }
}

/// Whether the topic still holds all that the index has under this id and its rounds. Worked out from only a part of
/// what was sent, a correction would repeat the rest or miss it.
pub async fn is_retained<L: Log, S: Store>(home: &Home<L>, store: &S, id: &EventId, rounds: &Rounds) -> Result<bool> {
    if home.extents(&home.names.grants).await?.values().all(|extent| extent.start == 0) {
        return Ok(true);
    }
    for round in rounds.keys().chain([id]) {
        if !store.grant_parts(round).await?.is_subset(rounds.get(round).unwrap_or(&BTreeSet::new())) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Without the rows of erased players.
pub async fn find<L: Log>(home: &Home<L>, erased: &Erased, id: &EventId) -> Result<Option<(Listed, Sent)>> {
    let mut sent = Sent::default();
    let is_its = |message: &Message| message.id == *id || message.round == *id;
    let refusals = Refusals::read(home).await?;
    let listed = list_without(home, &refusals, erased, is_its, |message| sent.add(message)).await?.pop();
    Ok(listed.map(|listed| (listed, sent)))
}

/// A past grant with its rows.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PastGrantWithRows")]
pub struct Shown {
    #[serde(flatten)]
    pub listed: Listed,
    /// How many awards it has in all.
    pub minis: usize,
    pub awards: Vec<Row>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Award")]
pub struct Row {
    pub player_id: PlayerId,
    pub mini_id: MiniId,
    /// Negative to take XP back.
    pub xp: i64,
}

impl Shown {
    pub fn new(listed: Listed, Sent { amounts, .. }: Sent, most_rows: usize) -> Self {
        let row = |((player_id, mini_id), xp)| Row { player_id, mini_id, xp };
        Self { listed, minis: amounts.len(), awards: amounts.into_iter().take(most_rows).map(row).collect() }
    }
}

/// The ids under which the very same rows have been sent.
pub async fn twins<L: Log>(home: &Home<L>, grant: &Grant, curves: &CurveSet) -> Result<Vec<EventId>> {
    let is_in_grant = |(player, award): (&PlayerId, &Award)| {
        grant.amounts.get(&(player.clone(), award.mini.clone())).is_some_and(|amount| amount.xp == award.xp)
    };
    let mut parts = BTreeMap::<EventId, BTreeSet<GrantPart>>::new();
    let note = |message: &Message| {
        parts.entry(message.id.clone()).or_default().insert(message.digest());
        Ok(())
    };
    // First those that have some of the rows, and then all of those grants.
    let suspects =
        list(home, |message| message.id != grant.id && message.awards().all(is_in_grant), |_| Ok(())).await?;
    let suspects: BTreeSet<EventId> = suspects.into_iter().map(|listed| listed.id).collect();
    if !suspects.is_empty() {
        list(home, |message| suspects.contains(&message.id), note).await?;
    }
    let ours = index::digest(grant.awards(curves)).amounts;
    parts.retain(|_, parts| index::total(parts.iter().copied()).amounts == ours);
    Ok(parts.into_keys().collect())
}
