//! Erasing again after a restore, since a backup may be older than an erasure.

use crate::control::erasures;
use crate::ledger::Erased;
use crate::ops::loader;
use crate::ops::players::Players;
use crate::ports::{Result, Store};

/// Deletes the erased players whom a restored store holds, in whichever table.
pub async fn sweep<S: Store>(store: &S, erased: &Erased) -> Result<()> {
    if erased.count() == 0 {
        return Ok(());
    }
    let mut players = Players::new(store, None).in_any_table();
    while let Some(page) = players.next().await? {
        let found = page.into_iter().filter_map(|player| erased.find(&player).map(|erasure| (player, erasure)));
        erasures::delete(&loader(store), &Vec::from_iter(found)).await?;
    }
    Ok(())
}
