//! The audit log of what staff did.

use std::collections::BTreeSet;

use uuid::Uuid;

use crate::ports::error::Call;
use crate::primitives::Period;
use crate::wire::activity::Activity;

pub trait ActivityStore {
    /// The latest records of this month with lower ids, newest first.
    fn activity(&self, month: Period, before: Uuid, limit: usize) -> impl Call<Vec<Activity>>;

    /// Replaces the record with the same id.
    fn save_activity(&self, activity: &Activity) -> impl Call<()>;

    /// `None` if there is no record with this id.
    fn activity_record(&self, id: Uuid) -> impl Call<Option<Activity>>;

    /// The ids of the latest records below `before` that are indexed under this subject, newest first.
    fn activity_about(&self, subject: Uuid, before: Uuid, limit: usize) -> impl Call<Vec<Uuid>>;

    /// Notes that a record concerns these *subjects*, each a salted hash of a player's or a grant's id.
    fn index_activity(&self, id: Uuid, subjects: &[Uuid]) -> impl Call<()>;

    /// Every salt with which a subject may have been hashed.
    fn activity_salts(&self) -> impl Call<BTreeSet<Uuid>>;

    fn save_activity_salt(&self, salt: Uuid) -> impl Call<()>;
}
