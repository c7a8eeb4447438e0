//! What the records of the curves topic add up to: the versions so far, and the changes that wait for their times.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{CurveEdit, CurveSet, CurveSetError};
use crate::primitives::Time;

/// The most changes that may wait at once.
pub const MAX_SCHEDULED: usize = 100;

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
    /// The number of a waiting change whose place it takes.
    pub replaces: Option<u32>,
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
    /// In the order in which they are due. Each can be made on top of those before it.
    scheduled: Vec<Scheduled>,
    schedules: u32,
    versions_owing_a_grant: BTreeSet<u32>,
}

impl Curves {
    /// Takes the next record of the topic, unless it changes nothing or no longer fits.
    pub fn push(&mut self, mut record: CurveRecord) {
        let next = self.versions.len() as u32 + 1;
        let counts = match &mut record {
            CurveRecord::Change { change, only_as_version } => {
                only_as_version.replace(next).is_none_or(|wanted| wanted == next) && self.change(change)
            }
            CurveRecord::Cancel { number } => {
                self.is_scheduled(*number) && self.reschedule(self.schedule_without(Some(*number)))
            }
            CurveRecord::Start { number, at } => self.start(*number, *at),
            CurveRecord::Schedule(scheduled) => self.schedule(scheduled),
            CurveRecord::Kept { version } => self.versions_owing_a_grant.remove(version),
        };
        self.records.extend(counts.then_some(record));
    }

    /// A change that would leave a scheduled one without a curve for its rules does not count.
    fn change(&mut self, CurveChange { edit, author, note, applied_at, keep_levels }: &CurveChange) -> bool {
        let current = self.current();
        let version = self.versions.len() as u32 + 1;
        let old = current.map(|current| current.set.clone()).unwrap_or_default();
        let Ok(set) = old.edited(edit) else { return false };
        if after_all(&set, &self.scheduled).is_err() || (current.is_some() && set == *old) {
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
        let counts = scheduled.number == self.next_schedule()
            && scheduled.replaces.is_none_or(|number| self.is_scheduled(number))
            && self.reschedule(self.schedule_with(scheduled));
        if counts {
            self.schedules = scheduled.number;
        }
        counts
    }

    /// Refuses a schedule in which some change lacks a curve for its rules.
    fn reschedule(&mut self, schedule: Vec<Scheduled>) -> bool {
        let fits = self.current().is_some_and(|current| after_all(&current.set, &schedule).is_ok());
        if fits {
            self.scheduled = schedule;
        }
        fits
    }

    /// Only the change that is due first can start.
    fn start(&mut self, number: u32, at: Time) -> bool {
        let is_first = self.scheduled.first().is_some_and(|first| first.number == number);
        if is_first {
            let Scheduled { change, .. } = self.scheduled.remove(0);
            self.change(&CurveChange { applied_at: at, ..change });
        }
        is_first
    }

    pub fn is_scheduled(&self, number: u32) -> bool {
        self.scheduled.iter().any(|scheduled| scheduled.number == number)
    }

    pub fn schedule_without(&self, number: Option<u32>) -> Vec<Scheduled> {
        self.scheduled.iter().filter(|scheduled| Some(scheduled.number) != number).cloned().collect()
    }

    /// It comes after the others that are due at the same time.
    pub fn schedule_with(&self, new: &Scheduled) -> Vec<Scheduled> {
        let mut schedule = self.schedule_without(new.replaces);
        let place = schedule.partition_point(|other| other.change.applied_at <= new.change.applied_at);
        schedule.insert(place, new.clone());
        schedule
    }

    /// What `set` will have become when a change for `at` is made, in the place of the change `replaced`.
    pub fn as_scheduled_for(&self, set: &CurveSet, at: Option<Time>, replaced: Option<u32>) -> CurveSet {
        let earlier = self.schedule_without(replaced).into_iter().filter(|other| Some(other.change.applied_at) <= at);
        earlier.fold(set.clone(), |set, other| set.edited(&other.change.edit).unwrap_or(set))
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

    /// In the order in which they are due.
    pub fn scheduled(&self) -> &[Scheduled] {
        &self.scheduled
    }

    /// Every change that was ever scheduled, whatever has become of it.
    pub fn ever_scheduled(&self) -> impl Iterator<Item = &Scheduled> {
        self.records.iter().filter_map(|record| if let CurveRecord::Schedule(it) = record { Some(it) } else { None })
    }

    /// In the order in which they were scheduled.
    pub fn cancelled(&self) -> Vec<&Scheduled> {
        let number =
            |record: &CurveRecord| if let CurveRecord::Cancel { number } = record { Some(*number) } else { None };
        let numbers = BTreeSet::from_iter(self.records.iter().filter_map(number));
        self.ever_scheduled().filter(|scheduled| numbers.contains(&scheduled.number)).collect()
    }

    pub fn next_schedule(&self) -> u32 {
        self.schedules + 1
    }

    /// Versions that were made to keep levels, and whose grant is still owed.
    pub fn versions_owing_a_grant(&self) -> &BTreeSet<u32> {
        &self.versions_owing_a_grant
    }
}

/// The set after every one of these changes, or the time of the first that cannot be made, and why.
pub fn after_all(set: &CurveSet, schedule: &[Scheduled]) -> Result<CurveSet, (Time, CurveSetError)> {
    let make = |set: CurveSet, Scheduled { change, .. }: &Scheduled| {
        set.edited(&change.edit).map_err(|cause| (change.applied_at, cause))
    };
    schedule.iter().try_fold(set.clone(), make)
}

impl FromIterator<CurveRecord> for Curves {
    fn from_iter<I: IntoIterator<Item = CurveRecord>>(records: I) -> Self {
        let mut curves = Self::default();
        records.into_iter().for_each(|record| curves.push(record));
        curves
    }
}
