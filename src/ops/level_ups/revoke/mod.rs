//! Revoking levels that were announced and are no longer held. The plan finds them, and each player's owner publishes
//! the revocations, since only it can lower a mark safely.

mod error;
mod find;

use std::collections::BTreeSet;

pub use error::RevokeError;
pub use find::RevokeScope;
use schemars::JsonSchema;
use serde::Serialize;

use crate::control::Home;
use crate::curves::Level;
use crate::ledger::{Item, RevokeRequest, Work};
use crate::ops::activity::{Action, AuditEntry, Ending, pending};
use crate::ops::owners::tell_owners;
use crate::ops::words::{count, thousands};
use crate::ops::{Author, Deployment, OnProgress, wait};
use crate::ports::{Extents, Log, Result, Scan, Store};
use crate::primitives::{Day, EventId, MiniId, PlayerId};
use crate::wire::revoked;

const MINIS_SENT_AT_ONCE: usize = 10_000;
const MOST_LISTED: usize = 10;

pub struct RevokePlan {
    id: EventId,
    requests: Vec<(PlayerId, RevokeRequest)>,
    unidentified: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RevokeReport {
    pub id: EventId,
    pub players: usize,
    pub minis: usize,
    /// Those that are announced and no longer held.
    pub levels: usize,
    /// Those of them that have been published as revoked. The others were won again meanwhile, or need another run.
    pub revoked: usize,
    /// The owners have been asked, and are not known to have done it.
    pub pending: bool,
    /// Further levels, which stay. Kafka no longer has their level-ups, whose ids are not known without them.
    pub unidentified: usize,
    /// The ten minis that lose the most.
    pub largest: Vec<RevokedMini>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RevokedMini {
    pub player_id: PlayerId,
    pub mini_id: MiniId,
    pub announced_level: Level,
    pub level_kept: Level,
}

/// It waits until the corrections that were sent are applied, and changes nothing.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    scope: &RevokeScope,
    id: EventId,
    reason: &str,
    progress: OnProgress<'_>,
) -> Result<RevokePlan, RevokeError> {
    let home = &deployment.home;
    let store = deployment.store()?;
    let read_from = wait::whole_totals(home, store, &deployment.grants, progress).await?;
    let mut found = find::not_held(home, store, scope, progress).await?;
    find::level_ups(home, &mut found, progress).await?;
    wait::still_whole(home, store, read_from).await?;

    let mut plan = RevokePlan { id, requests: Vec::new(), unidentified: 0 };
    for ((player, mini), find::NotHeld { mark, level_ups }) in found {
        let identified = Vec::from_iter(level_ups.iter().map_while(|level_up| *level_up));
        plan.unidentified += level_ups.len() - identified.len();
        if !identified.is_empty() {
            let request =
                RevokeRequest { mini, mark, level_ups: identified, id: plan.id.clone(), reason: reason.into() };
            plan.requests.push((player, request));
        }
    }
    Ok(plan)
}

impl RevokePlan {
    /// As it is while nothing has been sent.
    pub fn report(&self) -> RevokeReport {
        let mut largest = Vec::from_iter(&self.requests);
        largest.sort_by_key(|(_, request)| std::cmp::Reverse(request.level_ups.len()));
        let mini = |(player, request): &(PlayerId, RevokeRequest)| RevokedMini {
            player_id: player.clone(),
            mini_id: request.mini.clone(),
            announced_level: request.mark.level,
            level_kept: request.mark.level - request.level_ups.len() as Level,
        };
        RevokeReport {
            id: self.id.clone(),
            players: BTreeSet::from_iter(self.requests.iter().map(|(player, _)| player)).len(),
            minis: self.requests.len(),
            levels: self.requests.iter().map(|(_, request)| request.level_ups.len()).sum(),
            revoked: 0,
            pending: false,
            unidentified: self.unidentified,
            largest: largest.into_iter().take(MOST_LISTED).map(mini).collect(),
        }
    }
}

/// Waits for the owners, for as long as they make progress.
pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &RevokePlan,
    author: &Author,
    progress: OnProgress<'_>,
) -> Result<RevokeReport, RevokeError> {
    let home = &deployment.home;
    let store = deployment.store()?;
    let report = plan.report();
    if plan.requests.is_empty() {
        return Ok(report);
    }
    let levels = count(thousands(report.levels), "level");
    let summary = format!("Asked to revoke {levels} of {}", count(thousands(report.players), "player"));
    let sent_to = pending::next_in_by_player(home).await?;
    let revoke = async {
        let before = home.extents(&home.names.revoked).await?;
        for some in plan.requests.chunks(MINIS_SENT_AT_ONCE) {
            let item = |(player, request): &(PlayerId, RevokeRequest)| Item {
                player: player.clone(),
                cutoff: Day::default(),
                work: Work::Revoke(request.clone().into()),
            };
            tell_owners(home, some.iter().map(item)).await?;
        }
        Ok(match wait::applied_or_stuck(home, store, progress).await? {
            Ok(_) => RevokeReport { revoked: published_since(home, &before, &plan.id).await?, ..report },
            Err(_) => RevokeReport { pending: true, ..report },
        })
    };
    let ending = |report: &RevokeReport| {
        if report.pending { Ending::Pending(Some(sent_to)) } else { Ending::from(report.revoked > 0) }
    };
    author.record(deployment, AuditEntry::new(Action::Revoke, summary), revoke, ending).await
}

async fn published_since<L: Log>(home: &Home<L>, before: &Extents, id: &EventId) -> Result<usize> {
    let mut extents = home.extents(&home.names.revoked).await?;
    for (partition, extent) in &mut extents {
        extent.start = before.get(partition).map_or(extent.start, |before| before.end);
    }
    let mut published = 0;
    let mut scan = home.log.scan(&extents)?;
    while let Some(chunk) = scan.next().await? {
        let messages = chunk.records.iter().filter_map(|record| revoked::decode(&record.value));
        published += messages.filter(|message| message.source_id == id.as_str()).count();
    }
    Ok(published)
}
