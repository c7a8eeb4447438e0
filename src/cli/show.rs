//! `show`.

use anyhow::Result;

use super::app::App;
use super::backend::Backend;
use super::output::{or_dash, plain, table};
use crate::ops::read::{MiniView, PlayerView};
use crate::ops::{loader, read};
use crate::ports::CurveStore;
use crate::primitives::{MiniPattern, PlayerId, Time};

#[derive(clap::Args)]
pub struct Args {
    player: PlayerId,
    /// Count events up to this time, under the curve then in force
    #[arg(long, value_name = "TIME")]
    as_of: Option<Time>,
    /// Only this mini or, with a * at its end, those that start so; may be repeated
    #[arg(long)]
    mini: Vec<MiniPattern>,
}

pub async fn run(app: &App<impl Backend>, args: Args) -> Result<()> {
    let store = app.store().await?;
    let query = read::TotalsQuery { as_of: args.as_of, minis: args.mini };
    let view = read::player(&loader(&store), &store.curves().await?, args.player, &query).await?;
    app.out.report(&view, || describe(&view))
}

pub fn describe(view: &PlayerView) -> String {
    let player = plain(view.player_id.as_str());
    if view.minis.is_empty() {
        return format!("{player} has no XP");
    }
    let row = |MiniView { mini_id, total_xp, progress, curve, announced_level }: &MiniView| {
        let level = progress.level.to_string();
        let into = progress.xp_into_level.to_string();
        let to_next = or_dash(progress.xp_to_next_level);
        [
            mini_id.to_string(),
            total_xp.to_string(),
            level,
            into,
            to_next,
            announced_level.to_string(),
            curve.to_string(),
        ]
    };
    let headers = ["mini", ">total", ">level", ">XP into level", ">XP to next", ">announced", "curve"];
    let minis = table(headers, view.minis.iter().map(row));
    format!("{player}, under curve version {}\n{minis}", view.curve_version)
}
