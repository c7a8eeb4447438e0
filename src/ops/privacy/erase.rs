//! Erasing players. Their owners do it, in order with their other work, so it is never left half done.

use crate::ledger::{Day, Erased, Erasure, Item, PlayerId, Work};
use crate::ops::{OnProgress, loader, wait};
use crate::pipeline::ports::{Fault, Log, Outcome, Store, Token};
use crate::pipeline::retry::Patience;
use crate::pipeline::{Home, erasures};
use crate::wire::parcel::Packer;

/// Every owner holds every erasure, at under 30 bytes each.
const MAX_ERASED: usize = 10_000_000;
/// Few enough that live matches wait only briefly behind them.
const AT_ONCE: usize = 10_000;

/// How many of these players are not yet erased. Fails if that would be too many.
pub fn count_new(players: &[PlayerId], erased: &Erased) -> Outcome<usize> {
    let new = players.iter().filter(|player| !erased.has(player)).count();
    let too_many = || Fault::Fatal(format!("nobody was erased, because the limit is {MAX_ERASED} players in all"));
    (erased.count() + new <= MAX_ERASED).then_some(new).ok_or_else(too_many)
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
