//! Bringing adjustments to a new home. An adjustment keeps its terms and its rounds on the grants topic and nowhere
//! else, and needs them to correct stragglers, to be undone, and to refuse another that overlaps it.
//!
//! A round keeps its id and its time, so the ledger takes the copy for a duplicate.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog;
use super::catalog::Rounds;
use super::messages::{GrantMessage, MessageScan};
use super::model::{Amount, Grant, Paid, Purpose};
use super::send::{TRANSACTION_TIMEOUT, commit};
use crate::control::Home;
use crate::curves::CurveSet;
use crate::ledger::Erased;
use crate::ports::{Log, Result, Store};
use crate::primitives::EventId;

/// Copies each round of an adjustment, or of its undo, that this home's topic lacks. Safe to repeat.
pub async fn adjustments<L: Log, S: Store>(former: &Home<L>, home: &Home<L>, store: &S, erased: &Erased) -> Result<()> {
    let mut wanted = BTreeSet::new();
    for (id, rounds) in rounds_on_topic(former).await? {
        if catalog::is_retained(former, store, &id, &rounds).await? {
            wanted.extend(rounds.into_keys());
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }
    // Taken before the look, so that nobody else can commit one of these rounds unseen.
    let mut transactor = home.log.transactor(&home.names.grant_transactions(), TRANSACTION_TIMEOUT).await?;
    for present in rounds_on_topic(home).await?.values().flat_map(Rounds::keys) {
        wanted.remove(present);
    }

    // A round went out in one transaction, so it has ended when the next one begins. It pays no levels.
    let no_curves = CurveSet::default();
    let mut round: Option<Grant> = None;
    let mut messages = MessageScan::of_whole_topic(former).await?;
    while let Some(chunk) = messages.next().await? {
        for (_, message) in chunk {
            if message.purpose == Purpose::Grant || !wanted.contains(&message.round) {
                continue;
            }
            if let Some(whole) = round.take_if(|round| round.id != message.round) {
                (transactor, _) = commit(home, transactor, &whole, &no_curves).await?;
            }
            let amounts = &mut round.get_or_insert_with(|| without_amounts(&message)).amounts;
            // An erased player's id must not go on a topic anew.
            for (player, award) in message.awards().filter(|(player, _)| !erased.has(player)) {
                amounts.insert((player.clone(), award.mini.clone()), Amount { xp: award.xp, paid: Paid::Nothing });
            }
        }
    }
    if let Some(last) = round {
        commit(home, transactor, &last, &no_curves).await?;
    }
    Ok(())
}

/// Of each adjustment, and of each undo of one.
async fn rounds_on_topic<L: Log>(home: &Home<L>) -> Result<BTreeMap<EventId, Rounds>> {
    let mut found = BTreeMap::<EventId, Rounds>::new();
    let mut messages = MessageScan::of_whole_topic(home).await?;
    while let Some(chunk) = messages.next().await? {
        for (_, message) in chunk {
            let belongs = match &message.purpose {
                Purpose::Adjustment { .. } => true,
                Purpose::Undo { undoes, .. } => undoes.parse().is_ok_and(|id: EventId| found.contains_key(&id)),
                _ => false,
            };
            if belongs {
                let digest = message.digest();
                found.entry(message.id).or_default().entry(message.round).or_default().insert(digest);
            }
        }
    }
    Ok(found)
}

fn without_amounts(message: &GrantMessage) -> Grant {
    let origin = &message.accepted.origin;
    let grant = Grant::new(message.round.clone(), origin.reason.to_string(), origin.author.to_string());
    Grant { at: Some(message.accepted.time), purpose: message.purpose.clone(), ..grant }
}
