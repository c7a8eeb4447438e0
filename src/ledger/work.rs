//! The work that a player's owner reads from the by-player topic.

use std::sync::Arc;

use super::{Event, Marks, Origin, RevokeRequest};
use crate::primitives::{Day, PlayerId};

/// One player's items of a batch, in the order of the by-player topic.
#[derive(Debug, Default)]
pub struct Share {
    pub items: Vec<Item>,
    /// How many items, from the first, an earlier owner has committed. They are read again only to refill a store that
    /// lost them. They announce nothing, because a level that they once reached may have been taken back since.
    pub committed_items: usize,
    /// How many of the committed items were written before there were limits on a player. They have counted already,
    /// so the limits do not refuse them now.
    pub items_before_limits: usize,
    /// Some item did not come straight from Route, so another owner may have applied it first.
    pub is_resent: bool,
}

impl Share {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.items.iter().filter_map(|item| item.work.event())
    }

    pub fn is_repair(&self) -> bool {
        self.items.iter().any(|item| matches!(item.work, Work::Repair { .. }))
    }
}

/// One piece of work for a player's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub player: PlayerId,
    /// The player is to be rolled up at least to this day. It travels with the item, so every owner of the
    /// player reaches the same cutoff at the same item, whatever its clock or configuration.
    pub cutoff: Day,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// Add the event to the ledger.
    Append(Event, Arc<Origin>),
    /// Only advance the cutoff.
    RollUp,
    /// Load the player again, sum `days` again, raise the marks to `announced`, and announce what is missing.
    Repair { days: Vec<Day>, announced: Marks },
    /// Announce what a new curve gives, or what was held back by a pause or a gap.
    Walk,
    /// Revoke the levels of one mini that are no longer held.
    Revoke(Box<RevokeRequest>),
    /// Delete the player, and drop whatever comes for them later. Such a player is never loaded or judged.
    Erase,
}

impl Work {
    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::Append(event, _) => Some(event),
            Self::RollUp | Self::Repair { .. } | Self::Walk | Self::Revoke(_) | Self::Erase => None,
        }
    }
}
