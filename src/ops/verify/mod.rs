//! Checking what is derived against the ledger, and asking owners to mend it.

mod copies;
mod examine;
mod flaw;
mod high_marks;

use examine::{Examined, examine, examine_erased};
pub use flaw::{Flaw, FlawKind};
use high_marks::{HighMarks, MAX_HIGH_MARKS};
use serde::Serialize;

use super::activity::{AuditEntry, Ending};
use super::owners::tell_owners;
use super::players::Players;
use super::read::in_force;
use super::{Author, Deployment, OnProgress, loader, wait};
use crate::apply::recover::recovery_snapshot;
use crate::control::erasures::Erasures;
use crate::control::journal::Journal;
use crate::control::{Home, journal};
use crate::ledger::{Erased, Item, Work};
use crate::ops::activity::Action;
use crate::ports::{Log, Result, StateName, Store};
use crate::primitives::PlayerId;
use crate::store::load::run_concurrently;
use crate::wire::announcement::OutputTopic;

/// Players under suspicion who are held in memory before they are dealt with.
const MAX_SUSPECTS: usize = 10_000;

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verified {
    pub players: usize,
    /// Players who may be wrong, or may only be waiting for an instance to run.
    pub undecided: usize,
    /// Why they could not be decided.
    pub stuck: Option<String>,
    /// What the ledger itself may lack. Sums that agree with it then prove little.
    pub gaps: Vec<String>,
}

/// Checks one player or all, and tells `report` of each flaw as it is found. It changes nothing.
pub async fn check<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    only: Option<PlayerId>,
    report: &mut (dyn FnMut(Flaw) + Send),
    progress: OnProgress<'_>,
) -> Result<Verified> {
    Verifier { home: &deployment.home, store: deployment.store()?, goal: Goal::Check, progress }.run(only, report).await
}

/// As [`check`], and has the owners mend what they can. It has no plan of its own: the flaws of a whole game need not
/// fit in memory, and an owner works each repair out afresh from the ledger.
pub async fn repair<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    only: Option<PlayerId>,
    author: &Author,
    report: &mut (dyn FnMut(Flaw) + Send),
    progress: OnProgress<'_>,
) -> Result<Verified> {
    let verifier = Verifier { home: &deployment.home, store: deployment.store()?, goal: Goal::Repair, progress };
    let entry = AuditEntry::new(Action::Repair, "Verified the ledger, with repairs");
    author.record(deployment, entry, verifier.run(only, report), |_| Ending::Done).await
}

#[derive(PartialEq, Eq)]
enum Goal {
    Check,
    Repair,
}

struct Verifier<'a, L, S> {
    home: &'a Home<L>,
    store: &'a S,
    goal: Goal,
    progress: OnProgress<'a>,
}

