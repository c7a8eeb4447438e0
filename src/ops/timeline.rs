//! A player's XP over time, from the sums that rollups are made of, so that ten years cost three small reads.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::{Book, Sum};
use crate::ports::{Result, Store};
use crate::primitives::{Day, MiniId, Period, PlayerId, Time};
use crate::store::load::Loader;

/// Play that spans more months than this is shown by the month.
const MONTHS_BY_THE_DAY: i32 = 6;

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
    pub xp: i64,
    /// At the end of the period.
    pub total_xp: i64,
}

/// Of one mini, or of all together.
pub async fn read<S: Store>(loader: &Loader<'_, S>, player: &PlayerId, mini: Option<&MiniId>) -> Result<Timeline> {
    let below = async |periods: BTreeSet<Period>| match periods.is_empty() {
        true => Ok(BTreeMap::new()),
        false => loader.sums(player, &periods).await.map(|tree| tree.0),
    };
    let cutoff = loader.head(player).await?.rollup.cutoff;
    let tail = loader.events(player, cutoff.start()..Time::MAX).await?;
    // The month and the year of the cutoff have no sums yet, so that month goes by its days.
    let last_month = cutoff.period().parent();
    let years = below([Period::ALL].into()).await?.into_keys();
    let mut sums: BTreeMap<Period, Sum> = below(years.chain(last_month.lineage()).collect()).await?;
    sums.retain(|period, _| period.is_before(cutoff));

    let days = sums.keys().filter_map(|period| period.first_day()).chain(tail.iter().map(|event| event.time.day()));
    let played =
        BTreeSet::from_iter(days.map(|day| day.period().parent()).map(|month| month.0 / 100 * 12 + month.0 % 100));
    let by_month = played.first().zip(played.last()).is_some_and(|(first, last)| last - first >= MONTHS_BY_THE_DAY);
    let in_days = sums.extract_if(..last_month, |_, _| !by_month).map(|(month, _)| month).collect();
    sums.append(&mut below(in_days).await?);
    for events in tail.chunk_by(|event, next| event.time.day() == next.time.day()) {
        sums.insert(events[0].time.day().period(), events.iter().collect::<Book>().sum().clone());
    }

    let mut gains = BTreeMap::<Day, i64>::new();
    for (period, sum) in &sums {
        let Some(day) = period.first_day() else { continue };
        let from = if by_month { day.period().parent().first_day().unwrap_or(day) } else { day };
        for (_, balance) in sum.minis.iter().filter(|(its, _)| mini.is_none_or(|mini| mini == *its)) {
            let gain = gains.entry(from).or_default();
            *gain = gain.saturating_add(balance.xp);
        }
    }
    let points = gains.into_iter().scan(0_i64, |total, (day, xp)| {
        *total = total.saturating_add(xp);
        Some(Point { from: day.start(), xp, total_xp: *total })
    });
    Ok(Timeline { by_month, points: points.collect() })
}
