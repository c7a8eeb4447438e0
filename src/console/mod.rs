//! The console's pages, as functions from what `ops` found to HTML. No I/O: `http` fetches and serves.
//!
//! A page changes nothing by itself. `script.js` sends its forms to the documented routes, first as a dry run,
//! and shows what the route says of the effect.

pub mod activity;
mod chart;
pub mod curves;
mod frame;
pub mod grants;
pub mod letters;
pub mod level_ups;
pub mod overview;
pub mod player;
pub mod preview;
pub mod privacy;
pub mod remedy;
mod sections;
pub mod versions;
pub mod widgets;

pub use frame::{Frame, sign_in, unavailable};
pub use sections::{ACTIVITY, CURVES, GRANTS, LETTERS, LEVEL_UPS, OVERVIEW, PLAYERS, Section};

pub const STYLE: &str = include_str!("style.css");
pub const SCRIPT: &str = include_str!("script.js");
pub const ICON: &str = include_str!("icon.svg");
