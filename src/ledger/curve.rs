//! The level curve, and its versions.

use serde::Serialize;

use super::{Level, Time};

pub const MAX_LEVELS: usize = 10_000;
/// The most XP that a curve may ask for in all, and that one row of a sheet may give or take.
pub const MAX_XP: i64 = 1_000_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Curve {
    /// The total at which each level starts, from level 1 at zero. Strictly rising.
    starts: Vec<i64>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CurveError {
    #[error("a curve has from 1 to {MAX_LEVELS} levels")]
    Length,
    #[error("every step of a curve is at least 1, and together they are at most {MAX_XP}")]
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
        Self { starts: std::iter::once(0).chain(totals).collect() }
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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurveChange {
    pub curve: Curve,
    pub author: String,
    pub note: String,
    pub applied_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurveVersion {
    pub version: u32,
    pub change: CurveChange,
}

/// Every version so far, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Curves(pub Vec<CurveVersion>);

impl Curves {
    /// Takes the next record of the curves topic. A record makes no version if it repeats the
    /// current curve or has missed the place it asks for, so two `init`s at once make one.
    pub fn push(&mut self, change: CurveChange, only_as_version: Option<u32>) {
        let version = self.current().map_or(1, |current| current.version + 1);
        let repeats = self.current().is_some_and(|current| current.change.curve == change.curve);
        if !repeats && only_as_version.is_none_or(|wanted| wanted == version) {
            self.0.push(CurveVersion { version, change });
        }
    }

    pub fn current(&self) -> Option<&CurveVersion> {
        self.0.last()
    }

    pub fn version(&self, version: u32) -> Option<&CurveVersion> {
        self.0.iter().find(|candidate| candidate.version == version)
    }

    /// The first curve stands in for a time before any.
    pub fn in_force_at(&self, time: Time) -> Option<&CurveVersion> {
        self.0.iter().rfind(|candidate| candidate.change.applied_at <= time).or(self.0.first())
    }
}
