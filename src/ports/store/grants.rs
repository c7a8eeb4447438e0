//! The indexes of the grants topic.

use std::collections::BTreeSet;

use uuid::Uuid;

use crate::ports::error::Call;
use crate::ports::log::Offset;
use crate::primitives::EventId;

pub trait GrantStore {
    /// What the index of the grants topic holds under this id.
    fn grant_parts(&self, id: &EventId) -> impl Call<BTreeSet<GrantPart>>;

    fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> impl Call<()>;

    /// The greatest runs under this key, greatest first.
    fn grant_runs(&self, key: Uuid, limit: usize) -> impl Call<Vec<GrantRun>>;

    /// Adds each run under its key. A call that fails may have added any of them.
    fn save_grant_runs(&self, runs: &[(Uuid, GrantRun)]) -> impl Call<()>;
}

/// Consecutive offsets of one partition of the grants topic. The end is not included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantRun {
    pub partition: i32,
    pub start: Offset,
    pub end: Offset,
}

/// One message of a grant, as digests. Those of all its messages add up to the same sums however
/// its awards were shared among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantPart {
    /// Of each player, mini and amount, and of whether any level was paid.
    pub amounts: u128,
    /// Of each player, mini and paid level.
    pub paid_levels: u128,
}
