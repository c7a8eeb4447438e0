//! A player's XP over time, from the sums that rollups are made of, so that ten years cost a few small reads.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::{Book, Event, Sum};
use crate::ports::{Result, Store};
use crate::primitives::{Day, MiniId, Period, PlayerId, Time};
use crate::store::load::Loader;

/// Play that spans more months than this is shown by the month.
const MONTHS_BY_THE_DAY: i32 = 6;
/// A sum does not say how much was taken back. So the entries of the latest points are read too, up to this many.
const MOST_ENTRIES_READ: i64 = 5000;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Timeline {
    /// Whether each point is a month, and not a day.
    pub by_month: bool,
    /// Oldest first. A period with no entry has no point.
    pub points: Vec<Point>,
}

#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Point {
    pub from: Time,
    /// What was earned, less what was taken back.
    pub xp: i64,
    /// By negative grants. Null for a period before the player's last six months of play, or last 5,000 entries.
    pub xp_taken_back: Option<i64>,
    /// At the end of the period.
    pub total_xp: i64,
}

/// Of one mini, or of all together.
pub async fn read<S: Store>(loader: &Loader<'_, S>, player: &PlayerId, mini: Option<&MiniId>) -> Result<Timeline> {
    let cutoff = loader.head(player).await?.rollup.cutoff;
    let tail = loader.events(player, cutoff.start()..Time::MAX).await?;
    let (sums, by_month) = read_sums(loader, player, cutoff, &tail).await?;
    let scope = Scope { mini, by_month };
    let gains = scope.gains(&sums, cutoff);

    let read_from = first_point_to_read(&gains);
    let before_the_tail = read_from.min(cutoff).start()..cutoff.start();
    let mut events =
        if before_the_tail.is_empty() { Vec::new() } else { loader.events(player, before_the_tail).await? };
    events.extend(tail);
    let taken_back = scope.taken_back(&events);

    let gains = gains.into_iter().filter_map(|(day, gain)| Some((day, gain.xp?)));
    let points = gains.scan(0_i64, |total, (day, xp)| {
        *total = total.saturating_add(xp);
        let xp_taken_back = taken_back.get(&day).copied().filter(|_| day >= read_from);
        Some(Point { from: day.start(), xp, xp_taken_back, total_xp: *total })
    });
    Ok(Timeline { by_month, points: points.collect() })
}

/// Sums that cover all of the player's play once, and whether the timeline goes by the month.
async fn read_sums<S: Store>(
    loader: &Loader<'_, S>,
    player: &PlayerId,
    cutoff: Day,
    tail: &[Event],
) -> Result<(BTreeMap<Period, Sum>, bool)> {
    let below = async |periods: BTreeSet<Period>| match periods.is_empty() {
        true => Ok(BTreeMap::new()),
        false => loader.sums(player, &periods).await.map(|tree| tree.0),
    };
    // The month and the year of the cutoff have no sums yet, so that month goes by its days.
    let last_month = cutoff.period().parent();
    let years = below([Period::ALL].into()).await?.into_keys();
    let mut sums: BTreeMap<Period, Sum> = below(years.chain(last_month.lineage()).collect()).await?;
    sums.retain(|period, _| period.is_before(cutoff));

    let days = sums.keys().filter_map(|period| period.first_day()).chain(tail.iter().map(|event| event.time.day()));
    let played = BTreeSet::from_iter(days.map(months_since_year_0));
    let by_month = played.first().zip(played.last()).is_some_and(|(first, last)| last - first >= MONTHS_BY_THE_DAY);
    let in_days = sums.extract_if(..last_month, |_, _| !by_month).map(|(month, _)| month).collect();
    sums.append(&mut below(in_days).await?);
    sums.extend(by_day(tail).map(|(day, events)| (day.period(), events.iter().collect::<Book>().sum().clone())));
    Ok((sums, by_month))
}

/// The events must be in the order of their times.
fn by_day(events: &[Event]) -> impl Iterator<Item = (Day, &[Event])> {
    events.chunk_by(|event, next| event.time.day() == next.time.day()).map(|events| (events[0].time.day(), events))
}

/// What the timeline shows. Each of its points goes by its first day.
struct Scope<'a> {
    mini: Option<&'a MiniId>,
    by_month: bool,
}

impl Scope<'_> {
    fn includes(&self, mini: &MiniId) -> bool {
        self.mini.is_none_or(|wanted| wanted == mini)
    }

    fn point_of(&self, day: Day) -> Day {
        if self.by_month { day.period().parent().first_day().unwrap_or(day) } else { day }
    }

    fn gains(&self, sums: &BTreeMap<Period, Sum>, cutoff: Day) -> BTreeMap<Day, Gain> {
        let mut gains = BTreeMap::<Day, Gain>::new();
        for (period, sum) in sums {
            let Some(day) = period.first_day() else { continue };
            let gain = gains.entry(self.point_of(day)).or_default();
            gain.entries += if day < cutoff { sum.entries } else { 0 };
            for (_, balance) in sum.minis.iter().filter(|(mini, _)| self.includes(mini)) {
                gain.xp = Some(gain.xp.unwrap_or(0).saturating_add(balance.xp));
            }
        }
        gains
    }

    fn taken_back(&self, events: &[Event]) -> BTreeMap<Day, i64> {
        let mut taken_back = BTreeMap::<Day, i64>::new();
        for (day, events) in by_day(events) {
            let of_point = taken_back.entry(self.point_of(day)).or_default();
            *of_point = of_point.saturating_add(xp_taken_back(events, |mini| self.includes(mini)));
        }
        taken_back
    }
}

#[derive(Default)]
struct Gain {
    /// `None` if the period has nothing of the mini that is asked for.
    xp: Option<i64>,
    /// Of every mini, before the tail.
    entries: i64,
}

/// A day after every point if not even the last can be read.
fn first_point_to_read(gains: &BTreeMap<Day, Gain>) -> Day {
    let Some(last) = gains.keys().next_back() else { return Day::default() };
    let mut entries = 0;
    let is_within_bounds = |(day, gain): &(&Day, &Gain)| {
        entries += gain.entries;
        entries <= MOST_ENTRIES_READ && months_since_year_0(*last) - months_since_year_0(**day) < MONTHS_BY_THE_DAY
    };
    gains.iter().rev().take_while(is_within_bounds).last().map_or(last.plus(31), |(day, _)| *day)
}

fn months_since_year_0(day: Day) -> i32 {
    let month = day.period().parent();
    month.0 / 100 * 12 + month.0 % 100
}

/// The events are those of one day. An entry may be in several rows, and counts once.
fn xp_taken_back(events: &[Event], is_wanted: impl Fn(&MiniId) -> bool) -> i64 {
    let awards = events.iter().flat_map(|event| event.awards.iter().map(move |award| (event, award)));
    let negative = Vec::from_iter(awards.filter(|(_, award)| award.xp < 0 && is_wanted(&award.mini)));
    if negative.is_empty() {
        return 0;
    }
    let book: Book = events.iter().collect();
    let counted = negative.into_iter().filter(|(event, award)| book.counts(event, award));
    let once = BTreeMap::from_iter(counted.map(|(event, award)| ((event.kind, &event.id, &award.mini), award.xp)));
    once.into_values().fold(0, i64::saturating_sub)
}
