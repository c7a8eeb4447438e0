//! What suggests that a grant holds a mistake.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::model::Amounts;
use crate::ops::players::pages;
use crate::ops::words::thousands;
use crate::ops::{Deployment, OnProgress, loader};
use crate::ports::{Log, Result, Store};
use crate::primitives::{MiniId, PlayerId};

pub struct Doubts<'a> {
    amounts: &'a Amounts,
    limit: Option<u64>,
    unknown_players: BTreeSet<&'a PlayerId>,
    /// None of the grant's players has ever had them.
    unknown_minis: BTreeSet<&'a MiniId>,
}

impl<'a> Doubts<'a> {
    pub async fn find<L: Log, S: Store>(
        deployment: &Deployment<L, S>,
        amounts: &'a Amounts,
        progress: OnProgress<'_>,
    ) -> Result<Self> {
        let mut players = Vec::from_iter(amounts.keys().map(|(player, _)| player));
        players.dedup();
        let mut unknown_players = BTreeSet::new();
        let mut unknown_minis = BTreeSet::from_iter(amounts.keys().map(|(_, mini)| mini));
        for (page, share) in pages(&players) {
            let ids = Vec::from_iter(page.iter().copied().cloned());
            for (id, player) in page.iter().zip(loader(deployment.store()?).players(&ids).await?) {
                let totals = player.totals();
                unknown_players.extend(Some(*id).filter(|_| totals.entries == 0));
                for mini in totals.minis.keys() {
                    unknown_minis.remove(mini);
                }
            }
            progress("checking the rows", share);
        }
        Ok(Self { amounts, limit: deployment.grants.source.max_award_xp, unknown_players, unknown_minis })
    }

    /// In words.
    pub fn about(&self, key @ (player, mini): &(PlayerId, MiniId)) -> Vec<String> {
        let xp = self.amounts.get(key).map_or(0, |amount| amount.xp.unsigned_abs());
        let passed = self.limit.filter(|limit| xp > *limit);
        let doubts = [
            self.unknown_players.contains(player).then(|| "no XP is known for this player".to_owned()),
            self.unknown_minis.contains(mini).then(|| "none of these players has ever had this mini".to_owned()),
            passed.map(|limit| format!("one grant may give or take at most {} XP", thousands(limit))),
        ];
        doubts.into_iter().flatten().collect()
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct SuspectRows {
    pub count: usize,
    /// The first 1,000.
    pub rows: Vec<SuspectRow>,
}

/// A row that can be read, and may hold a mistake.
#[derive(Serialize, JsonSchema)]
pub struct SuspectRow {
    pub row: usize,
    pub player_id: PlayerId,
    pub mini_id: MiniId,
    pub xp: i64,
    pub causes: Vec<String>,
}

impl fmt::Display for SuspectRow {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { row, player_id, mini_id, xp, causes } = self;
        write!(formatter, "row {row} ({player_id}, {mini_id}, {xp}): {}", causes.join("; "))
    }
}
