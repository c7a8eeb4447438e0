//! Past grants, read from the grants topic, which holds those of every version and of a studio's own tools.
//! An adjustment or an undo may have gone out in several rounds, and is given here as one grant.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use hashlink::LinkedHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::digest;
use super::locations::{GrantFinder, Location, Lookup};
use super::messages::GrantMessage;
use super::model::{Grant, Purpose, check_size};
use super::refusals::Refusals;
use crate::control::Home;
use crate::curves::CurveSet;
use crate::ledger::{Award, Erased};
use crate::ports::{GrantPart, Log, Record, Result, Store};
use crate::primitives::{Day, EventId, MiniId, PlayerId, Time};
use crate::wire::input::Accepted;
use crate::wire::redact;

/// A dry run names at most this many earlier grants with the same rows.
const MAX_WITH_SAME_ROWS: usize = 100;
/// A studio's own tool could send undos that name each other.
const MAX_UNDOS_OF_UNDOS: usize = 100;

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastGrant {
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
    /// It has an undo, which has not been undone in its turn.
    pub undone: bool,
}

/// What to leave out of a grant. By default, nothing.
#[derive(Clone, Copy, Default)]
pub struct LeftOut<'a> {
    /// What was refused, and has not been retried.
    pub refused: Option<&'a Refusals>,
    pub erased: Option<&'a Erased>,
}

/// The grants with these ids, each under the location of its first message. The id of a later round gives that round
/// alone. `each` hears of their messages, once each.
pub async fn read<L: Log, S: Store>(
    finder: &GrantFinder<'_, L, S>,
    ids: &BTreeSet<EventId>,
    left_out: LeftOut<'_>,
    mut each: impl FnMut(&GrantMessage) -> Result<()>,
) -> Result<BTreeMap<Location, PastGrant>> {
    let mut grants = BTreeMap::<EventId, PartlyRead>::new();
    let add = |record: &Record, message: GrantMessage| {
        let given = match left_out.refused {
            Some(refusals) => refusals.given_part(record, message),
            None => Some(message),
        };
        let Some(mut message) = given else { return Ok(()) };
        if let Some(undone) = message.undoes().and_then(|id| grants.get_mut(&id)) {
            undone.grant.undone_by = Some(message.id.clone());
        }
        if !ids.contains(&message.id) && !ids.contains(&message.round) {
            return Ok(());
        }
        let grant = grants.entry(message.id.clone()).or_insert_with(|| PartlyRead::new(record, &message));
        if !grant.met.insert((message.round.clone(), message.accepted.time.day(), message.digest())) {
            return Ok(());
        }
        if let Some(erased) = left_out.erased {
            grant.take_out_erased(&mut message, erased);
        }
        grant.add(&message);
        each(&message)
    };
    let runs = finder.runs(&Vec::from_iter(ids.iter().map(Lookup::Grant))).await?;
    finder.read(runs, add).await?;
    let with_an_undo = grants.iter().filter(|(_, read)| read.grant.undone_by.is_some()).map(|(id, _)| id.clone());
    let undone = undone_among(finder, with_an_undo.collect()).await?;
    grants.iter_mut().for_each(|(id, read)| read.grant.undone = undone.contains(id));
    Ok(grants.into_values().map(|grant| (grant.first, grant.finish())).collect())
}

/// A grant as it is being read.
struct PartlyRead {
    grant: PastGrant,
    first: Location,
    /// Players are counted by their hashes, which take less memory than their ids.
    hasher: RandomState,
    players: Vec<u64>,
    erased_players: Vec<u64>,
    /// The erased players whose ids stand in the grant's id or reason.
    named: Vec<PlayerId>,
    /// A message that was sent twice in a day counted once.
    met: BTreeSet<(EventId, Day, GrantPart)>,
}

