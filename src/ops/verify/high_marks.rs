//! Holding marks against the output topics. A mark that no level-up stands for silences real ones.

use std::collections::{BTreeMap, BTreeSet};

use super::flaw::{Flaw, FlawKind};
use crate::apply::marks::{PlayersMarks, announced};
use crate::control::{Home, journal};
use crate::ledger::Mark;
use crate::ports::{Log, Result, Scan};
use crate::primitives::{MiniId, PlayerId};

/// Marks that are held in memory before the topic is read for them.
pub const MAX_HIGH_MARKS: usize = 1_000_000;

pub type HighMarks = BTreeMap<(PlayerId, MiniId), Mark>;

/// The topic must hold every level-up that there ever was. Marks are raised after the commit, so
/// the level-up of one that was read earlier is there.
pub async fn check<L: Log>(home: &Home<L>, marks: HighMarks) -> Result<Vec<Flaw>> {
    let on_topic = marks_on_topic(home, marks.keys().map(|(player, _)| player).collect()).await?;
    let flaw = |((player_id, mini), mark): ((PlayerId, MiniId), Mark)| {
        let highest = on_topic.get(&player_id).map(|marks| marks.of(&mini)).unwrap_or_default();
        let detail = format!("{mini} has its mark at {}, and was announced up to level {}", mark.level, highest.level);
        (mark > highest).then_some(Flaw::new(player_id, FlawKind::MarkTooHigh, detail))
    };
    Ok(marks.into_iter().filter_map(flaw).collect())
}

/// What the output topics show to be announced for these players.
pub async fn marks_on_topic<L: Log>(home: &Home<L>, players: BTreeSet<&PlayerId>) -> Result<PlayersMarks> {
    let home = &journal::current(home).await?;
    let mut extents = home.output_extents().await?;
    extents.retain(|partition, _| players.iter().any(|player| home.may_hold(partition.number, player)));
    let mut scan = home.log.scan(&extents)?;
    let mut found = PlayersMarks::new();
    while let Some(chunk) = scan.next().await? {
        for (player, marks) in
            announced(&home.names, &chunk.records).into_iter().filter(|(player, _)| players.contains(player))
        {
            found.entry(player).or_default().raise_all(&marks);
        }
    }
    Ok(found)
}
