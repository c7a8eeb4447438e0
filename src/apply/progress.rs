//! What a batch says on the progress topic. The topic carries state and not events, so a repeat does no harm, and an
//! owner publishes for the records that it reads again as it does for new ones.

use std::collections::BTreeSet;

use crate::control::progress::ProgressTopic;
use crate::curves::CurveVersion;
use crate::ledger::{Event, Player, Share};
use crate::ports::Outgoing;
use crate::primitives::{MiniId, PlayerId};
use crate::wire::{Format, progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToPublish {
    Nothing,
    /// Those that the batch's entries name.
    TouchedMinis,
    EveryMini,
}

/// A mini as a batch leaves it.
pub struct MiniTotal {
    pub player: PlayerId,
    pub mini: MiniId,
    /// `None` if the player is erased.
    pub xp: Option<i64>,
}

impl ToPublish {
    /// Adds the totals of a player to whom `share` has been applied.
    pub fn add_totals(self, id: &PlayerId, player: &Player, share: &Share, totals: &mut Vec<MiniTotal>) {
        let total = |mini: &MiniId, xp: i64| MiniTotal { player: id.clone(), mini: mini.clone(), xp: Some(xp) };
        match self {
            Self::Nothing => {}
            Self::TouchedMinis if !share.is_repair() => {
                let touched: BTreeSet<&MiniId> = share.events().flat_map(Event::counted_minis).collect();
                totals.extend(touched.into_iter().filter_map(|mini| Some(total(mini, player.total_of(mini)?))));
            }
            Self::TouchedMinis | Self::EveryMini => {
                totals.extend(player.totals().minis.iter().map(|(mini, balance)| total(mini, balance.xp)));
            }
        }
    }
}

impl MiniTotal {
    pub fn record(&self, topic: &ProgressTopic, curves: &CurveVersion, format: Format) -> Outgoing {
        let partition = topic.partition_of(&self.player);
        let key = progress::key(&self.player, &self.mini);
        match self.xp {
            Some(xp) => Outgoing::new(partition, &key, progress::encode(&self.player, &self.mini, xp, curves, format)),
            None => Outgoing::tombstone(partition, &key),
        }
    }
}
