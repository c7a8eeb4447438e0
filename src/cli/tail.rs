//! `tail`: the level-ups that a `read_committed` subscriber sees, without those of erased players.

use anyhow::{Result, ensure};

use super::app::App;
use super::backend::Backend;
use super::output::plain;
use crate::ops::privacy::erased::is_erased;
use crate::ports::{Log, Offset, Positions, Scan};
use crate::primitives::PlayerId;
use crate::wire::level_up;
use crate::wire::level_up::Json;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Go on printing level-ups as they come
    #[arg(long, short)]
    pub follow: bool,
    /// Leave out those that are there already
    #[arg(long, requires = "follow")]
    pub new: bool,
    /// Only this player's
    #[arg(long)]
    pub player: Option<PlayerId>,
}

pub async fn run(app: &App<impl Backend>, args: Args) -> Result<()> {
    let print =
        |level_up: Json| app.out.report(&level_up, || format!("{}  {}", level_up.announced_at, describe(&level_up)));
    read(app, &args, &mut Positions::new(), print).await
}

/// Reads on from `positions`, and moves them.
pub async fn read<B: Backend>(
    app: &App<B>,
    args: &Args,
    positions: &mut Positions,
    mut each: impl FnMut(Json) -> Result<()>,
) -> Result<()> {
    let topic = &app.home.names.level_up;
    loop {
        let mut extents = B::stable_extents(&app.home.log, topic).await?;
        ensure!(!extents.is_empty(), "topic {topic} does not exist: run init");
        for (partition, extent) in &mut extents {
            let start = *positions.entry(partition.clone()).or_insert(if args.new { extent.end } else { extent.start });
            *extent = start..if args.follow { Offset::MAX } else { extent.end };
        }
        let mut scan = app.home.log.scan(&extents)?;
        loop {
            let chunk = match scan.next().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => return Ok(()),
                // A quiet topic looks like a stalled one. Asking for its extents again tells them apart.
                Err(_) if args.follow => break,
                Err(fault) => return Err(fault.into()),
            };
            let mut level_ups =
                Vec::from_iter(chunk.records.iter().filter_map(|record| level_up::decode(&record.value)));
            if !level_ups.is_empty() {
                let erased = app.erased().await?;
                level_ups.retain(|up| !is_erased(&erased, &up.player_id));
            }
            let mut wanted = level_ups
                .into_iter()
                .filter(|up| args.player.as_ref().is_none_or(|player| player.as_str() == up.player_id));
            wanted.try_for_each(|level_up| each(level_up.into()))?;
            positions.extend(chunk.positions);
        }
    }
}

pub fn describe(up: &Json) -> String {
    let cause = match up.cause.as_str() {
        "CAUSE_MATCH" => format!("match {}", up.source_id),
        "CAUSE_GRANT" => format!("grant {}", up.source_id),
        "CAUSE_CURVE_CHANGE" => format!("curve version {}", up.curve_version),
        _ => "owed".to_owned(),
    };
    let reward = if up.reward.is_empty() { String::new() } else { format!(", and gets {}", up.reward) };
    plain(&format!(
        "{} {} reached level {} with {} XP ({cause}){reward}",
        up.player_id, up.mini_id, up.level, up.total_xp
    ))
}
