//! The index of the grants topic.

use std::collections::BTreeSet;

use crate::ports::error::Call;
use crate::primitives::EventId;

pub trait GrantStore {
    /// What the index of the grants topic holds under this id.
    fn grant_parts(&self, id: &EventId) -> impl Call<BTreeSet<GrantPart>>;

    fn save_grant_parts(&self, parts: &[(EventId, GrantPart)]) -> impl Call<()>;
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
