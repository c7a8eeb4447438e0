//! The console's pages, as functions from what `ops` found to HTML. No I/O: `http` fetches and serves.
//!
//! A page changes nothing by itself. The scripts send its forms to the documented routes, first as a dry run,
//! and show what the route says of the effect.

pub mod activity;
mod chart;
pub mod curves;
mod frame;
pub mod grant_reports;
pub mod grants;
pub mod history;
pub mod letter_reports;
pub mod letters;
pub mod level_ups;
pub mod lists;
pub mod overview;
pub mod player;
pub mod preview;
pub mod privacy;
pub mod remedy;
mod sections;
pub mod traffic;
pub mod widgets;

pub use frame::{Frame, sign_in, unavailable};
pub use sections::{ACTIVITY, CURVES, GRANTS, LETTERS, LEVEL_UPS, OVERVIEW, PLAYERS, Section};

pub const STYLE: &str = include_str!("style.css");
pub const SCRIPTS: [(&str, &str); 10] = [
    ("charts.js", include_str!("scripts/charts.js")),
    ("dialog.js", include_str!("scripts/dialog.js")),
    ("dom.js", include_str!("scripts/dom.js")),
    ("drafts.js", include_str!("scripts/drafts.js")),
    ("grid.js", include_str!("scripts/grid.js")),
    ("lists.js", include_str!("scripts/lists.js")),
    ("main.js", include_str!("scripts/main.js")),
    ("parts.js", include_str!("scripts/parts.js")),
    ("paste.js", include_str!("scripts/paste.js")),
    ("requests.js", include_str!("scripts/requests.js")),
];
pub const ICON: &str = include_str!("icon.svg");
