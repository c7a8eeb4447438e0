//! The parts of the console, and where each is served.

/// A part of the console, as the menu lists it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Section {
    pub title: &'static str,
    pub path: &'static str,
}

pub const OVERVIEW: Section = Section { title: "Overview", path: "/console" };
pub const PLAYERS: Section = Section { title: "Players", path: "/console/player" };
pub const CURVES: Section = Section { title: "Curves", path: "/console/curves" };
pub const GRANTS: Section = Section { title: "Grants", path: "/console/grants" };
pub const LEVEL_UPS: Section = Section { title: "Level-ups", path: "/console/level-ups" };
pub const LETTERS: Section = Section { title: "Dead letters", path: "/console/dead-letters" };
pub const ACTIVITY: Section = Section { title: "Activity", path: "/console/activity" };
