//! Checking what is derived against the ledger, and asking owners to mend it.

mod examine;

use std::collections::BTreeMap;

use examine::{Examined, examine};
pub use examine::{Flaw, FlawKind};
use serde::Serialize;

use super::players::{Players, tell_owners};
use super::read::in_force;
use super::{OnProgress, loader, wait};
use crate::ledger::{Item, Marks, PlayerId, Work};
use crate::pipeline::load::side_by_side;
use crate::pipeline::ports::{Fault, Log, Outcome, Scan, Store};
use crate::pipeline::{Home, recover};

/// Players under suspicion who are held in memory before they are dealt with.
const MAX_SUSPECTS: usize = 10_000;

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verified {
    pub players: usize,
    /// Players who may be wrong, or may only be waiting for an instance to run.
    pub undecided: usize,
}

pub struct Verifier<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub repair: bool,
    pub progress: OnProgress<'a>,
}

impl<L: Log, S: Store> Verifier<'_, L, S> {
    pub async fn run(&self, only: Option<PlayerId>, report: &mut (dyn FnMut(Flaw) + Send)) -> Outcome<Verified> {
        let (mut verified, mut suspects) = (Verified::default(), Vec::new());
        let mut players = Players::new(self.store, only.is_some().then_some(0));
        let mut page = only.map_or_else(Vec::new, |player| vec![player]);
        loop {
            verified.players += page.len();
            for mut examined in self.examine_all(page).await? {
                examined.copies.drain(..).for_each(&mut *report);
                suspects.extend((!examined.suspicions.is_empty()).then_some(examined));
            }
            (self.progress)("verifying", players.seen);
            let next = players.next().await?;
            if !suspects.is_empty() && (next.is_none() || suspects.len() >= MAX_SUSPECTS) {
                verified.undecided += self.settle(std::mem::take(&mut suspects), report).await?;
            }
            match next {
                Some(next) => page = next,
                None => return Ok(verified),
            }
        }
    }

    async fn examine_all(&self, players: Vec<PlayerId>) -> Outcome<Vec<Examined>> {
        let curves = self.store.curves().await?;
        let current = in_force(&curves, None)?;
        let checkpoints = self.store.checkpoints(loader(self.store).store_id().await?).await?;
        let examine = |player: PlayerId| {
            let checkpoint = checkpoints.get(&player.partition(self.home.partitions)).copied().unwrap_or_default();
            // Until a new curve has been walked, marks trail as a matter of course.
            examine(self.store, player, (checkpoint.curve_walked == current.version).then_some(&current.change.curve))
        };
        let calls: Vec<_> = players.into_iter().map(examine).collect();
        side_by_side(calls).await
    }

    /// A suspicion is a finding if it is unchanged after the work then in flight is done.
    /// Returns how many players could not be decided.
    async fn settle(&self, suspects: Vec<Examined>, report: &mut (dyn FnMut(Flaw) + Send)) -> Outcome<usize> {
        match wait::applied(self.home, self.store, self.progress).await {
            Err(Fault::Fatal(_)) if !self.repair => return Ok(suspects.len()),
            waited => waited?,
        }
        let mut flawed = self.examine_again(&suspects).await?;
        for (now, before) in flawed.iter_mut().zip(&suspects) {
            now.suspicions.retain(|suspicion| before.suspicions.contains(suspicion));
        }
        flawed.retain(|examined| !examined.suspicions.is_empty());
        if self.repair && !flawed.is_empty() {
            self.ask_for_repair(&flawed).await?;
            wait::applied(self.home, self.store, self.progress).await?;
            let after = self.examine_again(&flawed).await?;
            for (examined, after) in flawed.iter_mut().zip(after) {
                for finding in &mut examined.suspicions {
                    finding.repaired = !after.suspicions.contains(finding);
                }
            }
        }
        flawed.into_iter().flat_map(|examined| examined.suspicions).for_each(report);
        Ok(0)
    }

    async fn examine_again(&self, examined: &[Examined]) -> Outcome<Vec<Examined>> {
        let players = examined.iter().map(|examined| examined.player.clone()).collect();
        self.examine_all(players).await
    }

    /// A mark may trail because it was lost, so the owner is told what the level-up topic holds.
    /// Otherwise it would announce those levels again.
    async fn ask_for_repair(&self, flawed: &[Examined]) -> Outcome<()> {
        let mut announced: BTreeMap<&PlayerId, Marks> =
            flawed.iter().map(|examined| (&examined.player, Marks::default())).collect();
        let mut extents = self.home.extents(&self.home.names.level_up).await?;
        extents.retain(|partition, _| {
            announced.keys().any(|player| player.partition(self.home.partitions) == partition.number)
        });
        let mut scan = self.home.log.scan(&extents)?;
        while let Some(chunk) = scan.next().await? {
            for (player, marks) in recover::announced(&chunk.records) {
                announced.get_mut(&player).into_iter().for_each(|known| known.raise_all(&marks));
            }
        }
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
