//! Level curves and their history. No I/O, clock or randomness.

mod curve;
mod history;
mod set;

pub use curve::{Curve, Level, MAX_LEVELS, MAX_XP, Progress};
pub use history::{CurveChange, CurveRecord, CurveVersion, Curves, Scheduled};
pub use set::{CurveEdit, CurveSet, CurveSetError, MAX_CURVES, MAX_RULES, Rules};
