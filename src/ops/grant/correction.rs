//! Adjustments and undos. Each works out from the ledger what it should have given in all, takes off what
//! it has sent already, and sends the rest as an ordinary grant: one *round*. So a repeat sends nothing,
//! and a run after late arrivals sends only their share.
//!
//! The rounds are read before the ledger is. Two runs at once then give their rounds the same id, and
//! only one of them goes out.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::catalog::{Listed, Sent};
use super::effect::effect;
use super::messages::Message;
use super::summary::Summary;
use super::{Amount, Earlier, Grant, Paid, Purpose, catalog, check_amounts, check_size, overlap};
use crate::control::erasures::Erasures;
use crate::control::{Home, curves};
use crate::curves::CurveSet;
use crate::ledger::{Erased, Factor, Kind};
use crate::ops::history::lines;
use crate::ops::read::in_force;
use crate::ops::scan::{Filter, LedgerScan};
use crate::ops::{OnProgress, loader, wait};
use crate::ports::{Fault, Log, Result, Store, Token};
use crate::primitives::{Day, EventId, MiniId, PlayerId};
use crate::route::Feed;
use crate::store::load::run_concurrently;

/// Which matches an adjustment concerns, and how many times they are to count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub factor: Factor,
    #[serde(flatten)]
    pub filter: Filter,
}

pub struct Corrector<'a, L, S> {
    pub home: &'a Home<L>,
    pub store: &'a S,
    pub grants: &'a Feed<L>,
    pub author: String,
    pub reason: String,
    pub progress: OnProgress<'a>,
}

pub struct Correction {
    /// The adjustment's or the undo's own.
    pub id: EventId,
    /// It has no amounts if nothing is left to do.
    pub round: Grant,
    pub earlier_rounds: usize,
    /// It is the first undo of an adjustment. That goes out even with no amounts, as when the players have been
    /// erased, because the adjustment keeps others from its matches until it is undone.
    ends_an_adjustment: bool,
    /// The counted entries that it is based on.
    pub entries: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Correction")]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    /// The counted entries that it is based on.
    pub entries: u64,
    /// Always empty, because an adjustment that overlaps another is refused.
    pub overlaps: BTreeMap<EventId, u64>,
}

impl Correction {
    /// `sent` is what [`Corrector::send`] said, if it was called.
    pub fn report(&self, sent: Option<bool>) -> Report {
        let Self { id, round, earlier_rounds, entries, .. } = self;
        let sent_before = if round.amounts.is_empty() { *earlier_rounds > 0 } else { sent == Some(false) };
        // A round has no erased player.
        let summary = Summary { sent: sent == Some(true), sent_before, ..Summary::of(id, round, &Erased::default()) };
        Report { summary, entries: *entries, overlaps: BTreeMap::new() }
    }
}

type Due = BTreeMap<(PlayerId, MiniId), i64>;

