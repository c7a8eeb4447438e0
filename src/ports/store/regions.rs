//! The datacenters that hold replicas, and when the standbys were last in reach.

use crate::ports::error::Call;
use crate::primitives::Time;

pub trait RegionStore {
    /// The datacenter to which this process sends every read and write.
    fn datacenter(&self) -> &str;

    /// The datacenter through which Apply may write. It is in one row with the store id, so they replicate together.
    fn home_datacenter(&self) -> impl Call<Option<String>>;

    /// The other datacenters that have replicas.
    fn standbys(&self) -> impl Call<Vec<String>>;

    /// Succeeds if every datacenter would take any write. It also brings the newest store id that any of them has.
    fn reach_standbys(&self) -> impl Call<()>;

    fn contact(&self) -> impl Call<Contact>;

    /// Leaves `repaired_at` as it is, which a person may be setting meanwhile.
    fn save_contact(&self, contact: Contact) -> impl Call<()>;

    /// Notes that a person has repaired the standbys' replicas.
    fn save_repair(&self, at: Time) -> impl Call<()>;
}

/// When [`RegionStore::reach_standbys`] has succeeded and failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contact {
    pub reached_at: Option<Time>,
    /// The start and the end of the last stretch in which they were missed.
    pub missed: Option<(Time, Time)>,
    /// From the start of the first long stretch that no repair has followed, to the end of the last.
    pub outage: Option<(Time, Time)>,
    pub repaired_at: Option<Time>,
}
