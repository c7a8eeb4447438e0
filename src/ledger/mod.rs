//! The rules: no I/O, no clock and no randomness.
//!
//! XP is never added to a stored number. A player's ledger is a *set* of entries, so a repeat
//! changes nothing ([`Book`]), and every total is summed afresh from the tier below it
//! ([`SumTree`]). [`Player`] joins the two, and [`Marks`] stop a level being announced again.
//!
//! A batch takes a player through four types, each of which offers only the next step:
//! [`Player`] → [`Planned`] (`plan.rs`) → [`Admitted`] (`admit.rs`) → [`Judged`] (`judge.rs`).

mod admit;
mod book;
mod entry;
mod erasure;
mod factor;
mod judge;
mod level_up;
mod limits;
mod match_effect;
mod plan;
mod player;
mod preview;
mod sum;
mod write;

pub use admit::{Admitted, Fate, Tally};
pub use book::{Admission, Book};
pub use entry::{Award, Change, Entry, Event, Item, Kind, Origin, Row, Share, Work};
pub use erasure::{Erased, Erasure};
pub use factor::Factor;
pub use judge::{Judge, Judged};
pub use level_up::{Cause, Climb, Marks, level_up_id};
pub use limits::{PlayerLimits, Refusal};
pub use match_effect::match_effect;
pub use plan::Planned;
pub use player::{Head, Player};
pub use preview::{Impact, Preview, Spread, xp_to_keep_level};
pub use sum::{Balance, Rollup, STORE_ID_STEP, StoreId, Sum, SumTree};
pub use write::Write;
