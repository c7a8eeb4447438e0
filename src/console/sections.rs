//! The parts of the console, and where each is served.

/// A part of the console, as the menu lists it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Section {
    pub title: &'static str,
    pub path: &'static str,
    /// An SVG path in a square of 20.
    pub icon: &'static str,
}

pub const OVERVIEW: Section =
    Section { title: "Overview", path: "/console", icon: "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z" };
pub const PLAYERS: Section = Section {
    title: "Players",
    path: "/console/player",
    icon: "M10 10a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7zM3.5 17c1-5.5 12-5.5 13 0",
};
pub const CURVES: Section = Section { title: "Curves", path: "/console/curves", icon: "M3 3v14h14M6 14c5 0 9-3 10-10" };
pub const GRANTS: Section = Section {
    title: "Grants",
    path: "/console/grants",
    icon: "M3 7h14v3H3zM4.5 10v7h11v-7M10 7v10M10 7C5 7 6 1 10 7c4-6 5 0 0 0",
};
pub const LEVEL_UPS: Section =
    Section { title: "Level-ups", path: "/console/level-ups", icon: "M5 10l5-5 5 5M5 15l5-5 5 5" };
pub const LETTERS: Section =
    Section { title: "Dead letters", path: "/console/dead-letters", icon: "M3 5h14v11H3zM3 6l7 5 7-5" };
pub const ACTIVITY: Section =
    Section { title: "Activity", path: "/console/activity", icon: "M10 17a7 7 0 1 0 0-14 7 7 0 0 0 0 14zM10 6v4l3 2" };
