//! The use cases `adjust` and `undo`. Each works out from the ledger what it should have given in all, takes off what
//! it has sent already, and sends the rest as an ordinary grant: one *round*. So a repeat sends nothing,
//! and a run after late arrivals sends only their share.
//!
//! The rounds are read before the ledger is. Two runs at once then give their rounds the same id, and
//! only one of them goes out.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::catalog::{self, GrantState, SentRounds};
use super::effect::effect;
use super::error::GrantError;
use super::give::{SendQueue, check_amounts};
use super::locations::GrantFinder;
use super::model::{Amount, Amounts, Grant, Paid, Purpose, Terms, check_size};
use super::plan_token::PlanToken;
use super::send::{Earlier, send};
use super::summary::GrantSummary;
use super::{audit, overlap};
use crate::control::curves;
use crate::control::erasures::Erasures;
use crate::curves::CurveSet;
use crate::ledger::{Erased, Kind};
use crate::ops::author::Author;
use crate::ops::deployment::Deployment;
use crate::ops::history::lines;
use crate::ops::players::pages;
use crate::ops::read::in_force;
use crate::ops::scan::LedgerScan;
use crate::ops::{OnProgress, loader, wait};
use crate::ports::{Log, Result, Store, Token};
use crate::primitives::{Day, EventId, MiniId, PlayerId, Time};
use crate::store::load::run_concurrently;

pub struct CorrectionRequest {
    pub kind: CorrectionKind,
    pub reason: String,
    /// The plan that a person was shown in an earlier dry run. No other is made.
    pub shown: Option<PlanToken>,
}

pub enum CorrectionKind {
    Adjustment {
        id: EventId,
        terms: Terms,
    },
    /// Takes back what the grant gave in the ledger, which may be less than was sent.
    Undo {
        grant: EventId,
    },
}

/// The next round, with its rows fixed. An entry that arrives while a person is deciding is left for the round after.
pub struct CorrectionPlan {
    /// The adjustment's or the undo's own.
    id: EventId,
    /// It has no amounts if nothing is left to do, and gets its author when it is executed.
    round: Grant,
    earlier_rounds: usize,
    /// It is the first undo of an adjustment. That goes out even with no amounts, as when the players have been
    /// erased, because the adjustment keeps others from its matches until it is undone.
    ends_an_adjustment: bool,
    entries: u64,
    token: PlanToken,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Correction")]
pub struct CorrectionReport {
    #[serde(flatten)]
    pub summary: GrantSummary,
    /// The counted entries that it is based on.
    pub entries: u64,
    /// Always empty, because an adjustment that overlaps another is refused.
    pub overlaps: BTreeMap<EventId, u64>,
    /// Names these rows. Give a dry run's with the real request, to send exactly what the dry run showed.
    pub plan: String,
    /// Levels of these minis that were announced and are not held after it. They stay until somebody revokes them.
    pub levels_to_revoke: u64,
}

impl CorrectionPlan {
    pub fn amounts(&self) -> &Amounts {
        &self.round.amounts
    }

    /// As it is while nothing has been sent.
    fn report(&self) -> CorrectionReport {
        // A round has no erased player.
        let mut summary = GrantSummary::of(&self.id, &self.round, &Erased::default());
        summary.sent_before = self.round.amounts.is_empty() && self.earlier_rounds > 0;
        CorrectionReport {
            summary,
            entries: self.entries,
            overlaps: BTreeMap::new(),
            plan: self.token.to_string(),
            levels_to_revoke: 0,
        }
    }
}

/// Changes nothing.
pub async fn plan<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    CorrectionRequest { kind, reason, shown }: CorrectionRequest,
    progress: OnProgress<'_>,
) -> Result<CorrectionPlan, GrantError> {
    let arrived_by = shown.map_or(Time::MAX, |shown| shown.arrived_by);
    let planner = Planner { deployment, store: deployment.store()?, reason, arrived_by, progress };
    let plan = match kind {
        CorrectionKind::Adjustment { id, terms } => planner.adjustment(id, terms).await?,
        CorrectionKind::Undo { grant } => planner.undo(&grant).await?,
    };
    // A plan with no rows is what a second click on Send comes to, and it pays nothing.
    if shown.is_some_and(|shown| !plan.amounts().is_empty() && !shown.is_of(&plan.round)) {
        return Err(GrantError::PlanChanged);
    }
    Ok(plan)
}

/// What the plan would do to the players. It changes nothing.
pub async fn preview<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: &CorrectionPlan,
    progress: OnProgress<'_>,
) -> Result<CorrectionReport, GrantError> {
    let curves = curves::read(&deployment.home).await?;
    let curves = &in_force(&curves, None)?.set;
    let mut report = plan.report();
    let effect = effect(deployment.store()?, &plan.round, curves, &Erased::default(), progress).await?;
    report.levels_to_revoke = effect.levels_to_revoke;
    report.summary.effect = Some(effect);
    Ok(report)
}

