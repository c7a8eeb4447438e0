//! What a grant would do if it were applied now.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::model::Grant;
use crate::curves::{CurveSet, Level};
use crate::ledger::{Balance, Erased, revocable_levels};
use crate::ops::{OnProgress, loader};
use crate::ports::{Result, Store};
use crate::primitives::{MiniId, PlayerId};

const MOST_LISTED: usize = 10;

#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct GrantEffect {
    /// Players with no XP yet. In a grant, many of them suggest mistyped ids.
    pub new_players: u64,
    /// Minis that none of the players who are to get them has ever had, which suggests the same. At most ten.
    pub unknown_minis: Vec<MiniId>,
    pub minis_gaining_levels: u64,
    pub minis_losing_levels: u64,
    pub levels_gained: u64,
    pub levels_lost: u64,
    pub level_ups: u64,
    /// Levels of these minis that were announced or paid, and would not be held. None is announced again unless it is revoked.
    pub announced_not_held: u64,
    /// Those of them that were announced, and so could be revoked.
    pub levels_to_revoke: u64,
    pub largest: Vec<MiniEffect>,
}

#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct MiniEffect {
    pub player_id: PlayerId,
    pub mini_id: MiniId,
    pub xp: i64,
    pub level_before: Level,
    pub level_after: Level,
}

pub async fn effect<S: Store>(
    store: &S,
    grant: &Grant,
    curves: &CurveSet,
    erased: &Erased,
    progress: OnProgress<'_>,
) -> Result<GrantEffect> {
    let mut effect = GrantEffect::default();
    let mut amounts = grant.amounts.iter().peekable();
    let mut is_known = BTreeMap::<&MiniId, bool>::new();
    for page in grant.players().chunks(1000) {
        for (id, player) in page.iter().zip(loader(store).players(page).await?) {
            if erased.has(id) {
                while amounts.next_if(|((player, _), _)| player == id).is_some() {}
                continue;
            }
            let totals = player.totals();
            effect.new_players += u64::from(totals.entries == 0);
            while let Some(((_, mini), amount)) = amounts.next_if(|((player, _), _)| player == id) {
                *is_known.entry(mini).or_default() |= totals.minis.contains_key(mini);
                let balance = totals.minis.get(mini).copied().unwrap_or_default();
                let curve = curves.of(mini);
                let level_before = curve.level(balance.xp);
                let level_after = curve.level(balance.xp.saturating_add(amount.xp));
                let change = MiniEffect {
                    player_id: id.clone(),
                    mini_id: mini.clone(),
                    xp: amount.xp,
                    level_before,
                    level_after,
                };
                let after = Balance {
                    xp: balance.xp.saturating_add(amount.xp),
                    paid_level: balance.paid_level.max(amount.paid_level(curve)),
                };
                effect.levels_to_revoke += revocable_levels(player.marks.of(mini), after, curve).count() as u64;
                effect.add(change, player.marks.highest_announced_or_paid(mini, balance).max(amount.paid_level(curve)));
            }
        }
        progress("reading players", 1.0 - amounts.len() as f64 / grant.amounts.len() as f64);
    }
    let unknown = is_known.into_iter().filter(|(_, is_known)| !is_known).map(|(mini, _)| mini.clone());
    Ok(GrantEffect { unknown_minis: unknown.take(MOST_LISTED).collect(), ..effect })
}

impl GrantEffect {
    fn add(&mut self, change: MiniEffect, settled: Level) {
        let MiniEffect { level_before: before, level_after: after, .. } = change;
        self.minis_gaining_levels += u64::from(after > before);
        self.minis_losing_levels += u64::from(after < before);
        self.levels_gained += u64::from(after.saturating_sub(before));
        self.levels_lost += u64::from(before.saturating_sub(after));
        self.level_ups += u64::from(after.saturating_sub(settled));
        self.announced_not_held += u64::from(settled.saturating_sub(after));
        self.largest.push(change);
        self.largest.sort_by_key(|change| Reverse(change.xp.unsigned_abs()));
        self.largest.truncate(MOST_LISTED);
    }
}
