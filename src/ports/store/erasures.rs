//! Deleting players, and the copy of the erasures topic.

use super::page::{Cursor, Page};
use crate::ledger::Erasure;
use crate::ports::error::Call;
use crate::primitives::{PlayerId, Time};

pub trait ErasureStore {
    /// Saves the erasures and deletes all that is kept under these players, with *tombstones* that
    /// hide later writes too, until the store purges them. They must be few: about ten.
    fn erase(&self, players: &[(PlayerId, Erasure)]) -> impl Call<()>;

    /// The copy of the erasures topic.
    fn erasures(&self, from: Option<&Cursor>) -> impl Call<Page<Erasure>>;

    fn save_erasures(&self, erasures: &[Erasure]) -> impl Call<()>;

    /// When this player's tombstones, which hold their id, may be purged. `None` if the store has no such erasure.
    fn tombstones_last_until(&self, erasure: Erasure) -> impl Call<Option<Time>>;
}
