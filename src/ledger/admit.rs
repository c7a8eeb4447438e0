//! The second step of a batch: the entries go into their books, and the planned sums are made afresh.

use super::limits::Gate;
use super::plan::Roll;
use super::{
    Admission, Event, Planned, Player, PlayerLimits, Refusal, Rollup, STORE_ID_STEP, Share, StoreId, SumTree, Work,
    Write,
};
use crate::primitives::Day;

/// A day with this many entries takes long to read, so it is kept until another day is summed.
const LARGE_DAY: i64 = 1000;

/// A player whose totals include the batch. [`Admitted::judge`] is the next step.
#[derive(Debug)]
pub struct Admitted<'a> {
    pub(super) player: Player,
    pub(super) share: &'a Share,
    /// One for each item.
    pub(super) fates: Vec<Fate>,
    /// The sums and the rollup. The rows come with the next step.
    pub(super) write: Write,
    /// The reads found entries that the player was loaded without. If a zombie is writing ahead, the
    /// totals now hold later entries too, and only a new load tells which entry won which level.
    pub overtaken: bool,
}

/// What became of one item.
#[derive(Debug, Default)]
pub struct Fate {
    /// One for each award, or none if the item has no event or was refused.
    pub(super) admissions: Vec<Admission>,
    /// Its day had been rolled up.
    pub(super) late: bool,
    pub refusal: Option<Refusal>,
}

impl<'a> Planned<'a> {
    /// `unread` and `tree` are what [`Self::unread`] and [`Self::branches`] asked for.
    pub fn admit(self, unread: &[Event], tree: SumTree, limits: PlayerLimits) -> Admitted<'a> {
        let Self { mut player, share, roll } = self;
        let loaded = player.entries();
        player.add_stored(unread);
        let mut fates = player.admit_items(share, limits);
        let mut write = Write::default();
        match &roll {
            Some(roll) if limits.outgrown_by(&player) => {
                write.rollup = player.keep_rollup(roll, share, &mut fates, limits);
            }
            Some(roll) => write = player.roll_up(roll, tree),
            None => {}
        }
        write.corrects = share.is_repair() && write != Write::default();
        // Late entries come in runs, so the days just summed are kept for one more batch.
        let just_summed = |day: &Day| roll.as_ref().map(|roll| roll.days.contains(day));
        player.books.retain(|day, book| {
            *day >= player.rollup.cutoff || just_summed(day).unwrap_or(book.sum().entries >= LARGE_DAY)
        });
        let added =
            fates.iter().flat_map(|fate| &fate.admissions).filter(|admission| **admission != Admission::Duplicate);
        let overtaken = player.entries() > loaded + added.count() as i64;
        Admitted { player, share, fates, write, overtaken }
    }
}

impl Admitted<'_> {
    /// Whether the player's rollup is of a later store than this one.
    pub fn was_rolled_up_after(&self, store: StoreId) -> bool {
        self.player.rollup.store.as_u128().saturating_sub(store.as_u128()) >= STORE_ID_STEP
    }
}

impl Player {
    fn admit_items(&mut self, share: &Share, limits: PlayerLimits) -> Vec<Fate> {
        let awards = share.items.iter().filter_map(|item| item.work.event()).map(|event| event.awards.len());
        let mut gate = Gate::new(limits, self, awards.sum());
        let mut cutoff_so_far = self.rollup.cutoff;
        let mut fates = Vec::with_capacity(share.items.len());
        for (index, item) in share.items.iter().enumerate() {
            cutoff_so_far = cutoff_so_far.max(item.cutoff);
            let mut fate = Fate::default();
            if let Work::Append(event, _) = &item.work {
                fate.refusal = gate.check(self, event).err().filter(|_| index >= share.unlimited);
                if fate.refusal.is_none() {
                    gate.passed(event);
                    fate.admissions = self.books.entry(event.time.day()).or_default().admit(event);
                    fate.late = event.time.day() < cutoff_so_far;
                }
            }
            fates.push(fate);
        }
        fates
    }

    fn roll_up(&mut self, Roll { store, cutoff, days }: &Roll, mut tree: SumTree) -> Write {
        let day_sum = |day: &Day| Some((*day, self.books.get(day)?.sum().clone()));
        let sums = tree.set_days(days.iter().filter_map(day_sum));
        let rollup = Rollup { store: *store, cutoff: *cutoff, sum: tree.before(*cutoff) };
        let changed = (rollup != self.rollup).then(|| rollup.clone());
        self.rollup = rollup;
        Write { sums, rollup: changed, ..Write::default() }
    }

    /// For a player whose sums are too large to store. Their tail stays a tail, where it counts
    /// without a sum. An item behind the cutoff could only count through one, so it is refused.
    fn keep_rollup(&mut self, roll: &Roll, share: &Share, fates: &mut [Fate], limits: PlayerLimits) -> Option<Rollup> {
        let cutoff = self.rollup.cutoff;
        self.books.retain(|day, _| *day >= cutoff);
        for (item, fate) in share.items.iter().zip(fates) {
            if item.work.event().is_some_and(|event| event.time.day() < cutoff) {
                *fate = Fate { refusal: Some(Refusal::TooManyMinis(limits.minis)), ..Fate::default() };
            }
            fate.late = false;
        }
        (std::mem::replace(&mut self.rollup.store, roll.store) != roll.store).then(|| self.rollup.clone())
    }
}

/// What became of some entries. A late entry is fresh or a conflict too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub fresh: u64,
    pub duplicates: u64,
    pub conflicts: u64,
    pub late: u64,
    /// Of the fresh ones, without what was taken back.
    pub xp: u64,
}

impl Tally {
    pub fn add(&mut self, event: &Event, fate: &Fate) {
        for (award, admission) in event.awards.iter().zip(&fate.admissions) {
            self.xp = self.xp.saturating_add(admission.gain(award).max(0).unsigned_abs());
            match admission {
                Admission::Fresh => self.fresh += 1,
                Admission::Duplicate => self.duplicates += 1,
                Admission::Conflict { .. } => self.conflicts += 1,
            }
            self.late += u64::from(fate.late && *admission != Admission::Duplicate);
        }
    }
}