impl PartlyRead {
    fn new(record: &Record, message: &GrantMessage) -> Self {
        let Accepted { time, origin, .. } = &message.accepted;
        let grant = PastGrant {
            id: message.id.clone(),
            author: origin.author.clone(),
            reason: origin.reason.clone(),
            granted_at: *time,
            players: 0,
            erased_players: 0,
            xp_added: 0,
            xp_taken_back: 0,
            purpose: message.purpose.clone(),
            undone_by: None,
            undone: false,
        };
        Self {
            grant,
            first: Location::of(record),
            hasher: RandomState::new(),
            players: Vec::new(),
            erased_players: Vec::new(),
            named: Vec::new(),
            met: BTreeSet::new(),
        }
    }

    fn take_out_erased(&mut self, message: &mut GrantMessage, erased: &Erased) {
        let theirs = Vec::from_iter(message.accepted.shares.extract_if(.., |(player, _)| erased.has(player)));
        for (player, _) in theirs {
            if let Purpose::Adjustment { terms, .. } = &mut self.grant.purpose {
                terms.filter.player.take_if(|only| *only == player);
            }
            self.erased_players.push(self.hasher.hash_one(&player));
            if message.mentions(&player) && !self.named.contains(&player) {
                self.named.push(player);
            }
        }
    }

    fn add(&mut self, message: &GrantMessage) {
        self.players.extend(message.players().map(|player| self.hasher.hash_one(player)));
        for (_, award) in message.awards() {
            let sum = if award.xp > 0 { &mut self.grant.xp_added } else { &mut self.grant.xp_taken_back };
            *sum = sum.saturating_add(award.xp.abs());
        }
    }

    fn finish(self) -> PastGrant {
        let distinct = |mut hashes: Vec<u64>| {
            hashes.sort_unstable();
            hashes.dedup();
            hashes.len()
        };
        let mut grant =
            PastGrant { players: distinct(self.players), erased_players: distinct(self.erased_players), ..self.grant };
        let star = |text: &str| redact::known(text, &self.named);
        grant.reason = star(&grant.reason).into();
        // While it has other players, the id is needed to undo it.
        if grant.is_all_erased() {
            for id in [&mut grant.id].into_iter().chain(&mut grant.undone_by) {
                *id = star(id.as_str()).parse().unwrap_or_else(|_| id.clone());
            }
            match &mut grant.purpose {
                Purpose::Adjustment { id, .. } => *id = star(id),
                Purpose::Undo { id, undoes } => [id, undoes].into_iter().for_each(|id| *id = star(id)),
                Purpose::Grant | Purpose::Import | Purpose::KeepLevels => {}
            }
        }
        grant
    }
}

impl PastGrant {
    pub fn is_all_erased(&self) -> bool {
        self.players == 0 && self.erased_players > 0
    }
}

/// Each round's id, with the digests of its messages.
pub type Rounds = BTreeMap<EventId, BTreeSet<GrantPart>>;

/// All that has been sent under an id.
#[derive(Debug, Default)]
pub struct SentRounds {
    pub rounds: Rounds,
    pub days: BTreeSet<Day>,
    pub amounts: BTreeMap<(PlayerId, MiniId), i64>,
}

