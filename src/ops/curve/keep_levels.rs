//! The grant that stops a change of curves from costing anyone a level.
//!
//! The record of the change says that the grant is owed, and a later record that it is applied. Between the two,
//! `status` has a finding, and the command that made the change and a running instance both work to close it. The
//! grant has a fixed id, so it goes out once.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::impact::xp_to_keep_level;
use super::{numbered, publish};
use crate::control::{Home, curves};
use crate::curves::{CurveRecord, CurveVersion, Curves};
use crate::ops::grant::catalog::{self, LeftOut};
use crate::ops::grant::locations::GrantFinder;
use crate::ops::grant::refusals::Refusals;
use crate::ops::grant::{Amount, Earlier, Grant, Paid, Purpose};
use crate::ops::players::Players;
use crate::ops::read::{in_force, totals_held_at};
use crate::ops::{OnProgress, grant, loader, wait};
use crate::ports::{Fault, Log, Result, Store};
use crate::primitives::EventId;
use crate::retry::{Backoff, RetryPolicy};
use crate::route::Feed;
use crate::store::load::run_concurrently;

/// Twice what the handover of a partition may take.
const OWNERS_SHOW_WITHIN: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(200);
const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);

/// What came of asking a change to keep levels.
pub enum Keeping {
    /// The curves were in force already, and their version owed no grant.
    NothingOwed,
    /// The grant that was owed is applied. It may be empty.
    Settled(Kept),
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Kept {
    pub id: EventId,
    pub sent: bool,
    pub minis: usize,
    pub xp: i64,
}

impl Kept {
    pub fn nothing(version: u32) -> Self {
        Self { id: grant_id(version), sent: false, minis: 0, xp: 0 }
    }

    fn add(&mut self, xp: i64) {
        self.sent = true;
        self.minis += 1;
        self.xp = self.xp.saturating_add(xp);
    }
}

pub fn grant_id(version: u32) -> EventId {
    format!("keep-levels-v{version}").parse().expect("short, and not blank")
}

pub struct Keeper<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub grants: &'a Feed<L>,
    pub progress: OnProgress<'a>,
}

/// When an instance may next work a grant out. That reads every player, so it waits longer after each failure.
pub struct KeeperBackoff {
    pause: Backoff,
    not_before: Instant,
}

impl Default for KeeperBackoff {
    fn default() -> Self {
        Self { pause: Backoff::between(FIRST_BACKOFF, LONGEST_BACKOFF), not_before: Instant::now() }
    }
}

