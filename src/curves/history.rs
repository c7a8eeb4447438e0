//! What the records of the curves topic add up to: the versions so far, and a change that waits for its time.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{CurveEdit, CurveSet};
use crate::primitives::Time;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurveChange {
    pub edit: CurveEdit,
    pub author: String,
    pub note: String,
    pub applied_at: Time,
    /// Its version owes a grant that stops anyone from losing a level, until a record says that this is applied.
    pub keep_levels: bool,
}

/// A change that is due at its `applied_at`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheduled {
    /// Scheduled changes count from 1.
    pub number: u32,
    pub change: CurveChange,
}

/// Each names the state that it is meant for, and counts in no other. So any number of instances may
/// start a scheduled change, and it is made once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CurveRecord {
    Change {
        change: CurveChange,
        only_as_version: Option<u32>,
    },
    Schedule(Scheduled),
    Cancel {
        number: u32,
    },
    Start {
        number: u32,
        at: Time,
    },
    /// The grant that this version owed has been sent and applied.
    Kept {
        version: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurveVersion {
    pub version: u32,
    pub set: Arc<CurveSet>,
    pub author: String,
    pub note: String,
    pub applied_at: Time,
    /// The last version, up to this one, that could raise a level.
    pub last_easier: u32,
    /// It was made to keep levels, whether or not its grant is still owed.
    pub keeps_levels: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Curves {
    records: Vec<CurveRecord>,
    versions: Vec<CurveVersion>,
    scheduled: Option<Scheduled>,
    schedules: u32,
    versions_owing_a_grant: BTreeSet<u32>,
}

impl Curves {
    /// Takes the next record of the topic, unless it changes nothing or no longer fits.
    pub fn push(&mut self, mut record: CurveRecord) {
        let next = self.versions.len() as u32 + 1;
        let mut take_scheduled = |number: u32| self.scheduled.take_if(|scheduled| scheduled.number == number);
        let counts = match &mut record {
            CurveRecord::Change { change, only_as_version } => {
                only_as_version.replace(next).is_none_or(|wanted| wanted == next) && self.change(change)
            }
            CurveRecord::Cancel { number } => take_scheduled(*number).is_some(),
            CurveRecord::Start { number, at } => take_scheduled(*number).is_some_and(|scheduled| {
                self.change(&CurveChange { applied_at: *at, ..scheduled.change });
                true
            }),
            CurveRecord::Schedule(scheduled) => self.schedule(scheduled),
            CurveRecord::Kept { version } => self.versions_owing_a_grant.remove(version),
        };
        self.records.extend(counts.then_some(record));
    }

    /// A change that would leave the scheduled one without a curve for its rules does not count.
    fn change(&mut self, CurveChange { edit, author, note, applied_at, keep_levels }: &CurveChange) -> bool {
        let current = self.current();
        let version = self.versions.len() as u32 + 1;
        let old = current.map(|current| current.set.clone()).unwrap_or_default();
        let Ok(set) = old.edited(edit) else { return false };
        let undermines = self.scheduled.as_ref().is_some_and(|scheduled| set.edited(&scheduled.change.edit).is_err());
        if undermines || (current.is_some() && set == *old) {
            return false;
        }
        let last_easier =
            current.filter(|_| !set.is_easier_somewhere_than(&old)).map_or(version, |old| old.last_easier);
        self.versions.push(CurveVersion {
            version,
            set: set.into(),
            author: author.clone(),
            note: note.clone(),
            applied_at: *applied_at,
            last_easier,
            keeps_levels: *keep_levels,
        });
        if *keep_levels {
            self.versions_owing_a_grant.insert(version);
        }
        true
    }

    fn schedule(&mut self, scheduled: &Scheduled) -> bool {
        let fits = self.current().is_some_and(|current| current.set.edited(&scheduled.change.edit).is_ok());
        let counts = fits && self.scheduled.is_none() && scheduled.number == self.next_schedule();
        if counts {
            self.scheduled = Some(scheduled.clone());
            self.schedules = scheduled.number;
        }
        counts
    }

    /// Those that counted. Pushed again, once or several times, they give the same history.
    pub fn records(&self) -> &[CurveRecord] {
        &self.records
    }

    /// Oldest first.
    pub fn versions(&self) -> &[CurveVersion] {
        &self.versions
    }

    pub fn current(&self) -> Option<&CurveVersion> {
        self.versions.last()
    }

    pub fn version(&self, version: u32) -> Option<&CurveVersion> {
        self.versions.get(version.checked_sub(1)? as usize)
    }

    /// The first version stands in for a time before any.
    pub fn in_force_at(&self, time: Time) -> Option<&CurveVersion> {
        self.versions.iter().rfind(|candidate| candidate.applied_at <= time).or(self.versions.first())
    }

    /// There is at most one.
    pub fn scheduled(&self) -> Option<&Scheduled> {
        self.scheduled.as_ref()
    }

    pub fn next_schedule(&self) -> u32 {
        self.schedules + 1
    }

    /// Versions that were made to keep levels, and whose grant is still owed.
    pub fn versions_owing_a_grant(&self) -> &BTreeSet<u32> {
        &self.versions_owing_a_grant
    }
}

impl FromIterator<CurveRecord> for Curves {
    fn from_iter<I: IntoIterator<Item = CurveRecord>>(records: I) -> Self {
        let mut curves = Self::default();
        records.into_iter().for_each(|record| curves.push(record));
        curves
    }
}