impl<L: Log, S: Store> Verifier<'_, L, S> {
    async fn run(&self, only: Option<PlayerId>, report: &mut (dyn FnMut(Flaw) + Send)) -> Result<Verified> {
        let recovery_snapshot = recovery_snapshot(self.home, self.store).await?;
        recovery_snapshot.journal.check_store(recovery_snapshot.store_id)?;
        let mut verified = Verified { gaps: journal::describe(&recovery_snapshot.gaps().open), ..Verified::default() };
        if recovery_snapshot.to_refill() > 0 {
            verified.gaps.push("Cassandra is still being refilled".to_owned());
        }
        let is_whole = |topic: OutputTopic| {
            recovery_snapshot.journal.is_the_only(self.home.names.output(topic), recovery_snapshot.output_topic(topic))
                && recovery_snapshot.extents.values().all(|retained| retained.outputs[topic].start == 0)
        };
        let level_ups_are_whole = OutputTopic::ALL.into_iter().all(is_whole);

        let erased = Erasures::read(self.home, self.store).await?;
        let mut suspects = Vec::new();
        let mut high = HighMarks::new();
        let mut players = Players::new(self.store, only.is_some().then_some(0)).in_any_table();
        let mut page = only.map_or_else(Vec::new, |player| vec![player]);
        loop {
            verified.players += page.len();
            for mut examined in self.examine_all(page, &erased).await? {
                examined.copies.drain(..).for_each(&mut *report);
                let marks = examined.high_marks.drain(..).filter(|_| level_ups_are_whole);
                high.extend(marks.map(|(mini, mark)| ((examined.player.clone(), mini), mark)));
                if !examined.suspicions.is_empty() {
                    suspects.push(examined);
                }
            }
            (self.progress)("verifying", players.seen);
            let next = players.next().await?;
            if !suspects.is_empty() && (next.is_none() || suspects.len() >= MAX_SUSPECTS) {
                self.settle(std::mem::take(&mut suspects), &erased, &mut verified, report).await?;
            }
            if !high.is_empty() && (next.is_none() || high.len() >= MAX_HIGH_MARKS) {
                high_marks::check(self.home, std::mem::take(&mut high)).await?.into_iter().for_each(&mut *report);
            }
            match next {
                Some(next) => page = next,
                None => return Ok(verified),
            }
        }
    }

    async fn examine_all(&self, players: Vec<PlayerId>, erased: &Erased) -> Result<Vec<Examined>> {
        let curves = self.store.curves().await?;
        let current = in_force(&curves, None)?;
        let checkpoints = self.store.checkpoints(loader(self.store).store_id().await?).await?;
        let partitions = self.home.following(&Journal::copy(self.store).await?).partitions;
        let examine = |player: PlayerId| {
            let checkpoint = checkpoints.get(&player.partition(partitions)).cloned().unwrap_or_default();
            let is_live = checkpoint.curve_walked == current.version
                && checkpoint.state().is_none_or(|state| state == StateName::Live);
            async move {
                match erased.has(&player) {
                    true => examine_erased(self.store, player).await,
                    false => examine(self.store, player, &current.set, is_live).await,
                }
            }
        };
        let calls: Vec<_> = players.into_iter().map(examine).collect();
        run_concurrently(calls).await
    }

    /// A suspicion is a finding if it is unchanged after the work then in flight is done.
    async fn settle(
        &self,
        suspects: Vec<Examined>,
        erased: &Erased,
        verified: &mut Verified,
        report: &mut (dyn FnMut(Flaw) + Send),
    ) -> Result<()> {
        match wait::applied_or_stuck(self.home, self.store, self.progress).await? {
            Ok(_) => {}
            Err(stuck) if self.goal == Goal::Repair => return Err(stuck.into()),
            Err(wait::Stuck(why)) => {
                verified.undecided += suspects.len();
                verified.stuck = Some(why);
                return Ok(());
            }
        }
        let mut flawed = self.examine_again(&suspects, erased).await?;
        for (now, before) in flawed.iter_mut().zip(&suspects) {
            now.suspicions.retain(|suspicion| before.suspicions.contains(suspicion));
        }
        flawed.retain(|examined| !examined.suspicions.is_empty());
        if self.goal == Goal::Repair && !flawed.is_empty() {
            self.ask_for_repair(&flawed).await?;
            wait::applied(self.home, self.store, self.progress).await?;
            let after = self.examine_again(&flawed, erased).await?;
            for (examined, after) in flawed.iter_mut().zip(after) {
                for finding in &mut examined.suspicions {
                    finding.repaired = !after.suspicions.contains(finding);
                }
            }
        }
        flawed.into_iter().flat_map(|examined| examined.suspicions).for_each(report);
        Ok(())
    }

    async fn examine_again(&self, examined: &[Examined], erased: &Erased) -> Result<Vec<Examined>> {
        let players = examined.iter().map(|examined| examined.player.clone()).collect();
        self.examine_all(players, erased).await
    }

    /// A mark may trail because it was lost, so the owner is told what the level-up topic holds.
    /// Otherwise it would announce those levels again.
    async fn ask_for_repair(&self, flawed: &[Examined]) -> Result<()> {
        let mut announced =
            high_marks::marks_on_topic(self.home, flawed.iter().map(|examined| &examined.player).collect()).await?;
        let item = |examined: &Examined| Item {
            player: examined.player.clone(),
            cutoff: examined.cutoff,
            work: Work::Repair {
                days: examined.days.clone(),
                announced: announced.remove(&examined.player).unwrap_or_default(),
            },
        };
        let items: Vec<Item> = flawed.iter().map(item).collect();
        tell_owners(self.home, items.into_iter()).await
    }
}
