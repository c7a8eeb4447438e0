//! The grant that stops a change of curves from costing anyone a level.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::{CurveVersion, Curves, EventId, xp_to_keep_level};
use crate::ops::grant::{self, Amount, Amounts, Earlier, Grant, Paid, Purpose};
use crate::ops::players::Players;
use crate::ops::read::{in_force, totals_as_of};
use crate::ops::{OnProgress, loader, wait};
use crate::pipeline::Home;
use crate::pipeline::load::side_by_side;
use crate::pipeline::ports::{Log, Outcome, Store};

#[derive(Serialize, JsonSchema)]
pub struct Kept {
    pub id: EventId,
    pub sent: bool,
    pub minis: usize,
    pub xp: i64,
}

pub fn grant_id(version: u32) -> EventId {
    format!("keep-levels-v{version}").parse().expect("short, and not blank")
}

/// Sends the grant that holds every level through `version`, from the totals as of that change. What a
/// later version has given back is left out. Returns `None` if it was sent before.
pub async fn send<L: Log, S: Store>(
    home: &Home<L>,
    store: &S,
    curves: &Curves,
    version: u32,
    progress: OnProgress<'_>,
) -> Outcome<Option<Amounts>> {
    let (Some(old), Some(new)) = (curves.version(version - 1), curves.version(version)) else {
        return Ok(Some(Amounts::new()));
    };
    let (current, reason) = (in_force(curves, None)?, format!("keeps the levels held before curve version {version}"));
    let mut grant = Grant { purpose: Purpose::KeepLevels, ..Grant::new(grant_id(version), reason, new.author.clone()) };
    if grant::find(home, Some(store), &grant, &new.set).await? != Earlier::Nothing {
        return Ok(None);
    }
    let read_from = wait::whole_store(home, store).await?;
    let (loader, mut players) = (loader(store), Players::new(store, None));
    while let Some(page) = players.next().await? {
        let reads: Vec<_> = page.iter().map(|id| totals_as_of(&loader, id, new.applied_at)).collect();
        for (id, totals) in page.iter().zip(side_by_side(reads).await?) {
            for (mini, balance) in totals.minis {
                let needed =
                    |under: &CurveVersion| xp_to_keep_level(balance.xp, old.set.of(&mini), under.set.of(&mini));
                if let Some(xp) = needed(new).min(needed(current)) {
                    grant.amounts.insert((id.clone(), mini), Amount { xp, paid: Paid::Nothing });
                }
            }
        }
        grant::check_size(grant.amounts.len())?;
        progress("working out the grant", players.seen);
    }
    wait::still_whole(home, store, read_from).await?;
    let sent_before =
        !grant.amounts.is_empty() && grant::send(home, Some(store), &grant, &new.set).await? != Earlier::Nothing;
    Ok((!sent_before).then_some(grant.amounts))
}

/// The grants that kept levels through the versions after this one. A rollback to it leaves them in place.
pub async fn sent_after<L: Log>(home: &Home<L>, curves: &Curves, version: u32) -> Outcome<Vec<EventId>> {
    let ids = BTreeSet::from_iter(curves.versions().iter().skip(version as usize).map(|later| grant_id(later.version)));
    let listed = grant::catalog::list(home, |message| ids.contains(&message.id), |_| Ok(())).await?;
    Ok(listed.into_iter().filter(|grant| grant.undone_by.is_none()).map(|grant| grant.id).collect())
}
