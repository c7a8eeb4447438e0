//! What the facts say of pauses. No I/O.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::Journal;
use crate::wire::journal::{Fact, Pause};

impl Journal {
    /// Every pause that there has been, oldest first.
    pub fn pauses(&self) -> impl Iterator<Item = &Pause> {
        self.facts.iter().filter_map(|fact| if let Fact::Paused(pause) = fact { Some(pause) } else { None })
    }

    /// Those that have not ended, oldest first. Nothing is announced while there is one.
    pub fn open_pauses(&self) -> Vec<&Pause> {
        let ended =
            self.facts.iter().filter_map(|fact| if let Fact::Resumed { pauses } = fact { Some(pauses) } else { None });
        let ended: BTreeSet<&Uuid> = ended.flatten().collect();
        self.pauses().filter(|pause| !ended.contains(&pause.id())).collect()
    }

    /// The ids of the open pauses that wait only for their import to be applied.
    pub fn imported_pauses(&self) -> BTreeSet<Uuid> {
        let open = self.open_pauses().into_iter().map(Pause::id);
        open.filter(|pause| self.facts.contains(&Fact::Imported { pause: *pause })).collect()
    }
}
