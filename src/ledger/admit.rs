//! The second step of a batch: the entries go into their books, and the planned days are summed again.

use super::limits::LimitCheck;
use super::plan::RollupPlan;
use super::{
    Admission, Event, Planned, Player, PlayerLimits, Refusal, Rollup, RollupGeneration, Share, SumTree, Work, Write,
};
use crate::primitives::Day;

/// A day with this many entries takes long to read, so it stays in memory until another day is summed.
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
    /// The days that were read held entries that the player was loaded without, so a zombie may be writing ahead of
    /// this owner. The totals then include later items too, and the player must be loaded again to be judged.
    pub overtaken: bool,
}

/// What became of one item.
#[derive(Debug, Default)]
pub struct Fate {
    /// One for each award, or none if the item has no event or was refused.
    pub(super) admissions: Vec<Admission>,
    /// The event's day had been rolled up when the event arrived.
    pub(super) late: bool,
    pub refusal: Option<Refusal>,
}

impl<'a> Planned<'a> {
    /// `unread` and `tree` are what [`Self::unread`] and [`Self::branches`] asked for.
    pub fn admit(self, unread: &[Event], tree: SumTree, limits: PlayerLimits) -> Admitted<'a> {
        let Self { mut player, share, next_rollup } = self;
        let entries_loaded = player.entries();
        player.add_stored(unread);
        let mut fates = player.admit_items(share, limits);

        let mut write = Write::default();
        match &next_rollup {
            Some(plan) if limits.outgrown_by(&player) => {
                write.rollup = player.keep_rollup(plan, share, &mut fates, limits);
            }
            Some(plan) => write = player.roll_up(plan, tree),
            None => {}
        }
        write.corrects = share.is_repair() && write != Write::default();
        player.forget_rolled_up_days(next_rollup.as_ref());

        let admissions = fates.iter().flat_map(|fate| &fate.admissions);
        let entries_added = admissions.filter(|admission| **admission != Admission::Duplicate).count() as i64;
        let overtaken = player.entries() > entries_loaded + entries_added;
        Admitted { player, share, fates, write, overtaken }
    }
}

impl Admitted<'_> {
    pub fn rollup_generation(&self) -> RollupGeneration {
        self.player.rollup.generation
    }
}

impl Player {
    fn admit_items(&mut self, share: &Share, limits: PlayerLimits) -> Vec<Fate> {
        let awards = share.items.iter().filter_map(|item| item.work.event()).map(|event| event.awards.len());
        let mut limit_check = LimitCheck::new(limits, self, awards.sum());
        let mut cutoff_so_far = self.rollup.cutoff;
        let mut fates = Vec::with_capacity(share.items.len());
        for (index, item) in share.items.iter().enumerate() {
            cutoff_so_far = cutoff_so_far.max(item.cutoff);
            let mut fate = Fate::default();
            if let Work::Append(event, _) = &item.work {
                if index >= share.items_before_limits {
                    fate.refusal = limit_check.check(self, event).err();
                }
                if fate.refusal.is_none() {
                    limit_check.count(event);
                    fate.admissions = self.books.entry(event.time.day()).or_default().admit(event);
                    fate.late = event.time.day() < cutoff_so_far;
                }
            }
            fates.push(fate);
        }
        fates
    }

    fn roll_up(&mut self, plan: &RollupPlan, mut tree: SumTree) -> Write {
        let day_sum = |day: &Day| Some((*day, self.books.get(day)?.sum().clone()));
        let sums = tree.set_days(plan.days.iter().filter_map(day_sum));
        let rollup = Rollup { generation: plan.generation, cutoff: plan.cutoff, sum: tree.before(plan.cutoff) };
        let changed = (rollup != self.rollup).then(|| rollup.clone());
        self.rollup = rollup;
        Write { sums, rollup: changed, ..Write::default() }
    }

    /// Takes the place of [`Self::roll_up`] for a player whose sums are too large to store. The cutoff stays where it
    /// is, and the tail counts without a stored sum. An event before the cutoff could only count through a stored
    /// sum, so it is refused. Returns the rollup if it must be written, which is in a new generation.
    fn keep_rollup(
        &mut self,
        plan: &RollupPlan,
        share: &Share,
        fates: &mut [Fate],
        limits: PlayerLimits,
    ) -> Option<Rollup> {
        let cutoff = self.rollup.cutoff;
        self.books.retain(|day, _| *day >= cutoff);
        for (item, fate) in share.items.iter().zip(fates) {
            if item.work.event().is_some_and(|event| event.time.day() < cutoff) {
                *fate = Fate { refusal: Some(Refusal::TooManyMinis(limits.minis)), ..Fate::default() };
            }
            fate.late = false;
        }
        if self.rollup.generation == plan.generation {
            return None;
        }
        self.rollup.generation = plan.generation;
        Some(self.rollup.clone())
    }

    /// Frees the books before the cutoff. Late entries come in runs, so the days that this batch summed stay for one
    /// more batch. If it summed none, the large days stay.
    fn forget_rolled_up_days(&mut self, summed: Option<&RollupPlan>) {
        let cutoff = self.rollup.cutoff;
        self.books.retain(|day, book| match summed {
            _ if *day >= cutoff => true,
            Some(plan) => plan.days.contains(day),
            None => book.sum().entries >= LARGE_DAY,
        });
    }
}

/// Counts of what became of entries, for the metrics. A late entry also counts as fresh or as a conflict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub fresh: u64,
    pub duplicates: u64,
    pub conflicts: u64,
    pub late: u64,
    /// The XP of the fresh entries. A negative amount counts as zero.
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
