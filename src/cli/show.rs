//! `show`.

use anyhow::Result;

use super::app::App;
use super::output::{or_dash, plain, table};
use crate::ledger::{PlayerId, Time};
use crate::ops::loader;
use crate::ops::read::{self, MiniView, PlayerView};
use crate::pipeline::ports::Store;

#[derive(clap::Args)]
pub struct Args {
    player: PlayerId,
    /// Count events up to this time, under the curve then in force
    #[arg(long, value_name = "TIME")]
    as_of: Option<Time>,
}

pub async fn run(app: &App, args: Args) -> Result<()> {
    let store = app.store().await?;
    let view = read::player(&loader(&store), &store.curves().await?, args.player, args.as_of).await?;
    app.out.report(&view, || describe(&view))
}

pub fn describe(view: &PlayerView) -> String {
    let player = plain(view.player_id.as_str());
    if view.minis.is_empty() {
        return format!("{player} has no XP");
    }
    let row = |MiniView { mini_id, total_xp, progress }: &MiniView| {
        let (level, into) = (progress.level.to_string(), progress.xp_into_level.to_string());
        [mini_id.to_string(), total_xp.to_string(), level, into, or_dash(progress.xp_to_next_level)]
    };
    let minis = table(["mini", ">total", ">level", ">XP into level", ">XP to next"], view.minis.iter().map(row));
    format!("{player}, under curve version {}\n{minis}", view.curve_version)
}
