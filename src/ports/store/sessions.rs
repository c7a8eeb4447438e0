//! Console sessions that were signed out of.

use uuid::Uuid;

use crate::ports::error::Call;

pub trait SessionStore {
    /// Whether somebody signed out of this console session. It is remembered for at least a day.
    fn has_session_ended(&self, session: Uuid) -> impl Call<bool>;

    fn end_session(&self, session: Uuid) -> impl Call<()>;
}
