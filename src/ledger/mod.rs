//! The rules: no I/O, no clock and no randomness.
//!
//! XP is never added to a stored number. A player's ledger is a *set* of entries, so a repeat
//! changes nothing ([`Book`]), and every total is summed afresh from the tier below it
//! ([`SumTree`]). [`Player`] joins the two, and [`Marks`] stop a level being announced again.
//!
//! A batch takes a player through four types, each of which offers only the next step:
//! [`Player`] → [`Planned`] (`plan.rs`) → [`Admitted`] (`admit.rs`) → [`Judged`] (`judge.rs`).

/// Describes, for the OpenAPI document, a type that is a string in JSON.
macro_rules! text_in_json {
    ($name:ident, $description:literal) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}

mod admit;
mod book;
mod curve;
mod curve_history;
mod curve_set;
mod entry;
mod erasure;
mod factor;
mod id;
mod judge;
mod level_up;
mod limits;
mod match_effect;
mod plan;
mod player;
mod preview;
mod sum;
mod time;
mod write;

pub use admit::{Admitted, Fate, Tally};
pub use book::{Admission, Book};
pub use curve::{Curve, MAX_LEVELS, MAX_XP, Progress};
pub use curve_history::{CurveChange, CurveRecord, CurveVersion, Curves, Scheduled};
pub use curve_set::{CurveEdit, CurveSet, CurveSetError, MAX_CURVES, MAX_RULES, Rules};
pub use entry::{Award, Change, Entry, Event, Item, Kind, Origin, Row, Share, Work};
pub use erasure::{Erased, Erasure};
pub use factor::Factor;
pub use id::{CurveName, EventId, IdError, MiniId, MiniPattern, PlayerId};
pub use judge::{Judge, Judged};
pub use level_up::{Cause, Climb, Level, Marks, level_up_id};
pub use limits::{PlayerLimits, Refusal};
pub use match_effect::match_effect;
pub use plan::Planned;
pub use player::{Head, Player};
pub use preview::{Impact, Preview, Spread, xp_to_keep_level};
pub use sum::{Balance, Rollup, STORE_ID_STEP, StoreId, Sum, SumTree};
pub use time::{Day, Period, Time};
pub use write::Write;
