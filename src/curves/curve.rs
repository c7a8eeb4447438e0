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
    /// The total at which each level starts, from level 1 at zero. Strictly rising.
    starts: Vec<i64>,
    /// What reaching a level gives, in the designer's words. Most levels may have none.
    rewards: BTreeMap<Level, SmolStr>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CurveError {
    #[error("a curve has from 1 to {MAX_LEVELS} levels")]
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
    pub fn new(steps: &[i64]) -> Result<Self, CurveError> {
        if !(1..=MAX_LEVELS).contains(&steps.len()) {
            return Err(CurveError::Length);
        }
        let curve = Self::accumulate(steps);
        if steps.iter().any(|step| *step < 1) || curve.start_of(Level::MAX) > MAX_XP {
            return Err(CurveError::Step);
        }
        Ok(curve)
    }

    fn accumulate(steps: &[i64]) -> Self {
        let totals = steps.iter().scan(0_i64, |total, step| {
            *total = total.saturating_add(*step);
            Some(*total)
        });
        Self { starts: std::iter::once(0).chain(totals).collect(), rewards: BTreeMap::new() }
    }

    /// Leaves out empty rewards, and those of levels that the curve does not have.
    pub fn with_rewards(mut self, rewards: impl IntoIterator<Item = (Level, SmolStr)>) -> Self {
        let levels = 1..=self.top_level();
        self.rewards = rewards.into_iter().filter(|(level, text)| levels.contains(level) && !text.is_empty()).collect();
        self
    }

    pub fn rewards(&self) -> &BTreeMap<Level, SmolStr> {
        &self.rewards
    }

    /// Empty if the level has none.
    pub fn reward(&self, level: Level) -> &str {
        self.rewards.get(&level).map_or("", SmolStr::as_str)
    }

    pub fn top_level(&self) -> Level {
        self.starts.len() as Level
    }

    /// Whether some total has a higher level here than on `other`.
    pub fn is_easier_somewhere_than(&self, other: &Self) -> bool {
        self.starts.len() > other.starts.len() || self.starts.iter().zip(&other.starts).any(|(own, its)| own < its)
    }

    /// The XP from each level to the next, from level 1.
    pub fn steps(&self) -> Vec<i64> {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    pub fn level(&self, total: i64) -> Level {
        self.starts.partition_point(|start| *start <= total).max(1) as Level
    }

    /// The total at which `level` starts, or the top level if there is no such level.
    pub fn start_of(&self, level: Level) -> i64 {
        self.starts[(level as usize).clamp(1, self.starts.len()) - 1]
    }

    pub fn progress(&self, total: i64) -> Progress {
        let level = self.level(total);
        Progress {
            level,
            xp_into_level: total.max(0) - self.start_of(level),
            xp_to_next_level: self.starts.get(level as usize).map(|next| next.saturating_sub(total)),
        }
    }
}

impl Default for Curve {
    fn default() -> Self {
        Self::accumulate(&[1, 3, 6, 10, 20, 35, 60, 100, 160, 250])
    }
}
