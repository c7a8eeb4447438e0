//! The latest level-ups, a page at a time, read from the end of each partition backwards.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::timeout;

use crate::control::Home;
use crate::control::journal::Journal;
use crate::ops::privacy::erased::erased_among;
use crate::ports::{Extents, Log, Offset, Record, Result, Scan, Store};
use crate::primitives::{PlayerId, Time};
use crate::wire::{level_up, v1};

/// The end of a partition may lie behind an open transaction, which the first page does not wait out.
const WAIT: Duration = Duration::from_secs(2);
/// How many offsets one page of a search for a player looks at.
const OFFSETS_SEARCHED: usize = 100_000;

pub struct LevelUpQuery {
    pub player: Option<PlayerId>,
    pub cursor: Option<LevelUpCursor>,
    pub limit: usize,
}

/// For each partition, the offset before which the next page reads.
pub struct LevelUpCursor(Vec<Offset>);

#[derive(Serialize, JsonSchema)]
pub struct LevelUps {
    /// Newest first. To pay rewards, read the level-up topic.
    pub level_ups: Vec<level_up::Json>,
    /// Null once the start of the topic is reached. A page before that may be short, or empty.
    pub next_cursor: Option<String>,
}

struct Found {
    offset: Offset,
    stamped_at: Time,
    level_up: v1::LevelUp,
}

/// Erased players have none.
pub async fn latest<L: Log, S: Store>(home: &Home<L>, store: &S, query: &LevelUpQuery) -> Result<LevelUps> {
    let unread = unread(home, query).await?;
    let windows = last_part_of_each(&unread, query);
    let mut found = BTreeMap::<i32, VecDeque<Found>>::new();
    let mut scan = home.log.scan(&windows)?;
    let read = async {
        while let Some(chunk) = scan.next().await? {
            for record in &chunk.records {
                let in_partition = found.entry(record.partition.number).or_default();
                in_partition.extend(query.find_in(record));
                // One more than a page shows where the next page starts.
                in_partition.drain(..in_partition.len().saturating_sub(query.limit + 1));
            }
        }
        Result::<_>::Ok(())
    };
    if query.cursor.is_none() && query.player.is_none() {
        timeout(WAIT, read).await.ok().transpose()?;
    } else {
        read.await?;
    }

    let take_newest = || found.values_mut().max_by_key(|found| found.back().map(|last| last.stamped_at))?.pop_back();
    let mut page = Vec::from_iter(std::iter::from_fn(take_newest).take(query.limit).map(|found| found.level_up));
    let players: Vec<PlayerId> = page.iter().filter_map(|up| up.player_id.parse().ok()).collect();
    let erased = erased_among(store, &players).await?;
    page.retain(|up| erased.iter().all(|player| player.as_str() != up.player_id));

    let mut cursor = LevelUpCursor(Vec::new());
    let mut has_more = false;
    for (partition, window) in &windows {
        let left_over = found.get(&partition.number).and_then(VecDeque::back);
        let end = left_over.map_or(window.start, |found| found.offset + 1);
        has_more |= end > unread[partition].start;
        cursor.0.push(end);
    }
    let level_ups = page.into_iter().map(Into::into).collect();
    Ok(LevelUps { level_ups, next_cursor: has_more.then(|| cursor.to_string()) })
}

/// What no earlier page has looked at, of every partition.
async fn unread<L: Log>(home: &Home<L>, query: &LevelUpQuery) -> Result<Extents> {
    let mut extents = home.extents(&home.names.level_up).await?;
    if let Some(LevelUpCursor(ends)) = &query.cursor {
        for (place, extent) in extents.values_mut().enumerate() {
            extent.end = ends.get(place).copied().unwrap_or(0).min(extent.end).max(extent.start);
        }
    }
    if let Some(player) = &query.player {
        let home = home.following(&Journal::on_topic(home).await?);
        let others = extents.iter_mut().filter(|(partition, _)| !home.may_hold(partition.number, player));
        others.for_each(|(_, extent)| extent.end = extent.start);
    }
    Ok(extents)
}

fn last_part_of_each(unread: &Extents, query: &LevelUpQuery) -> Extents {
    let partitions = unread.values().filter(|extent| !extent.is_empty()).count().max(1);
    // Transaction markers take up offsets too.
    let offsets = if query.player.is_some() { OFFSETS_SEARCHED.div_ceil(partitions) } else { 4 * query.limit };
    let mut windows = unread.clone();
    windows.values_mut().for_each(|extent| extent.start = extent.start.max(extent.end - offsets as Offset));
    windows
}

impl LevelUpQuery {
    fn find_in(&self, record: &Record) -> Option<Found> {
        let level_up = level_up::decode(&record.value)?;
        let is_wanted = self.player.as_ref().is_none_or(|player| player.as_str() == level_up.player_id);
        is_wanted.then_some(Found { offset: record.offset, stamped_at: record.stamped_at, level_up })
    }
}

impl fmt::Display for LevelUpCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&Vec::from_iter(self.0.iter().map(Offset::to_string)).join("."))
    }
}

impl FromStr for LevelUpCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ends: Result<Vec<Offset>, ParseIntError> = text.split('.').map(str::parse).collect();
        ends.map(Self).map_err(|_| "is not one that a page of level-ups gave")
    }
}