pub async fn execute<L: Log, S: Store>(
    deployment: &Deployment<L, S>,
    plan: CorrectionPlan,
    author: &Author,
    queue: &SendQueue,
) -> Result<CorrectionReport, GrantError> {
    let mut report = plan.report();
    if report.summary.xp_taken_back > 0 {
        report.levels_to_revoke = preview(deployment, &plan, &|_, _| ()).await?.levels_to_revoke;
    }
    let round = Grant { author: author.name.clone(), ..plan.round };
    let turn = queue.0.lock().await;
    let change = async {
        if round.amounts.is_empty() && !plan.ends_an_adjustment {
            return Ok(report);
        }
        // It pays no levels, so the curves are of no account.
        let earlier = send(&deployment.home, Some(deployment.store()?), &round, &CurveSet::default()).await?;
        drop(turn);
        match earlier {
            Earlier::Nothing => {
                report.summary.sent = true;
                report.summary.pending = author.is_pending(deployment).await;
            }
            Earlier::TheSame => report.summary.sent_before = true,
            Earlier::Another => return Err(GrantError::RoundIdTaken { id: round.id.clone() }),
        }
        Ok(report)
    };
    let entry = audit::entry(&round, &Erased::default());
    author.record(deployment, entry, change, |report| audit::ending(&report.summary)).await
}

struct Planner<'a, L, S> {
    deployment: &'a Deployment<L, S>,
    store: &'a S,
    reason: String,
    /// Entries that arrived later are left out.
    arrived_by: Time,
    progress: OnProgress<'a>,
}

/// What a correction should have given in all.
#[derive(Default)]
struct Due {
    amounts: BTreeMap<(PlayerId, MiniId), i64>,
    entries: u64,
    last_arrival: Time,
}

impl Due {
    fn add_for_entry(&mut self, player: &PlayerId, mini: &MiniId, xp: i64, arrived_at: Time) {
        self.entries += 1;
        self.last_arrival = self.last_arrival.max(arrived_at);
        self.add(player, mini, xp);
    }

    fn add(&mut self, player: &PlayerId, mini: &MiniId, xp: i64) {
        let sum = self.amounts.entry((player.clone(), mini.clone())).or_default();
        *sum = sum.saturating_add(xp);
    }
}