impl<L: Log, S: Store> Corrector<'_, L, S> {
    /// Changes nothing.
    pub async fn adjust(&self, id: &EventId, mut terms: Terms) -> Result<Correction> {
        let Self { home, store, progress, .. } = *self;
        terms.filter.kind = Some(Kind::Match);
        // The same terms must be known for the same, however the minis were listed.
        terms.filter.minis.sort();
        terms.filter.minis.dedup();
        let purpose = Purpose::Adjustment { id: id.to_string(), terms: terms.clone() };
        let mut sent = Sent::default();
        let listed = catalog::list_sent(home, |message| message.id == *id, |message| sent.add(message)).await?;
        check_id(listed.first(), &purpose)?;
        self.check_retained(id, &sent).await?;
        overlap::check(home, id.as_str(), &terms).await?;

        let read_from = wait::whole_store(home, store).await?;
        overlap::check_all_are_known(home, store, read_from.id, &terms).await?;
        let mut due = Due::new();
        let mut entries = 0;
        let mut scan = LedgerScan::start(store, &terms.filter, Token::MIN..=Token::MAX).await?;
        while let Some(found) = scan.next().await? {
            for day in &found {
                for line in day.lines.iter().filter(|line| line.counted) {
                    entries += 1;
                    add(&mut due, &day.player, &line.mini_id, terms.factor.of(line.xp).saturating_sub(line.xp));
                }
            }
            check_size(due.len())?;
            progress("reading the ledger", scan.share_done());
        }
        wait::still_whole(home, store, read_from).await?;
        let correction = self.next_round(id, purpose, self.reason.clone(), due, sent, entries).await?;
        // What it takes back was given before. What it adds could be a slip of the finger.
        check_amounts(&self.grants.source, correction.round.amounts.iter().filter(|(_, amount)| amount.xp > 0))?;
        Ok(correction)
    }

    /// Changes nothing. It takes back what the grant gave in the ledger, which may be less than was sent.
    pub async fn undo(&self, target: &EventId) -> Result<Correction> {
        let Self { home, store, grants, progress, .. } = *self;
        let id = derived_id("undo:", target, "");
        let purpose = Purpose::Undo { id: id.to_string(), undoes: target.to_string() };
        let mut given = Sent::default();
        let mut sent = Sent::default();
        let is_wanted = |message: &Message| {
            [&id, target].contains(&&message.id) || matches!(message.purpose, Purpose::Adjustment { .. })
        };
        let note = |message: &Message| match &message.id {
            its if *its == id => sent.add(message),
            its if its == target => given.add(message),
            _ => Ok(()),
        };
        let listed = catalog::list_sent(home, is_wanted, note).await?;
        check_revives_no_adjustment(&listed, target)?;
        self.check_retained(target, &given).await?;
        self.check_retained(&id, &sent).await?;
        if given.rounds.is_empty() {
            return Err(Fault::Fatal(format!(
                "topic {} holds no grant {target}: see `grants list`",
                home.names.grants
            )));
        }
        check_id(listed.iter().find(|grant| grant.id == id), &purpose)?;

        let read_from = wait::whole_totals(home, store, grants, progress).await?;
        let loader = loader(store);
        let mut due = Due::new();
        let mut entries = 0;
        let mut players: Vec<&PlayerId> = given.amounts.keys().map(|(player, _)| player).collect();
        players.dedup();
        for (index, page) in players.chunks(1000).enumerate() {
            for span in Day::spans(given.days.iter().copied()) {
                let reads: Vec<_> = page.iter().map(|player| loader.rows(player, span.clone())).collect();
                for (player, mut rows) in page.iter().zip(run_concurrently(reads).await?) {
                    rows.retain(|row| row.event.kind == Kind::Grant && given.rounds.contains_key(&row.event.id));
                    let days = rows.chunk_by(|row, next| row.event.time.day() == next.event.time.day());
                    for line in days.flat_map(|day| lines(day).1).filter(|line| line.counted) {
                        entries += 1;
                        add(&mut due, player, &line.mini_id, line.xp.saturating_neg());
                    }
                }
            }
            progress("reading players", (index * 1000) as f64 / players.len() as f64);
        }
        wait::still_whole(home, store, read_from).await?;
        let reason = format!("undoes {target}: {}", self.reason);
        let correction = self.next_round(&id, purpose, reason, due, sent, entries).await?;
        let stands = |grant: &Listed| {
            grant.id == *target && matches!(grant.purpose, Purpose::Adjustment { .. }) && grant.undone_by.is_none()
        };
        Ok(Correction { ends_an_adjustment: listed.iter().any(stands), ..correction })
    }

    async fn check_retained(&self, id: &EventId, sent: &Sent) -> Result<()> {
        if catalog::is_retained(self.home, self.store, id, &sent.rounds).await? {
            return Ok(());
        }
        let problem = format!("some or all of {id} has expired from topic {}", self.home.names.grants);
        Err(Fault::Fatal(format!(
            "nothing was sent, because {problem}: find it with `export entries`, and use `grant`"
        )))
    }

    async fn next_round(
        &self,
        id: &EventId,
        purpose: Purpose,
        reason: String,
        mut due: Due,
        sent: Sent,
        entries: u64,
    ) -> Result<Correction> {
        sent.amounts.iter().for_each(|((player, mini), xp)| add(&mut due, player, mini, xp.saturating_neg()));
        // Their ledger is gone, and their id must not go on the grants topic anew.
        let erased = Erasures::read(self.home, self.store).await?;
        due.retain(|(player, _), _| !erased.has(player));
        let amounts =
            due.into_iter().filter(|(_, xp)| *xp != 0).map(|(key, xp)| (key, Amount { xp, paid: Paid::Nothing }));
        let earlier_rounds = sent.rounds.len();
        let round_id =
            if earlier_rounds == 0 { id.clone() } else { derived_id("", id, &format!("#{}", earlier_rounds + 1)) };
        let round = Grant { purpose, amounts: amounts.collect(), ..Grant::new(round_id, reason, self.author.clone()) };
        Ok(Correction { id: id.clone(), round, earlier_rounds, ends_an_adjustment: false, entries })
    }

    /// With its effect on the players.
    pub async fn dry_run(&self, correction: &Correction) -> Result<Report> {
        let mut report = correction.report(None);
        let curves = curves::read(self.home).await?;
        let curves = &in_force(&curves, None)?.set;
        report.summary.effect =
            Some(effect(self.store, &correction.round, curves, &Erased::default(), self.progress).await?);
        Ok(report)
    }

    /// Says whether it sent anything.
    pub async fn send(&self, Correction { round, ends_an_adjustment, .. }: &Correction) -> Result<bool> {
        if round.amounts.is_empty() && !ends_an_adjustment {
            return Ok(false);
        }
        // It pays no levels, so the curves are of no account.
        match super::send(self.home, Some(self.store), round, &CurveSet::default()).await? {
            Earlier::Nothing => Ok(true),
            Earlier::TheSame => Ok(false),
            Earlier::Another => Err(Fault::Conflict(format!(
                "nothing was sent, because the id {} is taken. If another run has just used it, run this again. \
                 Otherwise it is another grant's, or the grants topic has lost what was sent under it",
                round.id
            ))),
        }
    }
}

