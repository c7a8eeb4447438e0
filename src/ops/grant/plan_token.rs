//! Names the plan of an adjustment or an undo, so that a later request, to any instance, can execute that very plan.

use std::fmt;
use std::str::FromStr;

use uuid::Uuid;

use super::digest;
use super::model::Grant;
use crate::curves::CurveSet;
use crate::primitives::Time;

/// The later request works the plan out again from the entries that had arrived by then, and compares the digests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlanToken {
    /// When the last of the plan's entries arrived.
    pub(super) arrived_by: Time,
    /// Of the round's id, purpose and rows.
    digest: Uuid,
}

impl PlanToken {
    pub(super) fn new(round: &Grant, arrived_by: Time) -> Self {
        // A round pays no levels, so the curves are of no account.
        let rows = digest::of_awards(round.awards(&CurveSet::default())).amounts;
        let name = serde_json::json!([round.id, round.purpose]).to_string();
        Self { arrived_by, digest: Uuid::new_v5(&Uuid::from_u128(rows), name.as_bytes()) }
    }

    pub(super) fn is_of(self, round: &Grant) -> bool {
        self == Self::new(round, self.arrived_by)
    }
}

impl fmt::Display for PlanToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.arrived_by.millis(), self.digest.simple())
    }
}

impl FromStr for PlanToken {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (millis, digest) = text.split_once('-')?;
            Some(Self { arrived_by: Time::from_millis(millis.parse().ok()?), digest: digest.parse().ok()? })
        };
        parse().ok_or("is not one that a dry run gave")
    }
}
