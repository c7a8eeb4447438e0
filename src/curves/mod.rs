//! Level curves and their history. No I/O, clock or randomness.

mod curve;
mod history;
mod merge;
mod rules;
mod set;

pub use curve::{Curve, Level, MAX_LEVELS, MAX_XP, Progress};
pub use history::{CurveChange, CurveRecord, CurveVersion, Curves, MAX_SCHEDULED, Scheduled, after_all};
pub use merge::{Clash, merge};
pub use rules::{Rule, Rules, Season};
pub use set::{CurveEdit, CurveSet, CurveSetError, MAX_CURVES, MAX_RULES};
