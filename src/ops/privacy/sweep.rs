//! Erasing again after a restore, since a backup may be older than an erasure.

use crate::control::erasures;
use crate::ledger::{Erased, Erasure};
use crate::ops::loader;
use crate::ports::{Result, Store, Token};
use crate::primitives::PlayerId;
use crate::retry::RetryPolicy;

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