fn add(due: &mut Due, player: &PlayerId, mini: &MiniId, xp: i64) {
    let sum = due.entry((player.clone(), mini.clone())).or_default();
    *sum = sum.saturating_add(xp);
}

fn check_id(earlier: Option<&Listed>, purpose: &Purpose) -> Result<()> {
    let problem = match earlier {
        Some(Listed { id, purpose: its, .. }) if its != purpose => {
            format!("the id {id} was used before, for something else")
        }
        Some(Listed { id, undone_by: Some(undo), .. }) => format!("{id} was undone by {undo}"),
        _ => return Ok(()),
    };
    Err(Fault::Conflict(format!("nothing was sent, because {problem}: see `grants show`")))
}

/// Another adjustment may have taken the place of one that was undone, and the two would then overlap.
fn check_revives_no_adjustment(listed: &[Listed], target: &EventId) -> Result<()> {
    let is_revived = |grant: &&Listed| {
        matches!(grant.purpose, Purpose::Adjustment { .. }) && grant.undone_by.as_ref() == Some(target)
    };
    match listed.iter().find(is_revived) {
        None => Ok(()),
        Some(Listed { id, .. }) => Err(Fault::Conflict(format!(
            "nothing was sent, because that would bring back the adjustment {id}: make a new adjustment instead"
        ))),
    }
}

/// A hash stands for an id that would be too long.
fn derived_id(before: &str, id: &EventId, after: &str) -> EventId {
    let hashed = || format!("{before}{}{after}", Uuid::new_v5(&Uuid::nil(), id.as_str().as_bytes())).parse();
    format!("{before}{id}{after}").parse().or_else(|_| hashed()).expect("short, and not blank")
}
