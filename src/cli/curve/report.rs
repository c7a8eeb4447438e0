//! What a change of curve would do, in words and tables.

use serde::Serialize;

use crate::cli::output::{count, table};
use crate::ledger::{CurveVersion, Preview};

#[derive(Serialize)]
pub struct Report {
    pub from_version: u32,
    /// The figures are scaled up from `share_read` of the players.
    pub estimate: bool,
    pub share_read: f64,
    #[serde(flatten)]
    pub preview: Preview,
}

impl Report {
    pub fn new(current: &CurveVersion, (preview, share_read): (Preview, f64)) -> Self {
        Self { from_version: current.version, estimate: share_read < 1.0, share_read, preview }
    }

    pub fn basis(&self) -> String {
        let (minis, players) = (count(self.preview.minis, "mini"), count(self.preview.players, "player"));
        let counted = format!("{minis} of {players}, against curve version {}.", self.from_version);
        if self.estimate {
            format!("An estimate from {:.2}% of the players: about {counted}", self.share_read * 100.0)
        } else {
            counted
        }
    }

    pub fn figures(&self) -> [(&'static str, String); 5] {
        let Preview { gain, keep, lose, level_ups, keep_levels_xp, .. } = self.preview;
        [
            ("minis that gain levels", gain.to_string()),
            ("minis that keep their level", keep.to_string()),
            ("minis that lose levels", lose.to_string()),
            ("level-ups to announce", level_ups.to_string()),
            ("XP that --keep-levels would grant", keep_levels_xp.to_string()),
        ]
    }
}

pub fn describe(report: &Report) -> String {
    let figures = table(["effect", ">"], report.figures().map(|(what, figure)| [what.to_owned(), figure]));
    let spread = report
        .preview
        .levels
        .iter()
        .map(|(level, minis)| [level.to_string(), minis.before.to_string(), minis.after.to_string()]);
    format!("{}\n\n{figures}\n\n{}", report.basis(), table([">level", ">minis before", ">minis after"], spread))
}
