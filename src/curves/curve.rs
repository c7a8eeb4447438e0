//! One level curve.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

pub type Level = u32;

pub const MAX_LEVELS: usize = 10_000;
/// The most XP that a curve may ask for in all, and that one row of a sheet may give or take.
pub const MAX_XP: i64 = 1_000_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Curve {
    /// The total at which each listed level starts, from level 1 at zero. Strictly rising.
    starts: Vec<i64>,
    /// What reaching a level gives, in the designer's words. Most levels may have none.
    rewards: BTreeMap<Level, SmolStr>,
    /// The last step goes on, with the reward of the level that it starts from, as far as the limits allow.
    repeats: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CurveError {
    #[error("a curve has at most {MAX_LEVELS} steps")]
    Length,
    #[error("every step of a curve is at least 1, and together they are at most {MAX_XP}")]
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Progress {
    pub level: Level,
    pub xp_into_level: i64,
    /// `None` at the top level.
    pub xp_to_next_level: Option<i64>,
}

impl Curve {
    /// With no steps, every mini on it stays at level 1.
    pub fn new(steps: &[i64]) -> Result<Self, CurveError> {
        if steps.len() > MAX_LEVELS {
            return Err(CurveError::Length);
        }
        let curve = Self::accumulate(steps);
        if steps.iter().any(|step| *step < 1) || curve.last_listed_start() > MAX_XP {
            return Err(CurveError::Step);
        }
        Ok(curve)
    }

    pub fn without_steps() -> Self {
        Self::accumulate(&[])
    }

    fn accumulate(steps: &[i64]) -> Self {
        let totals = steps.iter().scan(0_i64, |total, step| {
            *total = total.saturating_add(*step);
            Some(*total)
        });
        Self { starts: std::iter::once(0).chain(totals).collect(), rewards: BTreeMap::new(), repeats: false }
    }

    /// A curve with no steps has none to repeat.
    pub fn with_repeat(self, repeats: bool) -> Self {
        Self { repeats: repeats && self.starts.len() > 1, ..self }
    }

    pub fn repeats(&self) -> bool {
        self.repeats
    }

    fn repeated_step(&self) -> Option<i64> {
        self.starts.last_chunk().filter(|_| self.repeats).map(|[before, last]| last - before)
    }

    /// Leaves out empty rewards, and those of levels that the curve does not list.
    pub fn with_rewards(mut self, rewards: impl IntoIterator<Item = (Level, SmolStr)>) -> Self {
        let levels = 1..=self.last_listed_level();
        self.rewards = rewards.into_iter().filter(|(level, text)| levels.contains(level) && !text.is_empty()).collect();
        self
    }

    pub fn rewards(&self) -> &BTreeMap<Level, SmolStr> {
        &self.rewards
    }

    /// Empty if the level has none.
    pub fn reward(&self, level: Level) -> &str {
        let last_listed = self.last_listed_level();
        let is_repeated = self.repeats && (last_listed..=self.top_level()).contains(&level);
        let repeated = || self.rewards.get(&(last_listed - 1)).filter(|_| is_repeated);
        self.rewards.get(&level).or_else(repeated).map_or("", SmolStr::as_str)
    }

    /// The level that the last step leads to. It is the top level unless that step repeats.
    pub fn last_listed_level(&self) -> Level {
        self.starts.len() as Level
    }

    fn last_listed_start(&self) -> i64 {
        self.starts.last().copied().unwrap_or(0)
    }

    pub fn top_level(&self) -> Level {
        self.level(i64::MAX)
    }

    /// Whether some total has a higher level here than on `other`.
    pub fn is_easier_somewhere_than(&self, other: &Self) -> bool {
        self != other && (2..=self.top_level()).any(|level| other.level(self.start_of(level)) < level)
    }

    /// The XP from each listed level to the next, from level 1.
    pub fn steps(&self) -> Vec<i64> {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    pub fn level(&self, total: i64) -> Level {
        let listed = self.starts.partition_point(|start| *start <= total).max(1);
        let repeats_that_fit = (MAX_LEVELS + 1 - self.starts.len()) as i64;
        let repeats = self.repeated_step().map_or(0, |step| (total.clamp(0, MAX_XP) - self.last_listed_start()) / step);
        listed as Level + repeats.clamp(0, repeats_that_fit) as Level
    }

    /// The total at which `level` starts, or the top level if there is no such level.
    pub fn start_of(&self, level: Level) -> i64 {
        let level = level.clamp(1, self.top_level());
        let repeats = i64::from(level.saturating_sub(self.last_listed_level()));
        let repeated = || self.last_listed_start() + repeats * self.repeated_step().unwrap_or(0);
        self.starts.get(level as usize - 1).copied().unwrap_or_else(repeated)
    }

    pub fn progress(&self, total: i64) -> Progress {
        let level = self.level(total);
        Progress {
            level,
            xp_into_level: total.max(0) - self.start_of(level),
            xp_to_next_level: (level < self.top_level()).then(|| self.start_of(level + 1).saturating_sub(total)),
        }
    }
}

impl Default for Curve {
    fn default() -> Self {
        Self::accumulate(&[1, 3, 6, 10, 20, 35, 60, 100, 160, 250])
    }
}