impl<L: Log, S: Store> Keeper<'_, L, S> {
    /// Fails unless a grant could be worked out and applied now.
    pub async fn check_ready(&self) -> Result<()> {
        let store_id = self.whole_totals().await?.id;
        // With nothing waiting, the totals are whole though nobody is running. Every owner saves a checkpoint a second.
        let checkpoints = || RetryPolicy::BRIEF.retry(|| self.store.checkpoints(store_id));
        let deadline = Instant::now() + OWNERS_SHOW_WITHIN;
        let before = checkpoints().await?;
        while Instant::now() < deadline {
            sleep(LOOK_EVERY).await;
            let now = checkpoints().await?;
            let has_an_owner =
                |(number, saved_at)| before.get(number).is_none_or(|earlier| earlier.saved_at != saved_at);
            if !now.is_empty() && now.iter().map(|(number, its)| (number, its.saved_at)).all(has_an_owner) {
                return Ok(());
            }
        }
        Err(Fault::Fatal("no instance is applying: start one".into()))
    }

    /// Returns once the grant of this version is applied, whoever sent it.
    pub async fn settle(&self, version: u32) -> Result<Kept> {
        match self.settle_up_to(version, &mut KeeperBackoff::default()).await? {
            Some(kept) if kept.id == grant_id(version) => Ok(kept),
            _ => self.sent_by_another(version).await,
        }
    }

    /// For an instance, which calls it every few seconds.
    pub async fn settle_all(&self, backoff: &mut KeeperBackoff) -> Result<()> {
        // The copy costs less to look at than the topic. If it cannot be read, Apply says so.
        if self.store.curves().await.unwrap_or_default().versions_owing_a_grant().is_empty() {
            *backoff = KeeperBackoff::default();
        } else if backoff.not_before <= Instant::now() {
            self.settle_up_to(u32::MAX, backoff).await?;
        }
        Ok(())
    }

    /// Oldest first, because each grant is among the totals that the next one is worked out from. Returns what it
    /// sent for the last of them.
    async fn settle_up_to(&self, last: u32, backoff: &mut KeeperBackoff) -> Result<Option<Kept>> {
        let owed = curves::read(self.home).await?.versions_owing_a_grant().clone();
        let mut sent = None;
        for &version in owed.range(..=last) {
            self.whole_totals().await?;
            sent = self.send(version).await.inspect_err(|_| {
                backoff.not_before = Instant::now() + backoff.pause.lengthen();
            })?;
            self.whole_totals().await?;
            publish(self.home, self.store, &[CurveRecord::Kept { version }]).await?;
        }
        Ok(sent)
    }

    async fn whole_totals(&self) -> Result<wait::WholeStore> {
        wait::whole_totals(self.home, self.store, self.grants, self.progress).await
    }

    /// Sends the grant that holds every level through `version`, from the totals at that change. What a later version
    /// has given back is left out. Returns `None` if somebody else has sent it.
    async fn send(&self, version: u32) -> Result<Option<Kept>> {
        let Self { home, store, progress, .. } = *self;
        let curves = curves::read(home).await?;
        let new = numbered(&curves, version)?;
        let current = in_force(&curves, None)?;
        let mut kept = Kept::nothing(version);
        let Some(old) = curves.version(version - 1) else { return Ok(Some(kept)) };

        let reason = format!("keeps the levels held before curve version {version}");
        let mut grant = Grant::new(grant_id(version), reason, new.author.clone());
        grant.purpose = Purpose::KeepLevels;
        // Dated at the change, it is in the totals at any later change, however late it is sent.
        grant.at = Some(new.applied_at);
        if grant::find(home, Some(store), &grant, &new.set).await? != Earlier::Nothing {
            return Ok(None);
        }
        let read_from = wait::whole_store(home, store).await?;
        let loader = loader(store);
        let mut players = Players::new(store, None);
        while let Some(page) = players.next().await? {
            let reads: Vec<_> = page.iter().map(|id| totals_held_at(&loader, id, new.applied_at)).collect();
            for (id, totals) in page.iter().zip(run_concurrently(reads).await?) {
                for (mini, balance) in totals.minis {
                    let needed =
                        |under: &CurveVersion| xp_to_keep_level(balance.xp, old.set.of(&mini), under.set.of(&mini));
                    if let Some(xp) = needed(new).min(needed(current)) {
                        kept.add(xp);
                        grant.amounts.insert((id.clone(), mini), Amount { xp, paid: Paid::Nothing });
                    }
                }
            }
            grant::check_size(grant.amounts.len())?;
            progress("working out the grant", players.seen);
        }
        wait::still_whole(home, store, read_from).await?;
        let is_ours =
            grant.amounts.is_empty() || grant::send(home, Some(store), &grant, &new.set).await? == Earlier::Nothing;
        Ok(is_ours.then_some(kept))
    }

    async fn sent_by_another(&self, version: u32) -> Result<Kept> {
        let id = grant_id(version);
        let mut kept = Kept::nothing(version);
        let finder = GrantFinder::open(self.home, Some(self.store)).await?;
        for xp in catalog::sent(&finder, &id).await?.amounts.into_values() {
            kept.add(xp);
        }
        Ok(kept)
    }
}

/// The grants that kept levels through the versions after this one. A rollback to it leaves them in place.
pub async fn sent_after<L: Log, S: Store>(
    home: &Home<L>,
    store: Option<&S>,
    curves: &Curves,
    version: u32,
) -> Result<Vec<EventId>> {
    let ids = BTreeSet::from_iter(curves.versions().iter().skip(version as usize).map(|later| grant_id(later.version)));
    let refusals = Refusals::read(home).await?;
    let left_out = LeftOut { refused: Some(&refusals), erased: None };
    let grants = catalog::read(&GrantFinder::open(home, store).await?, &ids, left_out, |_| Ok(())).await?;
    Ok(grants.into_values().filter(|grant| !grant.undone).map(|grant| grant.id).collect())
}
