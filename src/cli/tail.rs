//! `tail`: the level-ups or revocations that a `read_committed` subscriber sees, without those of erased players.

use anyhow::{Result, ensure};

use super::app::App;
use super::backend::Backend;
use super::output::plain;
use crate::ops::privacy::erased::is_erased;
use crate::ports::{Log, Offset, Positions, Scan};
use crate::primitives::PlayerId;
use crate::wire::announcement::{Announcement, OutputTopic};
use crate::wire::{level_up, revoked};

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
    /// Print the revocations in place of the level-ups
    #[arg(long)]
    pub revoked: bool,
}

pub async fn run(app: &App<impl Backend>, args: Args) -> Result<()> {
    read(app, &args, &mut Positions::new(), |found| print(app, found, |at, what| format!("{at}  {what}"))).await
}

/// `line` is given the record's time and its description.
pub fn print(app: &App<impl Backend>, announcement: Announcement, line: impl Fn(&str, &str) -> String) -> Result<()> {
    match announcement {
        Announcement::LevelUp(message) => {
            let json = level_up::Json::from(message);
            app.out.report(&json, || line(&json.announced_at, &describe_level_up(&json)))
        }
        Announcement::Revoked(message) => {
            let json = revoked::Json::from(message);
            app.out.report(&json, || line(&json.revoked_at.to_string(), &describe_revocation(&json)))
        }
    }
}

/// Reads on from `positions`, and moves them.
pub async fn read<B: Backend>(
    app: &App<B>,
    args: &Args,
    positions: &mut Positions,
    mut each: impl FnMut(Announcement) -> Result<()>,
) -> Result<()> {
    let output = if args.revoked { OutputTopic::Revoked } else { OutputTopic::LevelUp };
    let topic = app.home.names.output(output);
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
            let mut found =
                Vec::from_iter(chunk.records.iter().filter_map(|record| Announcement::decode(output, &record.value)));
            found.retain(|found| args.player.as_ref().is_none_or(|player| player.as_str() == found.player_id()));
            if !found.is_empty() {
                let erased = app.erased().await?;
                found.retain(|found| !is_erased(&erased, found.player_id()));
            }
            found.into_iter().try_for_each(&mut each)?;
            positions.extend(chunk.positions);
        }
    }
}

fn describe_level_up(up: &level_up::Json) -> String {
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

fn describe_revocation(revoked::Json { player_id, mini_id, level, reward, reason, .. }: &revoked::Json) -> String {
    let reward = if reward.is_empty() { String::new() } else { format!(", and loses {reward}") };
    plain(&format!("{player_id} {mini_id} has level {level} revoked ({reason}){reward}"))
}
