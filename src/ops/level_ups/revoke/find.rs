//! Finding the levels that are announced and no longer held, and the level-up of each.

use std::collections::{BTreeMap, BTreeSet};

use super::error::{MAX_LEVELS_AT_ONCE, RevokeError};
use crate::control::journal::Journal;
use crate::control::{Home, curves};
use crate::ledger::{Mark, PastLevelUp, revocable_levels};
use crate::ops::grant::catalog;
use crate::ops::grant::locations::GrantFinder;
use crate::ops::players::{Players, pages};
use crate::ops::read::in_force;
use crate::ops::wait::remaining;
use crate::ops::{OnProgress, loader};
use crate::ports::{Log, Result, Scan, Store};
use crate::primitives::{EventId, MiniId, PlayerId};
use crate::wire::{level_up, v1};

/// Which minis to look at.
#[derive(Clone, Debug)]
pub enum RevokeScope {
    /// Those that this grant, adjustment or undo has changed.
    Grant(EventId),
    Player(PlayerId),
    Mini(MiniId),
    All,
}

pub struct NotHeld {
    pub mark: Mark,
    /// One for each such level, from the mark's downwards. `None` where the level-up is not known.
    pub level_ups: Vec<Option<PastLevelUp>>,
}

pub type MinisNotHeld = BTreeMap<(PlayerId, MiniId), NotHeld>;

/// Reads the store. A mini that has never had a revocation has only level-ups of round 0. So those are known even if
/// Kafka no longer has them, though their rewards must then be taken from the curves in force.
pub async fn not_held<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    scope: &RevokeScope,
    progress: OnProgress<'_>,
) -> Result<MinisNotHeld, RevokeError> {
    let history = curves::read(home).await?;
    let curves = in_force(&history, None)?;
    let of_grant = match scope {
        RevokeScope::Grant(id) => minis_of_grant(home, store, id).await?,
        _ => BTreeSet::new(),
    };
    let is_wanted = |key: &(PlayerId, MiniId)| match scope {
        RevokeScope::Grant(_) => of_grant.contains(key),
        RevokeScope::Mini(mini) => key.1 == *mini,
        RevokeScope::Player(_) | RevokeScope::All => true,
    };

    let mut found = MinisNotHeld::new();
    let mut levels_found = 0;
    let mut add = async |page: &[PlayerId]| {
        for (id, player) in page.iter().zip(loader(store).players(page).await?) {
            let totals = player.totals().minis;
            for (mini, mark) in player.marks.0 {
                let balance = totals.get(&mini).copied().unwrap_or_default();
                let levels = revocable_levels(mark, balance, curves.set.of(&mini)).count();
                let key = (id.clone(), mini);
                if levels > 0 && is_wanted(&key) {
                    levels_found += levels;
                    let assumed = (mark.round == 0).then_some(PastLevelUp { round: 0, curve_version: curves.version });
                    found.insert(key, NotHeld { mark, level_ups: vec![assumed; levels] });
                }
            }
        }
        if levels_found > MAX_LEVELS_AT_ONCE { Err(RevokeError::TooMany) } else { Ok(()) }
    };
    match scope {
        RevokeScope::Player(player) => add(std::slice::from_ref(player)).await?,
        RevokeScope::Grant(_) => {
            let mut players = Vec::from_iter(of_grant.iter().map(|(player, _)| player.clone()));
            players.dedup();
            for (page, share) in pages(&players) {
                progress("reading players", share);
                add(page).await?;
            }
        }
        RevokeScope::Mini(_) | RevokeScope::All => {
            let mut players = Players::new(store, None);
            while let Some(page) = players.next().await? {
                add(&page).await?;
                progress("reading players", players.seen);
            }
        }
    }
    Ok(found)
}

async fn minis_of_grant<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    id: &EventId,
) -> Result<BTreeSet<(PlayerId, MiniId)>, RevokeError> {
    let sent = catalog::sent(&GrantFinder::open(home, Some(store)).await?, id).await?;
    if sent.rounds.is_empty() {
        return Err(RevokeError::NoSuchGrant(id.clone()));
    }
    Ok(sent.amounts.into_keys().collect())
}

/// Reads the level-up topic. Of a level's level-ups, the one of the latest round is the one that stands.
pub async fn level_ups<L: Log>(home: &Home<L>, minis: &mut MinisNotHeld, progress: OnProgress<'_>) -> Result<()> {
    let topic = &home.names.level_up;
    let journal = Journal::on_topic(home).await?;
    let home = &home.following(&journal);
    // If some rounds went to another topic of this name, an earlier round's level-up may have been revoked already.
    let has_every_round = journal.is_the_only(topic, home.topic_id(topic).await?);
    let mut extents = home.extents(topic).await?;
    extents.retain(|partition, _| minis.keys().any(|(player, _)| home.may_hold(partition.number, player)));
    let total = remaining(&extents, |_| None).max(1);

    let mut scan = home.log.scan(&extents)?;
    while let Some(chunk) = scan.next().await? {
        for message in chunk.records.iter().filter_map(|record| level_up::decode(&record.value)) {
            let v1::LevelUp { player_id, mini_id, level, round, curve_version, .. } = message;
            let key = player_id.parse().ok().zip(mini_id.parse().ok());
            let Some(NotHeld { mark, level_ups }) = key.and_then(|key| minis.get_mut(&key)) else { continue };
            let place = mark.level.checked_sub(level).and_then(|below| level_ups.get_mut(below as usize));
            let may_stand = round == mark.round || (round < mark.round && has_every_round);
            if let Some(known) = place.filter(|known| may_stand && known.is_none_or(|known| known.round <= round)) {
                *known = Some(PastLevelUp { round, curve_version });
            }
        }
        let left = remaining(&extents, |partition| chunk.positions.get(partition).copied());
        progress("reading level-ups", 1.0 - left as f64 / total as f64);
    }
    Ok(())
}
