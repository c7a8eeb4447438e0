//! Erasing players. Their owners do it, in order with their other work, so it is never left half done.

use std::collections::BTreeSet;

use crate::control::erasures::Erasures;
use crate::control::{Home, erasures};
use crate::ledger::{Erased, Erasure, Item, Work};
use crate::ops::activity::{Ending, pending};
use crate::ops::wait::Stuck;
use crate::ops::{OnProgress, loader, wait};
use crate::ports::{Fault, Interruption, Log, Result, Store, Token};
use crate::primitives::{Day, PlayerId};
use crate::retry::RetryPolicy;
use crate::wire::activity::SentTo;
use crate::wire::parcel::Packer;

/// Every owner holds every erasure, at under 30 bytes each.
const MAX_ERASED: usize = 10_000_000;
/// Few enough that live matches wait only briefly behind them.
const AT_ONCE: usize = 10_000;

/// What an erasure of some players will do.
pub struct Plan {
    pub erased_before: usize,
    /// Those of whom the store holds something.
    pub known: Vec<PlayerId>,
    /// Those of whom the store holds nothing. A mistyped id is among them, and its player is not erased.
    pub unknown: Vec<PlayerId>,
    pub warnings: Vec<String>,
}

/// Changes nothing, and fails if there would be too many erased players.
pub async fn plan<L: Log, S: Store>(home: &Home<L>, store: &S, players: &[PlayerId]) -> Result<Plan> {
    let erased = Erasures::read(home, store).await?;
    let new: Vec<PlayerId> = players.iter().filter(|player| !erased.has(player)).cloned().collect();
    if erased.count() + new.len() > MAX_ERASED {
        return Err(Fault::Fatal(format!("nobody was erased, because the limit is {MAX_ERASED} players in all")));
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
    let mut warnings = Vec::new();
    if home.log.retention().is_none() {
        warnings.push("kafka.retention is not set, so the ids stay in Kafka for ever".to_owned());
    }
    Ok(Plan { erased_before: players.len() - new.len(), known, unknown, warnings })
}

/// For a page that shows a few players. It reads the store's copy alone, and of that only enough to learn the salts.
pub async fn erased_among<S: Store>(store: &S, players: &[PlayerId]) -> Result<BTreeSet<PlayerId>> {
    let first = store.erasures(None).await?;
    let mut erased = BTreeSet::new();
    for salt in BTreeSet::from_iter(first.items.iter().map(|erasure| erasure.salt)) {
        for player in players {
            let is_erased = store.tombstones_last_until(Erasure::of(player, salt)).await?.is_some();
            erased.extend(is_erased.then(|| player.clone()));
        }
    }
    Ok(erased)
}

pub enum Erasing {
    /// They are gone from the store.
    Done,
    /// All of it is in Kafka, and is done when an instance applies it. `why` says what it waits for.
    Pending { why: String, sent_to: SentTo },
}

impl Plan {
    /// For the activity log.
    pub fn ending(&self, players: &[PlayerId], erasing: &Erasing) -> Ending {
        match erasing {
            Erasing::Done => (self.erased_before < players.len()).into(),
            Erasing::Pending { sent_to, .. } => Ending::Pending(Some(sent_to.clone())),
        }
    }
}

/// Waits for the owners, for as long as they make progress.
pub async fn erase<L: Log, S: Store>(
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
                // Owners also get past records that left the topic unread, and those are sent again.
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
    Ok(Erasing::Done)
}

async fn ask_owners<L: Log>(home: &Home<L>, players: &[PlayerId]) -> Result<()> {
    let mut packer = Packer::for_erasures(home.partitions, home.now());
    for player in players {
        packer.add(&Item { player: player.clone(), cutoff: Day::default(), work: Work::Erase });
    }
    home.log.send(&home.parcels(packer)).await
}

/// Deletes the erased players whom a restored store holds, in whichever table.
pub async fn sweep<S: Store>(store: &S, erased: &Erased) -> Result<()> {
    const PAGE: usize = 5000;
    for by_heads in [false, true] {
        let mut next = (erased.count() > 0).then_some(Token::MIN);
        while let Some(from) = next {
            let list = || async move {
                if by_heads { store.players_with_heads(from, PAGE).await } else { store.players(from, PAGE).await }
            };
            let page = RetryPolicy::BRIEF.retry(list).await?;
            let found = page.players.into_iter().filter_map(|(_, player)| Some((erased.find(&player)?, player)));
            let found: Vec<(PlayerId, Erasure)> = found.map(|(erasure, player)| (player, erasure)).collect();
            erasures::delete(&loader(store), &found).await?;
            next = page.next;
        }
    }
    Ok(())
}