impl SentRounds {
    pub fn add(&mut self, message: &GrantMessage) -> Result<()> {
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

/// With what was refused too. A correction must know every round that it sent, and asks the ledger what counted.
pub async fn sent<L: Log, S: Store>(finder: &GrantFinder<'_, L, S>, id: &EventId) -> Result<SentRounds> {
    let mut sent = SentRounds::default();
    let add = |message: &GrantMessage| if message.id == *id { sent.add(message) } else { Ok(()) };
    read(finder, &[id.clone()].into(), LeftOut::default(), add).await?;
    Ok(sent)
}

/// Why a grant was sent, and whether it has been undone.
pub struct GrantState {
    pub purpose: Purpose,
    pub undone_by: Option<EventId>,
}

/// Of those ids that the topic holds, whether refused or not. It reads a few messages of each, however large it is.
pub async fn states<L: Log, S: Store>(
    finder: &GrantFinder<'_, L, S>,
    ids: &BTreeSet<EventId>,
) -> Result<BTreeMap<EventId, GrantState>> {
    let mut states = BTreeMap::<EventId, GrantState>::new();
    let add = |_: &Record, message: GrantMessage| {
        if let Some(undone) = message.undoes().and_then(|id| states.get_mut(&id)) {
            undone.undone_by = Some(message.id.clone());
        }
        if ids.contains(&message.id) {
            states.entry(message.id).or_insert(GrantState { purpose: message.purpose, undone_by: None });
        }
        Ok(())
    };
    let runs = finder.runs(&Vec::from_iter(ids.iter().map(Lookup::Grant))).await?;
    finder.read_first_of_each(runs, add).await?;
    Ok(states)
}

/// Those of the ids that are undone. An undo of an undo gives the XP again, and can be undone too.
pub async fn undone_among<L: Log, S: Store>(
    finder: &GrantFinder<'_, L, S>,
    ids: Vec<EventId>,
) -> Result<BTreeSet<EventId>> {
    let mut undone = BTreeSet::new();
    // Each grant, with the last undo of it that has been found.
    let mut chains = BTreeMap::from_iter(ids.into_iter().map(|id| (id.clone(), id)));
    for _ in 0..MAX_UNDOS_OF_UNDOS {
        if chains.is_empty() {
            break;
        }
        let states = states(finder, &chains.values().cloned().collect()).await?;
        let go_on = |(id, last): (EventId, EventId)| Some((id, states.get(&last)?.undone_by.clone()?));
        chains = chains.into_iter().filter_map(go_on).collect();
        undone = &undone ^ &chains.keys().cloned().collect();
    }
    Ok(undone)
}

/// A past grant with its rows.
#[derive(Serialize, JsonSchema)]
pub struct PastGrantWithRows {
    #[serde(flatten)]
    pub grant: PastGrant,
    /// How many awards it has in all.
    pub minis: usize,
    pub awards: Vec<GrantRow>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Award")]
pub struct GrantRow {
    pub player_id: PlayerId,
    pub mini_id: MiniId,
    /// Negative to take XP back.
    pub xp: i64,
}

/// The ids under which the very same rows have been sent.
pub async fn with_same_rows<L: Log, S: Store>(
    finder: &GrantFinder<'_, L, S>,
    refusals: &Refusals,
    grant: &Grant,
    curves: &CurveSet,
) -> Result<Vec<EventId>> {
    let Some(((player, mini), amount)) = grant.amounts.first_key_value() else { return Ok(Vec::new()) };
    // A message's awards are sorted as a grant's are. So however a grant with the same rows was cut into messages,
    // one of them starts with this grant's first award.
    let runs = finder.latest_runs(&[Lookup::FirstAward(player, mini, amount.xp)], MAX_WITH_SAME_ROWS).await?;
    let is_in_grant = |(player, award): (&PlayerId, &Award)| {
        grant.amounts.get(&(player.clone(), award.mini.clone())).is_some_and(|amount| amount.xp == award.xp)
    };
    let mut candidates = LinkedHashSet::new();
    let add_candidate = |_: &Record, message: GrantMessage| {
        let starts_alike = message.awards().next().is_some_and(|(first, award)| first == player && award.mini == *mini);
        if starts_alike && message.id != grant.id && message.awards().all(is_in_grant) {
            candidates.insert(message.id);
            if candidates.len() > MAX_WITH_SAME_ROWS {
                candidates.pop_front();
            }
        }
        Ok(())
    };
    finder.read(runs, add_candidate).await?;
    if candidates.is_empty() {
        return Ok(Vec::new());
    }

    let mut parts = BTreeMap::<EventId, BTreeSet<GrantPart>>::new();
    let add_part = |message: &GrantMessage| {
        parts.entry(message.id.clone()).or_default().insert(message.digest());
        Ok(())
    };
    read(finder, &candidates.into_iter().collect(), LeftOut { refused: Some(refusals), erased: None }, add_part)
        .await?;
    let ours = digest::of_awards(grant.awards(curves)).amounts;
    parts.retain(|_, parts| digest::total(parts.iter().copied()).amounts == ours);
    Ok(parts.into_keys().collect())
}
