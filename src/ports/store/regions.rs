//! The datacenters that hold replicas, and when the standbys were last in reach.

use crate::ports::error::Call;
use crate::primitives::Time;

pub trait RegionStore {
    /// Where every read and write goes.
    fn datacenter(&self) -> &str;

    /// It is kept beside the id, so the two are replicated together.
    fn home_datacenter(&self) -> impl Call<Option<String>>;

    /// The other datacenters that have replicas.
    fn standbys(&self) -> impl Call<Vec<String>>;

    /// Succeeds if every datacenter would take any write. This one then has the newest id that any of them has.
    fn reach_standbys(&self) -> impl Call<()>;

    fn contact(&self) -> impl Call<Contact>;

    /// Leaves `repaired_at` as it is, which a person may be setting meanwhile.
    fn save_contact(&self, contact: Contact) -> impl Call<()>;

    fn save_repair(&self, at: Time) -> impl Call<()>;
}

/// What has come of [`RegionStore::reach_standbys`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contact {
    pub reached_at: Option<Time>,
    /// The start and the end of the last stretch in which they were missed.
    pub missed: Option<(Time, Time)>,
    /// From the start of the first long stretch that no repair has followed, to the end of the last.
    pub outage: Option<(Time, Time)>,
    pub repaired_at: Option<Time>,
}
