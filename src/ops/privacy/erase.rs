//! Erasing players. Their owners do it, in order with their other work, so it is never left half done.

use std::collections::BTreeSet;

use crate::ledger::{Day, Erased, Erasure, Item, PlayerId, Work};
use crate::ops::{OnProgress, loader, wait};
use crate::pipeline::erasures::Erasures;
use crate::pipeline::ports::{Fault, Log, Outcome, Store, Token};
use crate::pipeline::retry::Patience;
use crate::pipeline::{Home, erasures};
use crate::wire::parcel::Packer;

/// Every owner holds every erasure, at under 30 bytes each.
const MAX_ERASED: usize = 10_000_000;
/// Few enough that live matches wait only briefly behind them.
const AT_ONCE: usize = 10_000;

/// What an erasure of some players will do.
pub struct Plan {
    pub erased_before: usize,
    /// Those of whom the store holds nothing. A mistyped id is among them, and its player is not erased.
    pub unknown: Vec<PlayerId>,
    pub warnings: Vec<String>,
}

/// Changes nothing, and fails if there would be too many erased players.
pub async fn plan<L: Log, S: Store>(home: &Home<L>, store: &S, players: &[PlayerId]) -> Outcome<Plan> {
    let erased = Erasures::read(home, store).await?;
    let new: Vec<PlayerId> = players.iter().filter(|player| !erased.has(player)).cloned().collect();
    if erased.count() + new.len() > MAX_ERASED {
        return Err(Fault::Fatal(format!("nobody was erased, because the limit is {MAX_ERASED} players in all")));
    }
    let mut unknown = Vec::new();
    for some in new.chunks(1000) {
        let stored = loader(store).heads(some).await?;
        unknown.extend(some.iter().filter(|player| !stored.contains_key(player)).cloned());
    }
    let warnings = [
        (
            erased.count() == 0,
            "this is the first use of format 3: an instance that knows no erasure stops until it is upgraded",
        ),
        (home.log.retention().is_none(), "kafka.retention is not set, so the ids stay in Kafka for ever"),
    ];
    let warnings =
        warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect();
    Ok(Plan { erased_before: players.len() - new.len(), unknown, warnings })
}

/// For a page that shows a few players. It reads the store's copy alone, and of that only enough to learn the salts.
pub async fn erased_among<S: Store>(store: &S, players: &[PlayerId]) -> Outcome<BTreeSet<PlayerId>> {
    let (first, mut erased) = (store.erasures(None).await?, BTreeSet::new());
    for salt in BTreeSet::from_iter(first.items.iter().map(|erasure| erasure.salt)) {
        for player in players {
            let is_erased = store.tombstones_last_until(Erasure::of(player, salt)).await?.is_some();
            erased.extend(is_erased.then(|| player.clone()));
        }
    }
    Ok(erased)
}

/// Returns once they are gone from the store.
pub async fn erase<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    players: &[PlayerId],
    progress: OnProgress<'_>,
) -> Outcome<()> {
    for (index, some) in players.chunks(AT_ONCE).enumerate() {
        progress("erasing", (index * AT_ONCE) as f64 / players.len() as f64);
        while !ask_owners(home, store, some).await? {}
    }
    Ok(())
}

/// Says whether the owners have surely done it. They also get past records that left the topic unread.
async fn ask_owners<L: Log, S: Store>(home: &Home<L>, store: &S, players: &[PlayerId]) -> Outcome<bool> {
    let topic = &home.names.by_player;
    let (topic_id, before) = (home.topic_id(topic).await?, home.extents(topic).await?);
    let mut packer = Packer::for_erasures(home.partitions, home.now());
    for player in players {
        packer.add(&Item { player: player.clone(), cutoff: Day::default(), work: Work::Erase });
    }
    home.log.send(&home.parcels(packer)).await?;
    wait::applied(home, store, &|_, _| ()).await?;
    let after = home.extents(topic).await?;
    let are_retained =
        before.iter().all(|(partition, was)| after.get(partition).is_some_and(|now| now.start <= was.end));
    Ok(are_retained && home.topic_id(topic).await? == topic_id)
}

/// Deletes the erased players whom a restored store holds, in whichever table.
pub async fn sweep<S: Store>(store: &S, erased: &Erased) -> Outcome<()> {
    const PAGE: usize = 5000;
    for by_heads in [false, true] {
        let mut next = (erased.count() > 0).then_some(Token::MIN);
        while let Some(from) = next {
            let list = || async move {
                if by_heads { store.players_with_heads(from, PAGE).await } else { store.players(from, PAGE).await }
            };
            let page = Patience::BRIEF.retry(list).await?;
            let found = page.players.into_iter().filter_map(|(_, player)| Some((erased.find(&player)?, player)));
            let found: Vec<(PlayerId, Erasure)> = found.map(|(erasure, player)| (player, erasure)).collect();
            erasures::delete(&loader(store), &found).await?;
            next = page.next;
        }
    }
    Ok(())
}
