//! The rules for counting XP and finding level-ups. There is no I/O, clock or randomness here.
//!
//! **Why no XP counts twice.** XP is never added to a stored number. A player's ledger is a *set* of entries, and
//! an entry is its own key, so writing it again changes nothing ([`Book`]). A day is summed from its entries, a month
//! from its days, and so on up to the [`Rollup`] ([`SumTree`]). A total is the rollup plus the entries since
//! ([`Player`]). Of the copies of one award with other times or amounts, only the lowest counts (`copies.rs`).
//!
//! **Why no level is announced twice.** [`Marks`] hold the highest level announced for each mini, and only levels
//! above them become a [`Climb`]. The caller publishes the climbs in the same Kafka transaction that commits the
//! batch's offsets, and stores the marks after that. Only a [`Revocation`], which a person asks for, lets a level come again.
//!
//! So if the player's *owner*, the instance that reads their partition, crashes between its write and its commit,
//! the next owner reads the same items again. It finds their entries stored and adds nothing. It finds the marks
//! unraised, and announces the levels for the first time (`duplicate.rs`).
//!
//! A batch takes a player through three steps. Each returns a type that offers only the next one, and says what the
//! caller must read from the store before it:
//!
//! | Step | Decides | Returns |
//! |---|---|---|
//! | [`Player::plan`] | which days must be summed, or may hold a copy | [`Planned`] |
//! | [`Planned::admit`] | which entries are new, and the new sums | [`Admitted`] |
//! | [`Admitted::judge`] | which levels were reached, and by which event | [`Judged`], with the [`Write`] to store |

mod admit;
mod book;
mod climber;
mod copies;
mod duplicate;
mod entry;
mod erasure;
mod factor;
mod id_hashes;
mod judge;
mod level_up;
mod limits;
mod marks;
mod match_effect;
mod packed;
mod plan;
mod player;
mod revocation;
mod roll_up;
mod row;
mod season;
mod sum;
mod work;
mod write;

pub use admit::{Admitted, Fate, Tally};
pub use book::{Admission, Book};
pub use copies::{COPY_WINDOW_DAYS, copy_window};
pub use duplicate::{EarlierInput, StoredTotals};
pub use entry::{Award, CopyRule, Entry, Event, Kind};
pub use erasure::{Erased, Erasure};
pub use factor::Factor;
pub use id_hashes::{IdHashes, PastIds};
pub use judge::{Judge, Judged};
pub use level_up::{Cause, Climb, News, level_up_id, revocation_id};
pub use limits::{PlayerLimits, Refusal};
pub use marks::{LAST_ROUND, Mark, Marks, Round};
pub use match_effect::match_effect;
pub use packed::MiniNumbers;
pub use plan::Planned;
pub use player::{Head, Player};
pub use revocation::{PastLevelUp, Revocation, RevokeRequest, revocable_levels};
pub use row::{Change, Origin, Row};
pub use season::take_out_of_season;
pub use sum::{Balance, Rollup, RollupGeneration, Sum, SumTree};
pub use work::{Item, Share, Work};
pub use write::Write;
