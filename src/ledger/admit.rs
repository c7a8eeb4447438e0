//! The second step of a batch: the entries go into their books, and the planned days are summed again.

use super::limits::LimitCheck;
use super::{
    Admission, Event, Planned, Player, PlayerLimits, Refusal, Rollup, RollupGeneration, Share, SumTree, Work, Write,
};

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
    /// The entries that it has superseded, which may be its own.
    pub(super) superseded: Vec<Event>,
    /// The event's day had been rolled up when the event arrived.
    pub(super) late: bool,
    pub refusal: Option<Refusal>,
}

impl Fate {
    /// What it has added to the count of entries in the sums.
    fn entries_added(&self) -> usize {
        let new = self.admissions.iter().filter(|admission| **admission != Admission::Duplicate).count();
        new + self.superseded.iter().map(|event| event.awards.len()).sum::<usize>()
    }
}

impl<'a> Planned<'a> {
    /// `tree` is what [`Self::branches`] asked for.
    pub fn admit(mut self, tree: SumTree, limits: PlayerLimits) -> Admitted<'a> {
        self.note_empty_days();
        let mut fates = self.player.admit_items(self.share, limits);

        let mut write = Write::default();
        if limits.outgrown_by(&self.player) {
            write.rollup = self.keep_rollup(&mut fates, limits);
        } else {
            if self.needs_rollup() {
                write = self.roll_up(tree);
            }
            write.sums.extend(self.sums_of_large_days());
        }
        write.corrects = self.share.is_repair() && write != Write::default();

        let entries_added: usize = fates.iter().map(Fate::entries_added).sum();
        let overtaken = self.player.entries() > self.entries_loaded + entries_added as i64;
        self.forget_rolled_up_days();
        Admitted { player: self.player, share: self.share, fates, write, overtaken }
    }

    /// Takes the place of [`Self::roll_up`] for a player whose sums are too large to store. The cutoff stays where it
    /// is, and the tail counts without a stored sum. An event before the cutoff could only count through a stored
    /// sum, so it is refused. Returns the rollup if it must be written, which is in a new generation.
    fn keep_rollup(&mut self, fates: &mut [Fate], limits: PlayerLimits) -> Option<Rollup> {
        let Player { rollup, books, .. } = &mut self.player;
        books.retain(|day, _| *day >= rollup.cutoff);
        for (item, fate) in self.share.items.iter().zip(fates) {
            if item.work.event().is_some_and(|event| event.time.day() < rollup.cutoff) {
                *fate = Fate { refusal: Some(Refusal::TooManyMinis(limits.minis)), ..Fate::default() };
            }
            fate.late = false;
        }
        if rollup.generation == self.generation {
            return None;
        }
        rollup.generation = self.generation;
        Some(rollup.clone())
    }
}

impl Admitted<'_> {
    pub fn rollup_generation(&self) -> RollupGeneration {
        self.player.rollup.generation
    }
}

impl Player {
    fn admit_items(&mut self, share: &Share, limits: PlayerLimits) -> Vec<Fate> {
        let awards = share.events().map(|event| event.awards.len());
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
                    fate.superseded = self.supersede_copies(event, &mut fate.admissions);
                    fate.late = event.time.day() < cutoff_so_far;
                }
            }
            fates.push(fate);
        }
        fates
    }
}

/// Counts of what became of entries, for the metrics. A late entry also counts as fresh or as a conflict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub fresh: u64,
    pub duplicates: u64,
    pub conflicts: u64,
    pub late: u64,
    pub out_of_season: u64,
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
                Admission::Uncounted => self.out_of_season += 1,
            }
            self.late += u64::from(fate.late && *admission != Admission::Duplicate);
        }
    }
}
