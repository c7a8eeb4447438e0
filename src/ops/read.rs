//! Totals and levels: now, at a time gone by, or on either side of a match.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::curves::{CurveSet, CurveVersion, Curves, Level, Progress};
use crate::ledger::{Balance, Book, Change, Event, Kind, Player, Sum, SumTree, copy_window, match_effect};
use crate::ports::{Fault, Result, Server, Store};
use crate::primitives::{CurveName, Day, EventId, MiniId, MiniPattern, PlayerId, Time};
use crate::store::load::{Loader, run_concurrently};
use crate::wire::input::MAX_AHEAD;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Player")]
pub struct PlayerView {
    pub player_id: PlayerId,
    pub curve_version: u32,
    pub minis: Vec<MiniView>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Mini")]
pub struct MiniView {
    pub mini_id: MiniId,
    /// May be below zero, which is level 1.
    pub total_xp: i64,
    #[serde(flatten)]
    pub progress: Progress,
    pub curve: CurveName,
    /// The highest level that has been announced, or that an import had paid. It is today's, whatever time is asked for.
    pub announced_level: Level,
}

#[derive(Clone, Debug, Default)]
pub struct TotalsQuery {
    pub as_of: Option<Time>,
    /// With none, every mini.
    pub minis: Vec<MiniPattern>,
}

impl PlayerView {
    /// Shows `totals`, which may be a part of the player's. `minis` are as in a [`TotalsQuery`].
    pub fn new(id: PlayerId, player: &Player, totals: Sum, curves: &CurveVersion, minis: &[MiniPattern]) -> Self {
        let today = player.totals().minis;
        let view = |(mini_id, balance): (MiniId, Balance)| {
            let (name, curve) = curves.set.named_of(&mini_id);
            let announced_level =
                player.marks.highest_announced_or_paid(&mini_id, *today.get(&mini_id).unwrap_or(&balance));
            let total_xp = balance.xp;
            let progress = curve.progress(balance.xp);
            MiniView { mini_id, total_xp, progress, curve: name.clone(), announced_level }
        };
        let wanted = totals.minis.into_iter().filter(|(mini, _)| is_among(mini, minis));
        Self { player_id: id, curve_version: curves.version, minis: wanted.map(view).collect() }
    }
}

/// No pattern at all stands for every mini.
pub fn is_among(mini: &MiniId, patterns: &[MiniPattern]) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(mini))
}

pub async fn player<S: Store>(
    loader: &Loader<'_, S>,
    curves: &Curves,
    id: PlayerId,
    query: &TotalsQuery,
) -> Result<PlayerView> {
    view(loader, curves, &id, loader.player(&id).await?, query).await
}

/// In the order of `ids`, which may repeat.
pub async fn players<S: Store>(
    loader: &Loader<'_, S>,
    curves: &Curves,
    ids: &[PlayerId],
    query: &TotalsQuery,
) -> Result<Vec<PlayerView>> {
    let distinct = Vec::from_iter(BTreeSet::from_iter(ids.iter().cloned()));
    let loaded = distinct.iter().zip(loader.players(&distinct).await?);
    let views = run_concurrently(loaded.map(|(id, player)| view(loader, curves, id, player, query)).collect()).await?;
    Ok(ids.iter().filter_map(|id| Some(views[distinct.binary_search(id).ok()?].clone())).collect())
}

async fn view<S: Store>(
    loader: &Loader<'_, S>,
    curves: &Curves,
    id: &PlayerId,
    player: Player,
    TotalsQuery { as_of, minis }: &TotalsQuery,
) -> Result<PlayerView> {
    let totals = match as_of {
        None => player.totals(),
        Some(time) => totals_as_of(loader, id, *time).await?,
    };
    Ok(PlayerView::new(id.clone(), &player, totals, in_force(curves, *as_of)?, minis))
}

pub fn in_force(curves: &Curves, as_of: Option<Time>) -> Result<&CurveVersion> {
    let curve = as_of.map_or(curves.current(), |time| curves.in_force_at(time));
    curve.ok_or_else(|| Fault::Unavailable(Server::Cassandra, "there is no curve: run init".into()))
}

/// The sum of the entries whose event time is not after `time`, whenever they arrived.
pub async fn totals_as_of<S: Store>(loader: &Loader<'_, S>, id: &PlayerId, time: Time) -> Result<Sum> {
    let (mut totals, events) = up_to_day(loader, id, time.day(), time.next()).await?;
    totals.add(events.iter().collect::<Book>().sum());
    Ok(totals)
}

/// As [`totals_as_of`], with the entries that had arrived by then from a clock that is ahead. They counted already.
pub async fn totals_held_at<S: Store>(loader: &Loader<'_, S>, id: &PlayerId, time: Time) -> Result<Sum> {
    let span = time.day().start()..time.after(MAX_AHEAD).next();
    let (mut totals, mut rows) = futures::try_join!(before_day(loader, id, time.day()), loader.rows(id, span))?;
    rows.retain(|row| row.event.time <= time || row.origin.arrived_at <= time);
    for day in rows.chunk_by(|row, next| row.event.time.day() == next.event.time.day()) {
        totals.add(day.iter().map(|row| &row.event).collect::<Book>().sum());
    }
    Ok(totals)
}

