//! How a grant appears in the activity log.

use super::messages::GrantMessage;
use super::model::{Grant, Purpose};
use super::summary::GrantSummary;
use crate::ledger::Erased;
use crate::ops::activity::{AuditEntry, Ending};
use crate::ops::words::{count, thousands};
use crate::primitives::{EventId, PlayerId};

pub(super) fn entry(grant: &Grant, erased: &Erased) -> AuditEntry {
    let players = grant.amounts.keys().map(|(player, _)| player);
    describe(&grant.id, &grant.purpose, players, &GrantSummary::of(&grant.id, grant, erased))
}

/// For a grant that was found on the topic with no record.
pub fn entry_of_message(message: &GrantMessage) -> AuditEntry {
    let amounts = message.awards().map(|(player, award)| (player, award.xp));
    let figures = GrantSummary::of_amounts(&message.id, amounts, &Erased::default());
    describe(&message.round, &message.purpose, message.players(), &figures)
}

pub(super) fn ending(summary: &GrantSummary) -> Ending {
    if summary.pending { Ending::Pending(None) } else { summary.sent.into() }
}

fn describe<'a>(
    round: &EventId,
    purpose: &Purpose,
    players: impl Iterator<Item = &'a PlayerId>,
    figures: &GrantSummary,
) -> AuditEntry {
    let what = what_was_done(purpose);
    let added = thousands(figures.xp_added);
    let taken = thousands(figures.xp_taken_back);
    let whom = count(thousands(figures.players), "player");
    let summary = format!("{what}: {added} XP added and {taken} taken back, for {whom}");
    AuditEntry::new(purpose.action(), summary).of_grant(round, id_to_store(round, purpose, players))
}

pub fn what_was_done(purpose: &Purpose) -> &'static str {
    match purpose {
        Purpose::Import => "Imported balances",
        Purpose::Adjustment { .. } => "Adjusted matches",
        Purpose::Undo { .. } => "Undid a grant",
        Purpose::KeepLevels => "Kept levels through a change of curves",
        Purpose::Grant => "Sent a grant",
    }
}

/// The id by which people know the grant, unless a player's id is written in it. `round` is its id on the topic.
pub fn id_to_store<'a>(
    round: &EventId,
    purpose: &Purpose,
    mut players: impl Iterator<Item = &'a PlayerId>,
) -> Option<String> {
    let id = match purpose {
        Purpose::Adjustment { id, .. } | Purpose::Undo { id, .. } => id,
        Purpose::Grant | Purpose::Import | Purpose::KeepLevels => round.as_str(),
    };
    if players.any(|player| id.contains(player.as_str())) { None } else { Some(id.to_owned()) }
}
