//! Which keyspace this is, and whether its servers can be relied on.

use crate::ports::error::Call;
use crate::ports::incarnation::Nodes;
use crate::primitives::StoreId;

pub trait KeyspaceStore {
    /// `None` until `init` has finished.
    fn id(&self) -> impl Call<Option<StoreId>>;

    /// Sets the id if it is still `old`. The same write notes the partition count and makes this datacenter the home.
    fn give_id(&self, id: StoreId, old: Option<StoreId>, partitions: u32) -> impl Call<()>;

    /// The nodes that answer, and when they started. The answer may be a second old, which is less than a restart takes.
    fn nodes(&self) -> impl Call<Nodes>;

    /// What to change in the keyspace's settings, so that it loses nothing.
    fn concerns(&self) -> impl Call<Vec<String>> {
        async { Ok(Vec::new()) }
    }
}
