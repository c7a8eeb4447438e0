//! The copy of the journal topic.

use std::collections::BTreeSet;

use crate::ports::error::Call;
use crate::wire::journal::Fact;

pub trait JournalStore {
    /// The copy of the journal.
    fn facts(&self) -> impl Call<BTreeSet<Fact>>;

    fn save_facts(&self, facts: &[Fact]) -> impl Call<()>;
}
