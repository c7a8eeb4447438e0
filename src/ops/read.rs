//! Totals, levels and the curve, now or at a time gone by.

use serde::Serialize;

use crate::ledger::{
    Balance, Book, CurveVersion, Curves, Level, MiniId, Player, PlayerId, Progress, Sum, SumTree, Time,
};
use crate::pipeline::load::Loader;
use crate::pipeline::ports::{Fault, Outcome, Server, Store};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct PlayerView {
    pub player_id: PlayerId,
    pub curve_version: u32,
    pub minis: Vec<MiniView>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct MiniView {
    pub mini_id: MiniId,
    pub total_xp: i64,
    #[serde(flatten)]
    pub progress: Progress,
}

pub async fn player<S: Store>(
    loader: &Loader<'_, S>,
    curves: &Curves,
    id: PlayerId,
    as_of: Option<Time>,
) -> Outcome<PlayerView> {
    let curve = in_force(curves, as_of)?;
    let totals = match as_of {
        None => loader.player(&id).await?.totals(),
        Some(time) => totals_as_of(loader, &id, time).await?,
    };
    let view = |(mini_id, balance): (MiniId, Balance)| MiniView {
        mini_id,
        total_xp: balance.xp,
        progress: curve.change.curve.progress(balance.xp),
    };
    Ok(PlayerView { player_id: id, curve_version: curve.version, minis: totals.minis.into_iter().map(view).collect() })
}

pub fn in_force(curves: &Curves, as_of: Option<Time>) -> Outcome<&CurveVersion> {
    let curve = as_of.map_or(curves.current(), |time| curves.in_force_at(time));
    curve.ok_or_else(|| Fault::Unavailable(Server::Cassandra, "there is no curve: run init".into()))
}

/// The sum of the entries whose event time is not after `time`, whenever they arrived.
pub async fn totals_as_of<S: Store>(loader: &Loader<'_, S>, id: &PlayerId, time: Time) -> Outcome<Sum> {
    let (head, day) = (loader.head(id).await?, time.day());
    if head.rollup.cutoff <= day {
        let tail = loader.events(id, head.rollup.cutoff.start()..time.next()).await?;
        return Ok(Player::new(head, &tail).totals());
    }
    let mut totals = loader.sums(id, &SumTree::branches([day])).await?.before(day);
    totals.add(loader.events(id, day.start()..time.next()).await?.iter().collect::<Book>().sum());
    Ok(totals)
}

#[derive(Debug, Serialize)]
pub struct CurveView {
    pub version: u32,
    pub author: String,
    pub note: String,
    pub applied_at: Time,
    pub top_level: Level,
    pub levels: Vec<LevelView>,
}

#[derive(Debug, Serialize)]
pub struct LevelView {
    pub level: Level,
    pub xp_to_next: i64,
    /// The total at which the level starts.
    pub total_xp: i64,
}

impl From<&CurveVersion> for CurveView {
    fn from(CurveVersion { version, change }: &CurveVersion) -> Self {
        let level =
            |(level, xp_to_next): (Level, i64)| LevelView { level, xp_to_next, total_xp: change.curve.start_of(level) };
        Self {
            version: *version,
            author: change.author.clone(),
            note: change.note.clone(),
            applied_at: change.applied_at,
            top_level: change.curve.level(i64::MAX),
            levels: (1..).zip(change.curve.steps()).map(level).collect(),
        }
    }
}