impl<L: Log, S: Store> Planner<'_, L, S> {
    async fn adjustment(&self, id: EventId, mut terms: Terms) -> Result<CorrectionPlan, GrantError> {
        let home = &self.deployment.home;
        let store = self.store;
        terms.filter.kind = Some(Kind::Match);
        // The same terms must be known for the same, however the minis were listed.
        terms.filter.minis.sort();
        terms.filter.minis.dedup();
        let purpose = Purpose::Adjustment { id: id.to_string(), terms: terms.clone() };
        let finder = GrantFinder::open(home, Some(store)).await?;
        check_id(&id, catalog::states(&finder, &[id.clone()].into()).await?.get(&id), &purpose)?;
        let sent = self.retained_rounds(&finder, &id).await?;
        overlap::check(home, Some(store), id.as_str(), &terms).await?;

        let read_from = wait::whole_store(home, store).await?;
        overlap::check_all_are_known(home, store, read_from.id, &terms).await?;
        let mut due = Due::default();
        let mut scan = LedgerScan::start(store, &terms.filter, Token::MIN..=Token::MAX).await?;
        while let Some(found) = scan.next().await? {
            for day in &found {
                for line in day.lines.iter().filter(|line| line.counted && line.arrived_at <= self.arrived_by) {
                    let xp = terms.factor.of(line.xp).saturating_sub(line.xp);
                    due.add_for_entry(&day.player, &line.mini_id, xp, line.arrived_at);
                }
            }
            check_size(due.amounts.len())?;
            (self.progress)("reading the ledger", scan.share_done());
        }
        wait::still_whole(home, store, read_from).await?;
        let plan = self.next_round(id, purpose, self.reason.clone(), due, sent).await?;
        // What it takes back was given before. What it adds could be a slip of the finger.
        check_amounts(&self.deployment.grants.source, plan.amounts().iter().filter(|(_, amount)| amount.xp > 0))?;
        Ok(plan)
    }

    async fn undo(&self, target: &EventId) -> Result<CorrectionPlan, GrantError> {
        let home = &self.deployment.home;
        let id = derived_id("undo:", target, "");
        let purpose = Purpose::Undo { id: id.to_string(), undoes: target.to_string() };
        let finder = GrantFinder::open(home, Some(self.store)).await?;
        let states = catalog::states(&finder, &[id.clone(), target.clone()].into()).await?;
        if let Some(state) = states.get(target) {
            check_revives_no_adjustment(&finder, state).await?;
        }
        let given = self.retained_rounds(&finder, target).await?;
        let sent = self.retained_rounds(&finder, &id).await?;
        let Some(state) = states.get(target) else {
            return Err(GrantError::NothingToUndo { id: target.clone(), topic: home.names.grants.clone() });
        };
        check_id(&id, states.get(&id), &purpose)?;

        let due = self.opposite_of(&given).await?;
        let reason = format!("undoes {target}: {}", self.reason);
        let plan = self.next_round(id, purpose, reason, due, sent).await?;
        let ends_an_adjustment = matches!(state.purpose, Purpose::Adjustment { .. }) && state.undone_by.is_none();
        Ok(CorrectionPlan { ends_an_adjustment, ..plan })
    }

    /// The opposite of what these rounds gave in the ledger, once they have been applied.
    async fn opposite_of(&self, given: &SentRounds) -> Result<Due> {
        let home = &self.deployment.home;
        let read_from = wait::whole_totals(home, self.store, &self.deployment.grants, self.progress).await?;
        let loader = loader(self.store);
        let mut due = Due::default();
        let mut players: Vec<&PlayerId> = given.amounts.keys().map(|(player, _)| player).collect();
        players.dedup();
        for (page, share) in pages(&players) {
            for span in Day::spans(given.days.iter().copied()) {
                let reads: Vec<_> = page.iter().map(|player| loader.rows(player, span.clone())).collect();
                for (player, mut rows) in page.iter().zip(run_concurrently(reads).await?) {
                    rows.retain(|row| row.event.kind == Kind::Grant && given.rounds.contains_key(&row.event.id));
                    let days = rows.chunk_by(|row, next| row.event.time.day() == next.event.time.day());
                    for line in days.flat_map(|day| lines(day).1) {
                        if line.counted && line.arrived_at <= self.arrived_by {
                            due.add_for_entry(player, &line.mini_id, line.xp.saturating_neg(), line.arrived_at);
                        }
                    }
                }
            }
            (self.progress)("reading players", share);
        }
        wait::still_whole(home, self.store, read_from).await?;
        Ok(due)
    }

    /// All that has been sent under the id. It fails if the topic has lost some of that.
    async fn retained_rounds(&self, finder: &GrantFinder<'_, L, S>, id: &EventId) -> Result<SentRounds, GrantError> {
        let home = &self.deployment.home;
        let sent = catalog::sent(finder, id).await?;
        if !catalog::is_retained(home, self.store, id, &sent.rounds).await? {
            return Err(GrantError::Expired { id: id.clone(), topic: home.names.grants.clone() });
        }
        Ok(sent)
    }

    async fn next_round(
        &self,
        id: EventId,
        purpose: Purpose,
        reason: String,
        mut due: Due,
        sent: SentRounds,
    ) -> Result<CorrectionPlan> {
        for ((player, mini), xp) in &sent.amounts {
            due.add(player, mini, xp.saturating_neg());
        }
        // An erased player's ledger is gone, and their id must not go on the grants topic anew.
        let erased = Erasures::read(&self.deployment.home, self.store).await?;
        due.amounts.retain(|(player, _), xp| *xp != 0 && !erased.has(player));
        let amounts = due.amounts.into_iter().map(|(key, xp)| (key, Amount { xp, paid: Paid::Nothing })).collect();
        let earlier_rounds = sent.rounds.len();
        let round_id =
            if earlier_rounds == 0 { id.clone() } else { derived_id("", &id, &format!("#{}", earlier_rounds + 1)) };
        let round = Grant { id: round_id, reason, author: String::new(), at: None, purpose, amounts };
        let token = PlanToken::new(&round, due.last_arrival);
        Ok(CorrectionPlan { id, round, earlier_rounds, ends_an_adjustment: false, entries: due.entries, token })
    }
}

fn check_id(id: &EventId, earlier: Option<&GrantState>, purpose: &Purpose) -> Result<(), GrantError> {
    match earlier {
        Some(earlier) if earlier.purpose != *purpose => Err(GrantError::IdHasOtherPurpose { id: id.clone() }),
        Some(GrantState { undone_by: Some(by), .. }) => Err(GrantError::Undone { id: id.clone(), by: by.clone() }),
        _ => Ok(()),
    }
}

/// The undo of an adjustment cannot be undone. Another adjustment may have taken its place, and the two would overlap.
async fn check_revives_no_adjustment<L: Log, S: Store>(
    finder: &GrantFinder<'_, L, S>,
    target: &GrantState,
) -> Result<(), GrantError> {
    let Purpose::Undo { undoes, .. } = &target.purpose else { return Ok(()) };
    let Ok(undone) = undoes.parse::<EventId>() else { return Ok(()) };
    match catalog::states(finder, &[undone].into()).await?.pop_first() {
        Some((id, GrantState { purpose: Purpose::Adjustment { .. }, .. })) => Err(GrantError::RevivesAdjustment { id }),
        _ => Ok(()),
    }
}

/// A hash stands for an id that would be too long.
fn derived_id(before: &str, id: &EventId, after: &str) -> EventId {
    let hashed = || format!("{before}{}{after}", Uuid::new_v5(&Uuid::nil(), id.as_str().as_bytes())).parse();
    format!("{before}{id}{after}").parse().or_else(|_| hashed()).expect("short, and not blank")
}