/// The sum of the days before `day`, and that day's events before `end`.
async fn up_to_day<S: Store>(loader: &Loader<'_, S>, id: &PlayerId, day: Day, end: Time) -> Result<(Sum, Vec<Event>)> {
    futures::try_join!(before_day(loader, id, day), loader.events(id, day.start()..end))
}

async fn before_day<S: Store>(loader: &Loader<'_, S>, id: &PlayerId, day: Day) -> Result<Sum> {
    let head = loader.head(id).await?;
    Ok(match head.rollup.cutoff.cmp(&day) {
        Ordering::Equal => head.rollup.sum,
        Ordering::Less => {
            let tail = loader.events(id, head.rollup.cutoff.start()..day.start()).await?;
            Player::new(head, &tail).totals()
        }
        Ordering::Greater => loader.sums(id, &SumTree::branches([day])).await?.before(day),
    })
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Match")]
pub struct MatchView {
    pub player_id: PlayerId,
    pub match_id: EventId,
    pub curve_version: u32,
    pub minis: Vec<MiniChange>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MiniChange {
    pub mini_id: MiniId,
    pub curve: CurveName,
    pub xp: i64,
    pub before: Standing,
    pub after: Standing,
    /// One for each level that the match crossed.
    pub rewards: Vec<LevelReward>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LevelReward {
    pub level: Level,
    /// Empty if the level has none.
    pub reward: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Standing {
    pub total_xp: i64,
    #[serde(flatten)]
    pub progress: Progress,
}

/// What a match did, in the order of event times. Empty if the player's `day` does not hold it. For an award that is
/// superseded, it gives what the copy that counts did.
pub async fn match_changes<S: Store>(
    loader: &Loader<'_, S>,
    player: &PlayerId,
    id: &EventId,
    day: Day,
) -> Result<BTreeMap<MiniId, Change>> {
    let (before, events) = up_to_day(loader, player, day, day.end()).await?;
    let mut changes = match_effect(&before, &events, id);
    if !events.iter().any(|event| event.kind == Kind::Match && event.id == *id && event.is_superseded) {
        return Ok(changes);
    }
    for other in days_with_copies(loader, player, id, day).await?.into_iter().filter(|other| *other != day) {
        let (before, events) = up_to_day(loader, player, other, other.end()).await?;
        for (mini, change) in match_effect(&before, &events, id) {
            changes.entry(mini).or_insert(change);
        }
    }
    Ok(changes)
}

/// The copy that supersedes one may be superseded in its turn, so each copy's window is searched too.
async fn days_with_copies<S: Store>(
    loader: &Loader<'_, S>,
    player: &PlayerId,
    id: &EventId,
    day: Day,
) -> Result<BTreeSet<Day>> {
    let is_the_match = |event: &Event| event.kind == Kind::Match && event.id == *id;
    let mut days_with_copies = BTreeSet::from([day]);
    let mut searched = day..day;
    loop {
        let first = copy_window(*days_with_copies.first().unwrap_or(&day)).start;
        let end = copy_window(*days_with_copies.last().unwrap_or(&day)).end;
        if (first..end) == searched {
            return Ok(days_with_copies);
        }
        for days in [first..searched.start, searched.end..end].into_iter().filter(|days| !days.is_empty()) {
            let note_copies = |events: &[Event]| {
                days_with_copies.extend(events.iter().filter(|event| is_the_match(event)).map(|event| event.time.day()))
            };
            loader.each_day(player, days.start.start()..days.end.start(), note_copies).await?;
        }
        searched = first..end;
    }
}

impl MatchView {
    pub fn new(
        player_id: PlayerId,
        match_id: EventId,
        changes: BTreeMap<MiniId, Change>,
        curves: &CurveVersion,
    ) -> Self {
        let minis = changes.into_iter().map(|(mini, change)| mini_change(mini, change, &curves.set)).collect();
        Self { player_id, match_id, curve_version: curves.version, minis }
    }
}

fn mini_change(mini_id: MiniId, Change { before, after }: Change, curves: &CurveSet) -> MiniChange {
    let (name, curve) = curves.named_of(&mini_id);
    let standing = |total_xp: i64| Standing { total_xp, progress: curve.progress(total_xp) };
    let crossed = curve.level(before) + 1..=curve.level(after);
    let rewards = crossed.map(|level| LevelReward { level, reward: curve.reward(level).to_owned() }).collect();
    let curve = name.clone();
    let xp = after.saturating_sub(before);
    MiniChange { mini_id, curve, xp, before: standing(before), after: standing(after), rewards }
}
