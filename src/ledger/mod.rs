//! The rules: no I/O, no clock and no randomness.
//!
//! XP is never added to a stored number. A player's ledger is a *set* of entries, so a repeat
//! changes nothing ([`Book`]), and every total is summed afresh from the tier below it
//! ([`SumTree`]). [`Player`] joins the two, and [`Marks`] stop a level being announced again.

mod book;
mod curve;
mod entry;
mod id;
mod level_up;
mod player;
mod preview;
mod sum;
mod time;

pub use book::{Admission, Book};
pub use curve::{Curve, CurveChange, CurveVersion, Curves, MAX_LEVELS, MAX_XP, Progress};
pub use entry::{Award, Event, Item, Kind, Origin, Row, Work};
pub use id::{EventId, IdError, MiniId, PlayerId};
pub use level_up::{Cause, Climb, Judge, Level, Marks};
pub use player::{Head, Plan, Player, Tally, Write};
pub use preview::{Preview, xp_to_keep_level};
pub use sum::{Balance, Rollup, StoreId, Sum, SumTree};
pub use time::{Day, Period, Time};
