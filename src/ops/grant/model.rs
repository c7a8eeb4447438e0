//! What a grant is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::curves::{Curve, CurveSet, Level};
use crate::ledger::Factor;
use crate::ops::activity::Action;
use crate::ops::scan::EntryFilter;
use crate::ports::{Fault, Result};
use crate::primitives::{EventId, MiniId, PlayerId, Time};

/// A grant is held in memory, and goes out in one transaction.
const MAX_GRANT_AWARDS: usize = 5_000_000;

pub type Amounts = BTreeMap<(PlayerId, MiniId), Amount>;

#[derive(Clone, Debug)]
pub struct Grant {
    pub id: EventId,
    pub reason: String,
    pub author: String,
    /// `None` is when it is sent.
    pub at: Option<Time>,
    pub purpose: Purpose,
    pub amounts: Amounts,
}

/// Why one of our commands made a grant. It is stored on the grants topic as JSON, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    Import,
    KeepLevels,
    /// One round of the adjustment with this id.
    Adjustment {
        id: String,
        terms: Terms,
    },
    /// One round of the undo with this id.
    Undo {
        id: String,
        undoes: String,
    },
    /// What a person typed, or a studio's own tool sent.
    #[default]
    #[serde(other)]
    Grant,
}

impl Purpose {
    pub fn action(&self) -> Action {
        match self {
            Self::Grant | Self::KeepLevels => Action::Grant,
            Self::Import => Action::Import,
            Self::Adjustment { .. } => Action::Adjustment,
            Self::Undo { .. } => Action::Undo,
        }
    }

    pub fn kind(&self) -> &'static str {
        self.action().code()
    }
}

impl Grant {
    pub fn new(id: EventId, reason: String, author: String) -> Self {
        Self { id, reason, author, at: None, purpose: Purpose::Grant, amounts: Amounts::new() }
    }

    pub fn players(&self) -> Vec<PlayerId> {
        let mut players: Vec<&PlayerId> = self.amounts.keys().map(|(player, _)| player).collect();
        players.dedup();
        players.into_iter().cloned().collect()
    }

    /// Each player, mini, amount and paid level.
    pub(super) fn awards<'a>(
        &'a self,
        curves: &'a CurveSet,
    ) -> impl Iterator<Item = (&'a PlayerId, &'a MiniId, i64, Level)> {
        self.amounts
            .iter()
            .map(|((player, mini), amount)| (player, mini, amount.xp, amount.paid_level(curves.of(mini))))
    }
}

/// Which matches an adjustment concerns, and how many times they are to count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub factor: Factor,
    #[serde(flatten)]
    pub filter: EntryFilter,
}

/// For a grant that is being worked out.
pub fn check_size(minis: usize) -> Result<()> {
    if minis > MAX_GRANT_AWARDS {
        let problem = format!("it concerns more than {MAX_GRANT_AWARDS} minis, which is too many for one grant");
        return Err(Fault::Fatal(problem));
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub xp: i64,
    pub paid: Paid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paid {
    Nothing,
    UpTo(Level),
    /// Up to the level that the XP gives under the curve of the day.
    AsEarned,
}

impl Amount {
    pub(super) fn paid_level(self, curve: &Curve) -> Level {
        match self.paid {
            Paid::Nothing => 0,
            Paid::UpTo(level) => level,
            Paid::AsEarned => curve.level(self.xp),
        }
    }
}
