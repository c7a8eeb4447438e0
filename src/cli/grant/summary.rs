//! What a grant does, in words and as a sheet.

use anyhow::Result;

use crate::cli::output::{Output, PENDING, count, plain, table};
use crate::cli::rows::{self, Csv};
use crate::ops::grant::effect::{GrantEffect, MiniEffect};
use crate::ops::grant::summary::GrantSummary;
use crate::primitives::{MiniId, PlayerId};

pub fn describe(summary: &GrantSummary) -> String {
    let GrantSummary { id, sent, players, minis, xp_added, xp_taken_back, effect, .. } = summary;
    let verb = if *sent { "sent" } else { "would send" };
    let minis = count(minis, "mini");
    let players = count(players, "player");
    let line =
        plain(&format!("{verb} {id}: {xp_added} XP added and {xp_taken_back} taken back, for {minis} of {players}"));
    let mut lines = vec![line];
    if summary.erased_players > 0 {
        let whom = count(summary.erased_players, "erased player");
        lines.push(format!("it also names {whom}, whose rows are dropped: they get no XP and no reward"));
    }
    if summary.pending {
        lines.push(PENDING.to_owned());
    }
    lines.extend(effect.as_ref().map(describe_effect));
    lines.join("\n")
}

fn describe_effect(effect: &GrantEffect) -> String {
    let mut lines = vec![
        format!("players with no XP yet: {}", effect.new_players),
        format!("minis that gain levels: {} ({})", effect.minis_gaining_levels, count(effect.levels_gained, "level")),
        format!("minis that lose levels: {} ({})", effect.minis_losing_levels, count(effect.levels_lost, "level")),
        format!("level-ups to announce: {}", effect.level_ups),
        format!("levels announced, and no longer held: {}", effect.announced_not_held),
        format!("levels that `level-ups revoke` could then take back: {}", effect.levels_to_revoke),
    ];
    let unknown: Vec<&str> = effect.unknown_minis.iter().map(|mini| mini.as_str()).collect();
    if !unknown.is_empty() {
        lines.push(plain(&format!("minis that these players never had: {}", unknown.join(", "))));
    }
    let row = |MiniEffect { player_id, mini_id, xp, level_before, level_after }: &MiniEffect| {
        [player_id.to_string(), mini_id.to_string(), xp.to_string(), format!("{level_before} to {level_after}")]
    };
    lines.push(format!(
        "\nthe largest changes\n{}",
        table(["player", "mini", ">XP", "level"], effect.largest.iter().map(row))
    ));
    lines.join("\n")
}

/// As `grant` takes it.
pub fn print_sheet<'a>(out: &Output, rows: impl Iterator<Item = (&'a PlayerId, &'a MiniId, i64)>) -> Result<()> {
    let mut sheet = Csv::new(out.stdout(), &["player", "mini", "xp"])?;
    for (player, mini, xp) in rows {
        sheet.row([rows::id(player.as_str()), rows::id(mini.as_str()), xp.to_string()])?;
    }
    sheet.finish()
}
