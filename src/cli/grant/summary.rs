//! What a grant does, in figures.

use serde::Serialize;

use crate::cli::output::{count, plain, table};
use crate::ledger::EventId;
use crate::ops::grant::Grant;
use crate::ops::grant::effect::{Effect, MiniEffect};

#[derive(Serialize)]
pub struct Summary {
    pub id: EventId,
    pub sent: bool,
    pub sent_before: bool,
    pub players: usize,
    pub minis: usize,
    pub xp_added: i64,
    pub xp_taken_back: i64,
    pub effect: Option<Effect>,
    pub same_rows_as: Vec<EventId>,
}

impl Summary {
    pub fn of(id: &EventId, grant: &Grant) -> Self {
        let sum = |sign: i64| {
            grant.amounts.values().map(|amount| amount.xp.saturating_mul(sign).max(0)).fold(0, i64::saturating_add)
        };
        let (players, minis, (sent, sent_before, effect, same_rows_as)) =
            (grant.players().len(), grant.amounts.len(), Default::default());
        Self {
            id: id.clone(),
            sent,
            sent_before,
            players,
            minis,
            xp_added: sum(1),
            xp_taken_back: sum(-1),
            effect,
            same_rows_as,
        }
    }

    pub fn describe(&self) -> String {
        let Self { id, xp_added, xp_taken_back, .. } = self;
        let (verb, minis, players) =
            (if self.sent { "sent" } else { "would send" }, count(self.minis, "mini"), count(self.players, "player"));
        let line = plain(&format!(
            "{verb} {id}: {xp_added} XP added and {xp_taken_back} taken back, for {minis} of {players}"
        ));
        self.effect.iter().fold(line, |line, effect| format!("{line}\n{}", describe_effect(effect)))
    }
}

fn describe_effect(effect: &Effect) -> String {
    let mut lines = vec![
        format!("players with no XP yet: {}", effect.new_players),
        format!("minis that gain levels: {} ({})", effect.minis_gaining_levels, count(effect.levels_gained, "level")),
        format!("minis that lose levels: {} ({})", effect.minis_losing_levels, count(effect.levels_lost, "level")),
        format!("level-ups to announce: {}", effect.level_ups),
        format!("levels announced, and no longer held: {}", effect.announced_not_held),
    ];
    let unknown: Vec<&str> = effect.unknown_minis.iter().map(|mini| mini.as_str()).collect();
    lines.extend(
        (!unknown.is_empty()).then(|| plain(&format!("minis that these players never had: {}", unknown.join(", ")))),
    );
    let row = |MiniEffect { player_id, mini_id, xp, level_before, level_after }: &MiniEffect| {
        [player_id.to_string(), mini_id.to_string(), xp.to_string(), format!("{level_before} to {level_after}")]
    };
    lines.push(format!(
        "\nthe largest changes\n{}",
        table(["player", "mini", ">XP", "level"], effect.largest.iter().map(row))
    ));
    lines.join("\n")
}
