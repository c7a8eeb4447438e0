//! Erasing players. Their owners do it, in order with their other work, so it is never left half done.

use std::collections::BTreeSet;

use crate::control::Home;
use crate::control::erasures::Erasures;
use crate::ledger::{Item, Work};
use crate::ops::activity::{AuditEntry, Ending, pending};
use crate::ops::wait::Stuck;
use crate::ops::{Author, Deployment, ErrorKind, OnProgress, UseCaseError, loader, wait};
use crate::ports::{Fault, Interruption, Log, Result, Store};
use crate::primitives::{Day, PlayerId};
use crate::wire::activity::SentTo;
use crate::wire::parcel::Packer;

/// Every owner holds every erasure, at under 30 bytes each.
const MAX_ERASED: usize = 10_000_000;
/// Few enough that live matches wait only briefly behind them.
const AT_ONCE: usize = 10_000;

/// What an erasure of some players will do.
pub struct ErasePlan {
    /// Each once, with those who were erased before.
    pub players: Vec<PlayerId>,
    pub erased_before: usize,
    /// Those of whom the store holds something.
    pub known: Vec<PlayerId>,
    /// Those of whom the store holds nothing. A mistyped id is among them, and its player is not erased.
    pub unknown: Vec<PlayerId>,
    /// Our topics have no retention, so their records go on naming the players.
    pub ids_stay_in_kafka: bool,
}

impl ErasePlan {
    /// For a terminal, or for the JSON of a route.
    pub fn warning(&self) -> Option<&'static str> {
        self.ids_stay_in_kafka.then_some("kafka.retention is not set, so the ids stay in Kafka for ever")
    }
}

pub enum Erasing {
    /// They are gone from the store.
    Done,
    /// All of it is in Kafka, and is done when an instance applies it. `why` says what it waits for.
    Pending { why: String, sent_to: SentTo },
}

#[derive(Debug, thiserror::Error)]
pub enum EraseError {
    #[error("nobody was erased, because the limit is {MAX_ERASED} players in all")]
    TooMany,
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl UseCaseError for EraseError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Fault(fault) => fault.kind(),
            _ => ErrorKind::Refused,
        }
    }
}

pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    players: BTreeSet<PlayerId>,
) -> Result<ErasePlan, EraseError> {
    let store = deployment.store()?;
    let erased = Erasures::read(&deployment.home, store).await?;
    let new: Vec<PlayerId> = players.iter().filter(|player| !erased.has(player)).cloned().collect();
    if erased.count() + new.len() > MAX_ERASED {
        return Err(EraseError::TooMany);
    }
    let mut known = Vec::new();
    let mut unknown = Vec::new();
    for some in new.chunks(1000) {
        let stored = loader(store).heads(some).await?;
        for player in some {
            let list = if stored.contains_key(player) { &mut known } else { &mut unknown };
            list.push(player.clone());
        }
    }
    Ok(ErasePlan {
        erased_before: players.len() - new.len(),
        players: Vec::from_iter(players),
        known,
        unknown,
        ids_stay_in_kafka: deployment.home.log.retention().is_none(),
    })
}

/// Waits for the owners, for as long as they make progress.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &ErasePlan,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<Erasing, EraseError> {
    let erasing = erase(&deployment.home, deployment.store()?, &plan.players, progress);
    let ending = |erasing: &Erasing| match erasing {
        Erasing::Done if plan.erased_before == plan.players.len() => Ending::Unchanged,
        Erasing::Done => Ending::Done,
        Erasing::Pending { sent_to, .. } => Ending::Pending(Some(sent_to.clone())),
    };
    Ok(author.record(deployment, AuditEntry::erasure(&plan.players), erasing, ending).await?)
}

async fn erase<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    players: &[PlayerId],
    progress: OnProgress<'_>,
) -> Result<Erasing> {
    let mut done = 0;
    while done < players.len() {
        progress("erasing", done as f64 / players.len() as f64);
        let (some, rest) = players[done..].split_at(AT_ONCE.min(players.len() - done));
        let sent_to = pending::next_in_by_player(home).await?;
        ask_owners(home, some).await?;
        let why = match wait::applied_or_stuck(home, store, &|_, _| ()).await {
            Ok(Ok(_)) => {
                // Owners also get past records that expired unread or that a crash has taken, and those are sent again.
                if pending::is_retained(home, &sent_to).await? {
                    done += some.len();
                }
                continue;
            }
            // Kafka may have lost them.
            Err(Fault::Interrupted(Interruption::ServerRestarted)) => continue,
            Ok(Err(Stuck(why))) => why,
            Err(outage @ (Fault::Unavailable(..) | Fault::Interrupted(_))) => outage.to_string(),
            Err(fault) => return Err(fault),
        };
        for some in rest.chunks(AT_ONCE) {
            ask_owners(home, some).await?;
        }
        return Ok(Erasing::Pending { why, sent_to });
    }
    progress("searching the progress topic", 1.0);
    super::progress::remove_erased(home, store, Some(players)).await?;
    Ok(Erasing::Done)
}

async fn ask_owners<L: Log>(home: &Home<L>, players: &[PlayerId]) -> Result<()> {
    let mut packer = Packer::for_command(home.partitions, home.now());
    for player in players {
        packer.add(&Item { player: player.clone(), cutoff: Day::default(), work: Work::Erase });
    }
    home.log.send(&home.parcels(packer)).await
}
